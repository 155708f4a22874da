package temporal

import (
	"iter"
	"strings"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/value"
)

// memberBytes is about what a member takes besides its row and its keys.
const memberBytes = 128

// rowSet is the store of a window whose rows may leave in any order: a list by arrival, with a map if they are unique
// and a heap if they are sorted.
type rowSet struct {
	oldest, newest *setMember
	byKey          map[string]*setMember
	byOrder        Ranking[*setMember] // the next to go is first
	arrivals       int64
	rows, bytes    int
}

type setMember struct {
	Ranked
	older, newer   *setMember
	row            shelf.Item
	key, order     string
	since, arrival int64
}

func (m *setMember) Before(other *setMember) bool {
	return m.order > other.order || m.order == other.order && m.arrival < other.arrival
}

func (m *setMember) bytes() int { return memberBytes + m.row.Len() + len(m.key) + len(m.order) }

// usualKeyBytes is as long as most keys are, so that making one takes no allocation.
const usualKeyBytes = 64

func (s *rowSet) admit(l *limits, now int64, row value.Row, out *Output) {
	var keyBuffer, orderBuffer [usualKeyBytes]byte
	key, order := appendSlotKey(keyBuffer[:0], row, l.Unique), appendOrder(orderBuffer[:0], row, l.Order)
	rival := s.byKey[string(key)]
	crowded := s.rows >= l.count && (rival == nil || !l.Ranked)
	if l.First && (crowded || rival != nil) {
		return
	}
	var displaced *setMember
	fits := !crowded || l.Order == nil || string(order) <= s.byOrder[0].order
	if crowded && fits {
		if displaced = s.oldest; l.Order != nil {
			displaced = s.byOrder[0]
		}
		out.Add(s.remove(displaced), -1)
	}
	if rival != nil && rival != displaced {
		out.Add(s.unlink(rival), -1)
	} else {
		rival = nil
	}
	switch {
	case fits:
		m := rival // which saves leaving the map and entering it again
		if m == nil {
			m = s.enter(string(key))
		}
		own := strings.Clone(string(row))
		m.row, m.order, m.since = l.shelf.Put(own), string(order), now
		s.link(m)
		out.Add(value.Row(own), 1)
	case rival != nil:
		delete(s.byKey, rival.key)
	}
}

// appendOrder appends bytes that sort as the row does.
func appendOrder(key []byte, row value.Row, order []SortSlot) []byte {
	for _, term := range order {
		switch v := row.Get(term.Slot); {
		case v.IsNull() && term.NullsFirst:
			key = append(key, 0)
		case v.IsNull():
			key = append(key, 2)
		case term.Descending:
			key = value.AppendKeyDescending(append(key, 1), v)
		default:
			key = value.AppendKey(append(key, 1), v)
		}
	}
	return key
}

// enter returns a new member, which has a key if they are unique, and is yet to be linked.
func (s *rowSet) enter(key string) *setMember {
	m := &setMember{key: key}
	if key != "" {
		if s.byKey == nil {
			s.byKey = map[string]*setMember{}
		}
		s.byKey[key] = m
	}
	return m
}

// link makes a member the newest.
func (s *rowSet) link(m *setMember) {
	s.arrivals++
	if m.arrival, m.older, m.newer = s.arrivals, s.newest, nil; s.newest == nil {
		s.oldest = m
	} else {
		s.newest.newer = m
	}
	if s.newest = m; m.order != "" {
		s.byOrder.Put(m)
	}
	s.rows, s.bytes = s.rows+1, s.bytes+m.bytes()
}

// unlink undoes link, and returns the member's row.
func (s *rowSet) unlink(m *setMember) value.Row {
	if m.older == nil {
		s.oldest = m.newer
	} else {
		m.older.newer = m.newer
	}
	if m.newer == nil {
		s.newest = m.older
	} else {
		m.newer.older = m.older
	}
	s.byOrder.Remove(m)
	s.rows, s.bytes = s.rows-1, s.bytes-m.bytes()
	return value.Row(m.row.Peek())
}

func (s *rowSet) remove(m *setMember) value.Row {
	delete(s.byKey, m.key)
	return s.unlink(m)
}

func (s *rowSet) size() (rows, bytes int)   { return s.rows, s.bytes }
func (s *rowSet) front() (int64, value.Row) { return s.oldest.since, value.Row(s.oldest.row.Get()) }
func (s *rowSet) pop() value.Row            { return s.remove(s.oldest) }

func (s *rowSet) present() iter.Seq2[int64, value.Row] {
	times, rows := make([]int64, 0, s.rows), make([]shelf.Item, 0, s.rows)
	for m := s.oldest; m != nil; m = m.newer {
		times, rows = append(times, m.since), append(rows, m.row)
	}
	return func(yield func(int64, value.Row) bool) {
		for i := 0; i < len(rows) && yield(times[i], value.Row(rows[i].Peek())); {
			i++
		}
	}
}
