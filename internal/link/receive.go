package link

import (
	"context"
	"errors"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// receiver applies the batches that arrive. A change of a row can be applied twice, since its version tells. So only events
// need their position noted.
type receiver struct {
	*store
	received int  // batches so far
	hopeful  bool // no unit is expected to be refused, so none has a savepoint
}

// errRefused ends a hopeful transaction, which is then made again with care.
var errRefused = errors.New("a unit has been refused")

// receive answers each batch once it is durable. Those that are waiting share the wait.
func (l *lane) receive(ctx context.Context) error {
	r := &receiver{store: l.newStore()}
	defer r.Close()
	_ = r.Configure("heddle.acknowledge", "early") // it is a valid setting
	for {
		var receipts [][]byte
		for len(receipts) == 0 || len(l.batches) > 0 && len(receipts) < windowBatches/4 {
			body, err := take(ctx, l.batches)
			if err != nil {
				return err
			}
			verdicts, err := r.apply(ctx, body)
			if err != nil {
				return err
			}
			receipts = append(receipts, l.encoder().receipt(verdicts))
			if len(body) > batchBytes/2 { // its sender's window is by bytes too
				break
			}
		}
		if err := r.AwaitCommits(ctx); err != nil {
			return err
		}
		l.unapplied.Add(-int64(len(receipts)))
		l.noteProgress()
		for _, receipt := range receipts {
			if err := l.wire.send(ctx, kindReceipt, receipt); err != nil {
				return err
			}
		}
	}
}

func (r *receiver) apply(ctx context.Context, body []byte) (verdicts []verdict, err error) {
	b, err := r.decoder(body).batch()
	if err != nil {
		return nil, err
	} else if err := r.check(b); err != nil {
		return nil, err
	}
	defer func() { r.received++ }()
	if b.flags&gapped != 0 {
		return nil, r.distrust(ctx, b.cargo())
	} else if b.flags&answering != 0 {
		return nil, r.answer(ctx)
	}
	r.hopeful = b.flags&copied != 0
	for done, asked := 0, false; done < len(b.units); {
		end := done + 1
		if b.flags&loose != 0 {
			end = len(b.units)
		}
		var more []verdict
		err := r.transact(ctx, func() (err error) {
			more, err = r.applyUnits(b, done, end)
			return err
		})
		if errors.Is(err, errRefused) {
			r.hopeful = false
			continue
		} else if errors.Is(err, errPartial) {
			err, end, asked = r.askWhole(ctx, b, done, asked), done, true
		}
		if err != nil {
			return nil, err
		}
		verdicts, done = append(verdicts, more...), end
	}
	return verdicts, nil
}

// check reports whether the other end may send what a batch has.
func (r *receiver) check(b *batch) error {
	for _, u := range b.units {
		for _, c := range u.changes {
			switch {
			case c.op == opAsk && r.link.Accepted() && c.sends && !c.plain:
			case c.op == opLeave && !r.link.Accepted() && (c.receives && !c.plain || c.sends && c.plain && len(u.changes) == 1):
			case c.op > opDelete || !c.receives || c.stream() && (b.flags&loose == 0 || c.cargo != b.units[0].changes[0].cargo):
				return violation("it may not send that of %q", c.Name)
			}
		}
		if len(u.changes) == 0 {
			return violation("a unit is empty")
		}
	}
	return nil
}

// cargo returns the relations that a batch is about.
func (b *batch) cargo() (all []*cargo) {
	for _, u := range b.units {
		for _, c := range u.changes {
			if !slices.Contains(all, c.cargo) {
				all = append(all, c.cargo)
			}
		}
	}
	return all
}

// applyUnits adds some of a batch to the transaction.
func (r *receiver) applyUnits(b *batch, from, to int) (verdicts []verdict, err error) {
	var tally *tally
	if g := b.units[from].changes[0].cargo; g.stream() {
		if tally, err = r.tally(g, b.settled); err != nil {
			return nil, err
		}
	}
	for i := from; i < to; i++ {
		u, v := b.units[i], verdict{unit: i}
		if tally != nil && u.position <= tally.Position {
			v.why = tally.Rejected[u.position]
		} else if v.why, v.states, err = r.applyUnit(u.changes, b.flags); err != nil {
			return nil, err
		} else if tally != nil {
			tally.count(u.position, v.why)
		}
		if v.why != "" || v.states != nil {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts, tally.save(r.store)
}

// applyUnit returns why the far side has rejected some changes, if it has, and what it has to say of their rows.
func (r *receiver) applyUnit(changes []change, flags batchFlags) (why string, states []change, err error) {
	if c := changes[0]; c.op == opLeave && c.plain { // the far side has a row of the creator's view, which may not
		r.comparison.Load().note(changes, nil)
		return "", nil, nil
	}
	merge := r.attempt
	if r.hopeful {
		merge = r.merge
	}
	merges, err := merge(changes, flags)
	switch {
	case err != nil && !refusal(err):
		return "", nil, err
	case err != nil && r.hopeful:
		return "", nil, errRefused
	case r.comparison.Load().postpone(changes, err):
		return "", nil, nil
	case !r.link.Accepted():
		r.comparison.Load().note(changes, merges)
		if err != nil {
			return "", nil, r.salvage(changes, flags)
		}
		return "", nil, nil
	case err != nil:
		why = whyOf(err)
	default: // the creator learns of most outcomes from the outbox
		changes = nil
		for _, m := range merges {
			unheard := !m.sends || m.filtered || m.next.values == nil || flags&copied != 0 || r.Rights().Restricted(m.Relation)
			// One that only pushes is not to hear what has become of a write since it first arrived.
			past := !m.sends && m.held.version.Covers(m.version.Origin) && !m.held.version.Lost(m.version.Origin)
			if !m.plain && m.next.version.Origin != m.version.Origin && unheard && !past || m.op == opAsk {
				changes = append(changes, *m.change)
			}
		}
	}
	states, hidden, err := r.states(changes, why != "")
	if why == "" && hidden {
		why = whyOf(errLeftOut)
	}
	return why, states, err
}

// refusal reports whether an error is the fault of the change that met it.
func refusal(err error) bool { return !errors.Is(err, errPartial) && !session.Passing(err) }

// attempt is merge, which after an error has done nothing and returns nothing.
func (s *store) attempt(changes []change, flags batchFlags) (merges []merge, err error) {
	err = s.Attempt(func() (err error) {
		merges, err = s.merge(changes, flags)
		return err
	})
	if err != nil {
		return nil, err
	}
	return merges, nil
}

// takeAll merges some of the far side's changes together if it can, and otherwise salvages them.
func (s *store) takeAll(changes []change, flags batchFlags) error {
	_, err := s.attempt(changes, flags)
	if err != nil && refusal(err) {
		return s.salvage(changes, flags)
	}
	return err
}

// states returns what is at the keys of some changes, as far as the role may see it.
func (r *receiver) states(changes []change, rejected bool) (states []change, hidden bool, err error) {
	for _, c := range changes {
		if c.plain || c.stream() {
			continue
		}
		h, err := r.hold(c.cargo, c.key())
		if err != nil {
			return nil, false, err
		}
		may, err := r.may(catalog.Select, c.cargo, c.key(), h)
		switch {
		case err != nil:
			return nil, false, err
		case c.op == opAsk && h.tombstone == "":
		case may || h.row == "" && c.op != opAsk && (rejected || h.tombstone != ""):
			states = append(states, c.told(c.key(), h.state))
		case c.op != opAsk && !h.version.Covers(c.version.Origin) || h.version.Lost(c.version.Origin):
			hidden = true
		}
	}
	return states, hidden, nil
}

// salvage is for a transaction of the far side's that does not fit here, which cannot be undone there. It takes each change that
// does. One that does not may be in the way of a write that has yet to be sent and rejected; then the rows are compared later.
func (s *store) salvage(changes []change, flags batchFlags) error {
	for i, c := range changes {
		_, err := s.attempt(changes[i:i+1], flags)
		switch {
		case err == nil:
		case !refusal(err):
			return err
		case sqlerr.Is(err, sqlerr.UniqueViolation) && s.unsent():
			s.recompare.Store(true)
			err = s.setCompared(c.cargo, outOfStep)
		default:
			if c.plain || c.stream() {
				c.version.Origin = lineage.Write{Site: s.peer, Time: s.Tick()}
			}
			err = s.park(c, state{}, whyOf(err))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
