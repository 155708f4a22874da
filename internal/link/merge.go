package link

import (
	"cmp"
	"errors"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// errPartial says that a patch is not for the row that is here, so that its sender must give all columns.
var errPartial = errors.New("a patch has nothing to be laid over")

// merge is a change that has arrived, what was at its key, and what is to be there.
type merge struct {
	*change
	held held
	next state
}

// merge takes the changes of a unit into the transaction, and returns how each came out. It decides on all before it writes any.
func (s *store) merge(changes []change, flags batchFlags) ([]merge, error) {
	merges := make([]merge, 0, len(changes))
	for i := range changes {
		c := &changes[i]
		if c.stream() {
			if err := s.write(c.cargo, nil, held{}, state{c.values, c.version}); err != nil {
				return nil, err
			}
			continue
		}
		h, err := s.hold(c.cargo, c.key())
		if err != nil {
			return nil, err
		}
		m := merge{c, h, h.state}
		if err := s.decide(&m, flags); err != nil {
			return nil, err
		}
		merges = append(merges, m)
	}
	if len(merges) < 2 {
		return merges, s.enactAll(merges)
	}
	// Deletes and evictions go first, as they may free unique keys. If rows exchange those, they must give them up before any takes one.
	slices.SortStableFunc(merges, func(a, b merge) int { return cmp.Compare(a.width(), b.width()) })
	err := s.Attempt(func() error { return s.enactAll(merges) })
	if sqlerr.Is(err, sqlerr.UniqueViolation) {
		if err = s.vacate(merges); err == nil {
			err = s.enactAll(merges)
		}
	}
	return merges, err
}

// width is how many values a merge is to leave at its key.
func (m merge) width() int {
	if m.op == opLeave {
		return 0
	}
	return len(m.next.values)
}

// decide works out what is to be at a key.
func (s *store) decide(m *merge, flags batchFlags) (err error) {
	own, arrived := m.held.version, m.version
	switch {
	case m.op == opAsk || m.op == opLeave:
		return nil
	case m.plain:
		return s.decidePlain(m)
	}
	s.Witness(arrived.Latest())
	choice := own.Choose(arrived)
	if choice != lineage.Keep && m.op == opPatch {
		if m.held.row == "" || own.Origin != m.base {
			return errPartial
		}
		m.complete()
	}
	switch choice {
	case lineage.Keep:
		if m.next.version = own.Joined(arrived); own.Origin == arrived.Origin && m.op == opPut && m.held.row != "" {
			m.fill(flags&copied != 0 && !s.link.Accepted())
		}
	case lineage.Take:
		m.next = state{m.content(), arrived.Joined(own)}
	case lineage.Conflict:
		m.next, err = s.resolve(m)
	}
	if v := &m.next.version; v.Same(arrived) || !v.Same(own) {
		v.Peer, v.Shared = s.peer, v.Same(arrived)
	}
	return err
}

// complete gives a patch the columns that it lacks from the row that is held.
func (m *merge) complete() {
	for i := m.keys; i < len(m.values); i++ {
		if !slices.Contains(m.changed, i) {
			m.values[i] = m.held.values[i]
		}
	}
	m.op = opPut
}

// fill is for a write that is here already, but may have come when one end lacked a column. It takes the values that are
// NULL here, or all that are not NULL there.
func (m *merge) fill(all bool) {
	m.next.values = slices.Clone(m.held.values)
	for i, v := range m.values {
		if !v.IsNull() && (all || m.next.values[i].IsNull()) {
			m.next.values[i] = v
		}
	}
}

// decidePlain is for the row of a view, which counts as a write by the view's site that has seen whatever is here.
func (s *store) decidePlain(m *merge) error {
	theirs := m.held.row != "" && m.held.version.Origin.Site == s.peer
	if m.op == opPatch && !theirs {
		return errPartial
	} else if m.op == opPatch {
		m.complete()
	}
	if theirs && !m.alike(m.held.values, m.content()) || !theirs && m.op == opPut {
		m.next = state{m.content(), m.held.version.Next(s.peer, s.Tick(), "")}
		m.next.version.Peer, m.next.version.Shared = s.peer, true
	}
	return nil
}

// resolve returns the outcome of a conflict.
func (s *store) resolve(m *merge) (state, error) {
	own, other := m.held.state, state{m.content(), m.version}
	win := func(winner, loser state) (state, error) {
		return state{winner.values, winner.version.Over(loser.version)}, nil
	}
	later, earlier := own, other
	if other.version.Origin.After(own.version.Origin) {
		later, earlier = other, own
	}
	switch rule := s.link.Conflict; {
	case m.alike(own.values, other.values):
		return state{later.values, later.version.Joined(earlier.version)}, nil
	case rule == catalog.LatestWins, min(own.version.Amendments, other.version.Amendments) >= lineage.MaxAmendments:
		return win(later, earlier)
	case rule == "" && s.link.Accepted(): // the creator has the function, and its outcome will follow
		return own, nil
	case rule == "":
		return s.consult(m, own, other)
	case (rule == catalog.LocalWins) == s.link.Accepted():
		return win(other, own)
	}
	return win(own, other)
}

// consult has the link's function resolve a conflict, as a trigger before the write of the other site's row.
func (s *store) consult(m *merge, own, other state) (state, error) {
	hook := &catalog.Hook{Name: s.record.Name, Function: s.link.Resolver, Args: []string{own.version.Origin.Site, other.version.Origin.Site}}
	call := &session.Change{Hook: hook, Table: m.Relation, Old: m.over(m.held.row, own.values), New: m.over(m.held.row, other.values)}
	ahead := false
	err := s.Attempt(func() (err error) {
		ahead, err = s.Consult(call)
		return err
	})
	var merged []value.Value
	if call.New != nil {
		merged = m.cargo.values(value.Pack(call.New...))
		copy(merged, m.key())
	}
	switch {
	case err != nil && session.Passing(err):
		return state{}, err
	case err != nil || !ahead || m.alike(merged, own.values):
		kept := state{own.values, own.version.Over(other.version)}
		kept.version.Why = whyOf(err)
		return kept, nil
	case m.alike(merged, other.values):
		return state{other.values, other.version.Over(own.version)}, nil
	}
	return state{merged, s.amendment(own.version.Joined(other.version), min(own.version.Amendments, other.version.Amendments))}, nil
}

// over returns all the slots of a row, with other values in those that travel. It returns nil if there are no values.
func (g *cargo) over(row value.Row, values []value.Value) []value.Value {
	if values == nil {
		return nil
	}
	slots := g.spread(values)
	for slot := range slots {
		if row != "" && !slices.Contains(g.slots, slot) {
			slots[slot] = row.Get(slot)
		}
	}
	return slots
}

// amendment returns the version of a write that this site makes of another's, which had been amended so often.
func (s *store) amendment(of lineage.Version, earlier int) lineage.Version {
	v := of.Next(s.site, s.Tick(), "")
	v.Amendments = earlier + 1
	return v
}

// vacate takes from the rows that are to be updated the unique keys that they are to give up.
func (s *store) vacate(merges []merge) error {
	for j := range merges {
		m := &merges[j]
		if m.held.row == "" || m.next.values == nil {
			continue
		}
		values := slices.Clone(m.held.values)
		for i := m.keys; i < len(values); i++ {
			unique := func(x catalog.Index) bool { return x.Unique && x.Reads(m.ID, m.slots[i]) }
			if m.writes(i) && !same(values[i], m.next.values[i]) && slices.ContainsFunc(m.Indexes, unique) {
				values[i] = value.Null
			}
		}
		vacant := value.Pack(m.over(m.held.row, values)...)
		if err := s.Put(m.ID, m.held.row, vacant); err != nil {
			return err
		}
		m.held.row, m.held.values = vacant, values
	}
	return nil
}

func (s *store) enactAll(merges []merge) error {
	for i := range merges {
		if err := s.enact(&merges[i]); err != nil {
			return err
		}
	}
	return nil
}

// enact writes what has been decided.
func (s *store) enact(m *merge) error {
	own, next := m.held.version, m.next.version
	switch {
	case m.op == opLeave && m.held.row != "" && m.version.Covers(own.Origin):
		return s.evict(m.cargo, m.key(), m.held)
	case m.alike(m.held.values, m.next.values):
		if next.Same(own) && (next.Peer == own.Peer || own.Peer != "" || s.link.Accepted()) && !m.confirms() {
			return nil
		} else if may, err := s.may(catalog.Update, m.cargo, m.key(), m.held); !may {
			return err
		}
		return s.relabel(m.cargo, m.key(), m.held, next)
	case own.Origin.Site == s.site && own.Origin != next.Origin && next.Lost(own.Origin):
		if err := s.park(m.told(m.key(), m.held.state), m.next, next.Why); err != nil {
			return err
		}
	}
	if err := s.write(m.cargo, m.key(), m.held, m.next); err != nil {
		return err
	}
	return s.noteAmendment(m)
}

// noteAmendment makes it a write of this site's if a trigger, or a column's precision, has changed the row as it was written.
func (s *store) noteAmendment(m *merge) error {
	if m.next.values == nil || !s.link.Accepted() {
		return nil
	}
	now, err := s.hold(m.cargo, m.key())
	if err != nil || m.alike(now.values, m.next.values) || now.version.Origin != m.next.version.Origin && now.row != "" {
		return err
	} else if now.row == "" && now.tombstone == "" {
		return sqlerr.New(sqlerr.TriggeredDataChangeViolation, "a trigger has changed the key of a row that came over a link")
	} else if now.row == "" {
		return nil
	} else if now.version.Amendments >= lineage.MaxAmendments {
		return sqlerr.New(sqlerr.TriggeredDataChangeViolation, "the triggers of several sites keep changing the row")
	}
	m.next = state{now.values, s.amendment(now.version, now.version.Amendments)}
	return s.relabel(m.cargo, m.key(), now, m.next.version)
}
