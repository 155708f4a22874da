package flow

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// shortlisting drops each event that so many earlier ones of its step and its partition come before. That leaves
// a limit little to sort.
//
//	first(n) of E ⊆ shortlist(E) ⊆ E
//
// State: none between steps. Cost: a probe for each event.
type shortlisting struct {
	parts     []part
	partition int // the number of the parts that make a partition
	places    int
}

// maxShortlist keeps the lists short enough to insert into.
const maxShortlist = 256

func (s *shortlisting) String() string {
	return fmt.Sprintf("Shortlist of %d by %d, %v", s.places, s.partition, directionsOf(s.parts))
}

func (s *shortlisting) visit(f func(**expr.Expr)) { visitParts(s.parts, f) }

func (s *shortlisting) start(_ *Graph, _ *node, from *spec) operator {
	return &shortlister{s, newKeyer(s.parts, from.setting)}
}

type shortlister struct {
	*shortlisting
	keyer keyer
}

func (s *shortlister) step(in inbox, out *output) {
	if len(in[0]) <= s.places {
		out.changes = append(out.changes, in[0]...)
		return
	}
	leaders := map[string][]string{} // the least keys so far, in order
	for _, c := range in[0] {
		partition := len(s.keyer.prefix(c.Row, s.partition))
		key := s.keyer.extend(s.partition, len(s.parts))
		keys := leaders[string(key[:partition])]
		if len(keys) == s.places && string(key) > keys[s.places-1] {
			continue
		}
		own := string(key)
		place, _ := slices.BinarySearch(keys, own)
		leaders[own[:partition]] = slices.Insert(keys[:min(len(keys), s.places-1)], place, own)
		out.add(c.Row, c.Weight)
	}
}

func (*shortlister) read(*view, *reading, func(table.Change) bool) bool { return true }
