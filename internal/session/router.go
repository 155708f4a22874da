package session

import (
	"context"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
)

// router is a session's txn.Router. It has an agent on this node, and a tether to one on each other that it has called.
type router struct {
	*Session
	agent   *txn.Agent
	tethers map[string]*tether
	urgent  bool // an answer has said so

	receives bool // its session is a receiver

	inviting sync.Mutex
	guests   map[int]*guest // by partition
}

const (
	// thisNode stands for the session's own in calls and answers. No node may have that name.
	thisNode = "."
	// branchService is where nodes listen for routers.
	branchService = "branches"

	// Two nodes may be unable to reach each other although both are up. So an agent that is busy says so, and one that
	// is silent for long is given up.
	pulsePeriod = time.Second
	maxSilence  = 5 * pulsePeriod
)

// parcel is the calls that go to one node.
type parcel struct {
	node   string
	calls  []txn.Call
	places []int   // of those, among all
	tether *tether // nil if they have not been sent
}

// Ask makes again, for as long as a statement looks for an owner, each call that any owner could answer and none has.
func (r *router) Ask(ctx context.Context, calls []txn.Call) []txn.Answer {
	answers := r.round(ctx, calls)
	var start time.Time
	var changed <-chan struct{}
	for pause := time.Millisecond; ; pause = min(2*pause, retryPause) {
		var again parcel
		for i := range calls {
			if r.urgent = r.urgent || answers[i].Urgent; answers[i].Moved && calls[i].Node == "" {
				again.calls, again.places = append(again.calls, calls[i]), append(again.places, i)
			} else if position := answers[i].Position; position != 0 {
				r.db.acknowledge(calls[i].Partition, position)
			}
		}
		if again.calls == nil {
			return answers
		} else if start.IsZero() {
			start = time.Now()
		}
		if err := r.db.awaitOwner(ctx, start, pause, changed); err != nil {
			again.fail(answers, txn.Answer{Failure: sqlerr.From(err)})
			return answers
		}
		changed = r.db.partitions.next()
		again.answer(answers, r.round(ctx, again.calls))
	}
}

// round sends the calls for other nodes, makes those for this one, and collects the answers.
func (r *router) round(ctx context.Context, calls []txn.Call) []txn.Answer {
	if r.db.cluster == nil || len(calls) == 1 && r.nodeFor(&calls[0]) == thisNode {
		return signed(r.here().Do(ctx, calls), thisNode)
	}
	answers, parcels := make([]txn.Answer, len(calls)), r.sort(calls)
	for i := range parcels {
		if b := &parcels[i]; b.node != thisNode {
			if b.tether = r.send(ctx, b); b.tether != nil && ctx.Done() != nil {
				sent := &request{Number: b.tether.number}
				defer context.AfterFunc(ctx, func() { b.tether.cancel(sent) })()
			}
		}
	}
	for _, b := range parcels {
		if b.node == thisNode {
			b.answer(answers, signed(r.here().Do(ctx, b.calls), thisNode))
		}
	}
	for _, b := range parcels {
		if b.node != thisNode {
			b.receive(ctx, answers)
		}
	}
	return answers
}

// Tell implements txn.Router. An agent whose tether has failed lets go of everything by itself.
func (r *router) Tell(calls []txn.Call) {
	for _, b := range r.sort(calls) {
		if b.node == thisNode {
			r.here().Heed(r.db.life, b.calls)
		} else if l := r.tethers[b.node]; l != nil {
			_ = l.conn.SetWriteDeadline(time.Now().Add(maxSilence)) // as in send
			_ = l.send(&request{Order: orderTell, Asked: b.calls})
		}
	}
}

func (r *router) here() *txn.Agent {
	if r.agent == nil {
		r.agent = txn.NewAgent(branchHost{r.db, r})
	}
	return r.agent
}

// nodeFor returns where a call is to go, or "" if that is not known.
func (r *router) nodeFor(call *txn.Call) string {
	if call.Node != "" {
		return call.Node
	}
	if db := r.db.partition(call.Partition); db != nil && (db.tenure.Load().owned || call.Start != nil && call.Start.Local) {
		return thisNode
	}
	return r.db.ownerOf(call.Partition)
}

func (r *router) sort(calls []txn.Call) (parcels []parcel) {
	for i := range calls {
		node, at := r.nodeFor(&calls[i]), 0
		for at < len(parcels) && parcels[at].node != node {
			at++
		}
		if at == len(parcels) {
			parcels = append(parcels, parcel{node: node})
		}
		b := &parcels[at]
		b.calls, b.places = append(b.calls, calls[i]), append(b.places, i)
	}
	return parcels
}

// send returns the tether that a parcel has gone out on, or nil.
func (r *router) send(ctx context.Context, b *parcel) *tether {
	if b.node == "" {
		return nil
	}
	l := r.tethers[b.node]
	if l == nil || !l.sound() {
		l.close()
		life := r.db.cluster.while(fact{node: b.node})
		conn, err := r.db.cluster.dial(ctx, life, b.node, branchService)
		if err == nil {
			l, err = r.db.cluster.newTether(conn, life)
		}
		if err != nil {
			return nil
		}
		if r.tethers == nil {
			r.tethers = map[string]*tether{}
		}
		r.tethers[b.node] = l
	}
	_ = l.conn.SetWriteDeadline(time.Now().Add(maxSilence)) // if this fails, so does the write
	if r.ask(l, &request{Order: orderCall, Asked: b.calls}) != nil {
		return nil
	}
	return l
}

// receive takes the answers to a parcel. Without them, all that its node had of the transaction is lost.
func (b *parcel) receive(ctx context.Context, answers []txn.Answer) {
	if b.fail(answers, txn.Answer{Moved: true}); b.tether == nil {
		return
	}
	last, err := b.tether.awaitAnswers()
	switch {
	case err != nil:
		for i, call := range b.calls {
			if call.Final {
				answers[b.places[i]] = txn.Answer{Failure: errOutcomeUnknown}
			}
		}
	case last.Failure != nil:
		b.tether.close()
		b.fail(answers, txn.Answer{Failure: last.Failure})
	default:
		for i := range last.Answered {
			if a := &last.Answered[i]; ctx.Err() != nil && a.Failure != nil && a.Failure.Code == sqlerr.QueryCanceled {
				a.Failure = sqlerr.From(context.Cause(ctx))
			}
		}
		b.answer(answers, signed(last.Answered, b.node))
	}
}

func (l *tether) awaitAnswers() (*reply, error) {
	for {
		_ = l.conn.SetDeadline(time.Now().Add(maxSilence)) // if this fails, so does the read
		if r, err := l.receive(); err != nil || r.Done {
			return r, err
		}
	}
}

func (b *parcel) answer(all, own []txn.Answer) {
	for i, place := range b.places {
		all[place] = own[i]
	}
}

func (b *parcel) fail(all []txn.Answer, failure txn.Answer) {
	for _, place := range b.places {
		all[place] = failure
	}
}

func signed(answers []txn.Answer, node string) []txn.Answer {
	for i := range answers {
		answers[i].Node = node
	}
	return answers
}

func (r *router) close() {
	if r.agent != nil {
		r.agent.Close()
	}
	for _, g := range r.guests {
		g.router.close()
	}
	for _, l := range r.tethers {
		l.close()
	}
}
