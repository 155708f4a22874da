package query

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// sorter holds rows and sorts them by partition, then by order, then as they came.
type sorter struct {
	layout
	partition []expr.ColumnID
	order     []plan.SortKey

	entries  []entry
	arrivals int
	key      []byte
	split    int // where the partition ends in key
}

type entry struct {
	head    uint64 // the start of key, which settles most comparisons without following a pointer
	key     string
	row     value.Row
	arrival int
	split   int
}

func (p *Program) sorter(l layout, partition []expr.ColumnID, order []plan.SortKey) *sorter {
	s := &sorter{layout: l, partition: partition, order: order}
	p.onRelease(s.reset)
	return s
}

func (s *sorter) reset() { s.entries = nil }

// add holds the current row.
func (s *sorter) add() error {
	s.makeKey(nil)
	return s.hold()
}

// makeKey makes the key of the current row. The prefix counts as part of the partition.
func (s *sorter) makeKey(prefix []byte) {
	key := s.appendKey(append(s.key[:0], prefix...), s.partition)
	s.split = len(key)
	for _, term := range s.order {
		v := s.env.Columns[term.Column]
		if term.NullsFirst != term.Descending { // keys have NULL as the greatest value
			key = value.AppendKey(key, value.Boolean(v.IsNull() != term.NullsFirst))
		}
		if term.Descending {
			key = value.AppendKeyDescending(key, v)
		} else {
			key = value.AppendKey(key, v)
		}
	}
	s.key = key
}

// hold holds the current row under the key that was last made.
func (s *sorter) hold() error {
	var head [8]byte
	copy(head[:], s.key)
	row, err := s.pack()
	s.entries = append(s.entries, entry{binary.BigEndian.Uint64(head[:]), string(s.key), row, s.arrivals, s.split})
	s.arrivals++
	return err
}

// sort can be cancelled: from then on all entries compare as equal, which soon ends it.
func (s *sorter) sort() (err error) {
	slices.SortFunc(s.entries, func(a, b entry) int {
		if err != nil {
			return 0
		}
		if err = s.tick(); a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return cmp.Or(strings.Compare(a.key, b.key), a.arrival-b.arrival)
	})
	return err
}

// partitions yields the entries of each partition, once they are sorted.
func (s *sorter) partitions() iter.Seq[[]entry] {
	return func(yield func([]entry) bool) {
		for rest := s.entries; len(rest) > 0; {
			prefix, size := rest[0].key[:rest[0].split], 1
			for size < len(rest) && strings.HasPrefix(rest[size].key, prefix) {
				size++
			}
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// fill replaces the entries with the sorted rows of an input that adds them.
func (s *sorter) fill(input step) error {
	s.reset()
	if err := input(); err != nil {
		return err
	}
	return s.sort()
}

func (s *sorter) replayAll(entries []entry, next step) error {
	for i := range entries {
		if err := s.replay(entries[i].row, next); err != nil {
			return err
		}
	}
	return nil
}

func (c compiler) sort(n *plan.Sort, need expr.ColumnSet, next step) step {
	s := c.sorter(c.layoutOf(n.Input, need), nil, n.Order)
	input := c.node(n.Input, need.Union(plan.Reads(n)), s.add)
	return func() error {
		if err := s.fill(input); err != nil {
			return err
		}
		return s.replayAll(s.entries, next)
	}
}
