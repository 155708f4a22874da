package link

import (
	"context"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
)

// settlePause lets receipts gather, so that a busy link does not double its site's commits.
const settlePause = 10 * time.Millisecond

// settle commits what the other end has said of the parcels that it was sent, and empties the outboxes of them.
func (l *lane) settle(ctx context.Context) error {
	s := l.newStore()
	defer s.Close()
	for {
		if _, err := take(ctx, l.flight.news); err != nil {
			return err
		}
		parcels := l.flight.ready()
		if err := s.transact(ctx, func() error { return s.settleAll(parcels) }); err != nil {
			return err
		}
		if err := l.adopt(ctx, parcels); err != nil {
			return err
		}
		gap := slices.ContainsFunc(parcels, func(p *parcel) bool { return p.flags&gapped != 0 })
		if l.flight.release(len(parcels)); gap || l.recompare.Load() && !l.unsent() {
			return errAgain
		} else if err := bell.Sleep(ctx, settlePause); err != nil {
			return err
		}
	}
}

func (s *store) settleAll(parcels []*parcel) error {
	emptied := map[catalog.ID]uint64{}
	for _, p := range parcels {
		if p.outbox != 0 {
			emptied[p.outbox] = p.position
		}
		if !s.link.Accepted() {
			if err := s.settleOne(p); err != nil {
				return err
			}
		}
	}
	for id, position := range emptied {
		s.AcknowledgeOutbox(id, position)
	}
	return nil
}

func (s *store) settleOne(p *parcel) (err error) {
	if p.flags&gapped != 0 {
		return s.setAllCompared(p.cargo(), outOfStep)
	}
	verdicts := p.verdicts
	for i, u := range p.units {
		var v verdict
		if len(verdicts) > 0 && verdicts[0].unit == i {
			v, verdicts = verdicts[0], verdicts[1:]
		}
		states := v.states
		if v.why != "" {
			if states, err = s.undoing(u, v); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(states, func(c change) bool { return c.plain || c.stream() || c.op != opPut && c.op != opDelete }) {
			return violation("a receipt has more than the state of a row")
		}
		err = s.takeAll(states, 0)
		for j := 0; j < len(u.changes) && err == nil; j++ {
			err = s.review(&u.changes[j], v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// undoing parks the writes of a unit that was rejected. It returns the far side's rows as the winners of conflicts with them,
// so that they undo those writes here and wherever else they have got to. Later writes of the same rows have their own turn.
func (s *store) undoing(u unit, v verdict) (states []change, err error) {
	told := map[string]change{}
	for _, c := range v.states {
		told[c.identify(c.values)] = c
	}
	for _, c := range u.changes {
		if c.plain || c.stream() {
			c.version = lineage.Version{Origin: lineage.Write{Site: s.site, Time: s.Tick()}, Writer: c.version.Writer}
			if err := s.park(c, state{}, v.why); err != nil {
				return nil, err
			}
			continue
		}
		kept, found := told[c.identify(c.values)]
		if !found { // the role may not see it
			kept = c.told(c.key(), state{c.cargo.values(c.before), c.cargo.version(c.before, s.site)})
		}
		if kept.version.Origin == c.version.Origin {
			continue
		} else if err := s.park(c, state{values: kept.content()}, v.why); err != nil {
			return nil, err
		}
		kept.version = kept.version.Over(c.version)
		kept.version.Why = v.why
		states = append(states, kept)
	}
	return states, nil
}

// review follows the arrival of a change. It evicts a row that the far side now has, or lacks, and that is of no interest.
// It notes in any other that the far side has had it.
func (s *store) review(c *change, v verdict) error {
	if c.demand != nil && c.op != opAsk {
		return s.confirm(c, v)
	} else if !c.review && c.op != opAsk && (v.states == nil || !c.receives || !c.filtered) {
		return nil
	}
	h, err := s.hold(c.cargo, c.key())
	if err != nil || h.row == "" {
		return err
	} else if c.op == opAsk {
		if !h.version.Same(c.version) {
			return nil
		}
		return s.evict(c.cargo, c.key(), h)
	}
	arrived := h.version.Same(c.version) && v.why == "" || s.echoes(h.version)
	here, elsewhere, err := s.wanted(c.cargo, c.key())
	switch {
	case err != nil:
		return err
	case arrived && !here && !elsewhere:
		return s.Put(c.ID, h.row, "")
	case h.version.Peer == s.peer || v.why != "":
		return nil
	}
	h.version.Peer, h.version.Shared = s.peer, arrived
	return s.relabel(c.cargo, c.key(), h, h.version)
}
