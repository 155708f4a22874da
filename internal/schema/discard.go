package schema

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// checkDiscards is for a definition that has just replaced another in the transaction's catalog. It refuses to lose what
// that one or any above it is holding, unless it is told to.
func (e *Editor) checkDiscards(is *catalog.Relation, discard bool) error {
	committed := e.Txn.Engine()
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
			return sqlerr.New(sqlerr.InvalidObjectDefinition,
				"cannot change whether %s gives events or a relation", describe(r)).WithHint("Drop it, and create it again.")
		}
		var lost []string
		for _, h := range committed.Discards(old.ID, q) {
			lost = append(lost, fmt.Sprintf("%s holds %d", h.Machine, h.Pending))
		}
		if len(lost) > 0 && !discard {
			return sqlerr.New(sqlerr.ObjectInUse, "the new definition cannot take over all that %s is holding", describe(r)).
				WithDetail("%s.", strings.Join(lost, "; ")).
				WithHint("See heddle.window_contents and heddle.partial_matches. To lose it, add WITH (discard = true).")
		}
	}
	return nil
}
