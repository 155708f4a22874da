package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// A client that sends transactions without waiting would still pay for a sync each, and off the owner for two round trips.
// A batch gives each its place in the log, and then waits for all. It is only a short cut: where it would have to wait for
// a lock or for an owner it stops, and leaves that transaction to be run as any other.

// batchPatience is how long a batch waits for a lock. It holds back answers, for which the lock's holder may be waiting.
const batchPatience = 5 * time.Millisecond

// Call is a statement that is a transaction by itself.
type Call struct {
	Prepared *Prepared
	Args     []value.Value
}

// Answer is how a Call ended.
type Answer struct {
	Notices []*sqlerr.Error
	Failure *sqlerr.Error
	Outcome Outcome
}

// batched is a Call that is under way, and its Client.
type batched struct {
	deafClient
	notices  []*sqlerr.Error
	outcome  Outcome
	err      error
	complete func() error // if it has a place in the log
}

func (b *batched) Notice(n *sqlerr.Error) { b.notices = append(b.notices, n) }

// Batches reports whether a statement may now be in a Batch. It must write without giving rows, or reading any but the one
// that it changes, and nothing may be due between one commit and the next.
func (s *Session) Batches(p *Prepared) bool {
	switch p.statement.(type) {
	case *sql.Insert, *sql.Update, *sql.Delete:
	default:
		return false
	}
	plan, e := p.planned.statement, s.db.engine
	keyed := p.planned.single() && slices.Equal(plan.Reads, plan.Writes) && !p.planned.extent.cached
	return s.db.replica != nil && (len(plan.Reads) == 0 || keyed) && plan.Fields == nil && !plan.Fires && !p.spreads() &&
		!s.open && !s.settings.early && !s.txn.Early() && s.settings.writer == "" && s.sequence == 0 &&
		!e.HasTableRules() && (!s.db.config.ManualClock || len(e.Catalog().Expiring()) == 0)
}

// Batch runs calls in order, as Bind, Execute and Sync would, and returns the answers to the first so many, which may be
// none. It has committed none of the others.
func (s *Session) Batch(ctx context.Context, calls []Call) []Answer {
	s.vouched = 0
	if l := s.tether; l != nil && l.early {
		return nil
	} else if s.db.tenure.Load().owned {
		return s.batchHere(ctx, calls)
	} else if l != nil && l.sound() {
		return s.batchAway(ctx, l, calls)
	}
	return nil
}

func (s *Session) batchHere(ctx context.Context, calls []Call) []Answer {
	all, position := make([]batched, 0, len(calls)), s.db.engine.Position()
	for _, call := range calls {
		all = append(all, batched{})
		b := &all[len(all)-1]
		if b.err = s.submit(ctx, call, b); b.err == nil {
			continue
		}
		if s.rollback(); untried(b.err) || ctx.Err() != nil {
			break
		}
	}
	for i := range all {
		if b := &all[i]; b.complete != nil {
			b.err = moved(b.complete())
		}
	}
	_ = s.txn.AwaitEarly(s.db.life) // it has been answered for
	if s.db.engine.Urgent(position + 1) {
		_ = s.collect(s.db.life, txn.Through) // see seeThrough
	}
	s.tenure.upkeep.follow(position + 1)
	s.db.announce()

	for len(all) > 0 && untried(all[len(all)-1].err) {
		all = all[:len(all)-1]
	}
	answers := make([]Answer, len(all))
	for i, b := range all {
		if answers[i] = (Answer{Notices: b.notices, Outcome: b.outcome}); b.err != nil {
			answers[i].Failure = sqlerr.From(b.err)
			s.tally(0, 1)
		}
	}
	return answers
}

// submit runs a call as far as its place in the log.
func (s *Session) submit(ctx context.Context, call Call, b *batched) (err error) {
	defer s.contain(&err)
	s.batched = b
	defer func() { s.batched = nil }()
	portal, err := s.Bind("", call.Prepared, call.Args)
	if err != nil {
		return err
	}
	if b.outcome, err = s.Execute(ctx, portal, 0, b); err != nil {
		return err
	}
	if s.preferences != (preferences{s.before, s.before}) {
		return errSettingChanged
	}
	return s.commit()
}

// errSettingChanged stops a batch at a statement whose setting must be undone if its commit fails.
var errSettingChanged = sqlerr.New(sqlerr.SerializationFailure, "a statement in a batch has changed a setting")

// untried reports whether a call has come to nothing for a reason that may be the batch's own.
func untried(err error) bool {
	return sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.LockNotAvailable) ||
		sqlerr.Is(err, sqlerr.CannotConnectNow) || errors.Is(err, txn.ErrEarlyLost)
}

func (s *Session) lockTimeout() time.Duration {
	if s.batched != nil {
		return batchPatience
	}
	return s.settings.lockTimeout
}

// batchAway has the deputy run a batch.
func (s *Session) batchAway(ctx context.Context, l *tether, calls []Call) []Answer {
	r := &request{Order: orderBatch, Drawn: s.txn.Drawn, Calls: make([]sentCall, len(calls))}
	for i, call := range calls {
		if r.Calls[i].Args = value.Pack(call.Args...); i == 0 || call.Prepared != calls[i-1].Prepared {
			r.Calls[i].Text, r.Calls[i].Params = call.Prepared.statement.SQL(), call.Prepared.Params
		}
	}
	if s.ask(l, r) != nil {
		return nil
	}
	defer context.AfterFunc(ctx, func() { l.cancel(r) })()
	last, err := l.receive()
	if err != nil {
		answers := make([]Answer, len(calls))
		for i := range answers {
			answers[i].Failure = errOutcomeUnknown
		}
		return answers
	} else if l.verdict(last) != nil {
		return nil
	}
	s.txn.Drawn = last.Drawn
	s.db.acknowledge(0, last.Position)
	for i, answer := range last.Answers {
		if place(answer.Failure, calls[i].Prepared); answer.Failure != nil {
			s.tally(0, 1)
		}
	}
	s.tally(int64(len(last.Answers)), 0)
	return last.Answers
}

func (d *deputy) batch(r *request) {
	s := d.session
	ctx, cancel := d.watch(r.Number)
	defer cancel()
	s.ctx, s.txn.Drawn = ctx, r.Drawn
	var calls []Call
	var p *Prepared
	for _, call := range r.Calls {
		if call.Text != "" {
			var err error
			p, err = d.plan(call.Text, call.Params)
			if s.rollback(); err != nil || !s.Batches(p) {
				break
			}
		}
		calls = append(calls, Call{p, call.Args.AppendValues(nil)})
	}
	d.reply.Answers = s.Batch(ctx, calls)
	d.reply.Drawn, d.reply.Position = s.txn.Drawn, s.db.engine.Position()
}
