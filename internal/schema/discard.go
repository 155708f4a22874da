package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// checkDiscards is for a definition that has just replaced another in the transaction's catalog. It refuses to lose what
// that one or any above it is holding, unless it is told to.
func (e *Editor) checkDiscards(is *catalog.Relation, discard bool) error {
	committed, timedBefore, timed := e.Txn.Engine(), map[catalog.ID]bool{}, map[catalog.ID]bool{}
	for _, r := range append([]*catalog.Relation{is}, e.catalog().Above(is.ID)...) {
		old := cmp.Or(committed.Catalog().Relation(r.ID), committed.Catalog().Relation(r.Succeeds))
		if old == nil || r.Query == nil || r.Kind == catalog.View {
			continue
		}
		q, _, err := engine.PrepareNamed(e.catalog(), r)
		if err != nil {
			return err
		}
		if before, _, err := engine.PrepareNamed(committed.Catalog(), old); err == nil && before.Events() != q.Events() {
			return unchangeable(r, "gives events or a relation")
		}
		if r.Derived() && hasEventTime(committed.Catalog(), old, timedBefore) != hasEventTime(e.catalog(), r, timed) {
			return unchangeable(r, "follows event time or the clock") // its history and its readers' windows are in one
		}
		lost, err := e.discards(old, r, q)
		if err != nil {
			return err
		}
		if len(lost) > 0 && !discard {
			return sqlerr.New(sqlerr.ObjectInUse, "the new definition cannot take over all that %s is holding", describe(r)).
				WithDetail("%s.", strings.Join(lost, "; ")).
				WithHint("See heddle.window_contents and heddle.partial_matches. To lose it, add WITH (discard = true).")
		}
	}
	return nil
}

// discards says what a committed query holds that its heir, prepared as q, could not take over.
func (e *Editor) discards(old, heir *catalog.Relation, q *flow.Query) (lost []string, err error) {
	var holdings []flow.Holding
	if old.Merged {
		holdings, err = e.Txn.Engine().DiscardsMerged(old.ID, e.catalog(), heir)
	} else {
		holdings = e.Txn.Engine().Discards(old.ID, q)
	}
	for _, h := range holdings {
		if h.Pending == 0 {
			lost = append(lost, h.Machine+" runs in the partitions, and may hold something there")
		} else {
			lost = append(lost, fmt.Sprintf("%s holds %d", h.Machine, h.Pending))
		}
	}
	return lost, err
}

func unchangeable(r *catalog.Relation, what string) error {
	return sqlerr.New(sqlerr.InvalidObjectDefinition, "cannot change whether %s %s", describe(r), what).
		WithHint("Drop it, and create it again.")
}

// hasEventTime reports whether a stream has a time column, or is derived from one that has. Known holds earlier answers.
func hasEventTime(c *catalog.Catalog, r *catalog.Relation, known map[catalog.ID]bool) bool {
	if answer, found := known[r.ID]; found || !r.Derived() {
		return answer || r.Timing.Slot != 0
	}
	q, _, err := engine.PrepareNamed(c, r)
	known[r.ID] = err == nil && slices.ContainsFunc(q.Sources(), func(s flow.Source) bool {
		return !s.Late && hasEventTime(c, c.Relation(s.Stream), known)
	})
	return known[r.ID]
}
