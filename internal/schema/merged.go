package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// checkUnmerged refuses a change after which a query that is kept in partition 0 alone would need the others.
func (e *Editor) checkUnmerged() error {
	c := e.catalog()
	if c.Partitions() == 0 {
		return nil
	}
	for _, r := range c.Relations() {
		if r.Query != nil && r.Kind != catalog.View && !r.Merged && c.Spans(r) {
			return unchangeable(r, "depends on partitioned relations")
		}
	}
	return nil
}

// checkMerged reports whether a query can be kept in parts.
func (e *Editor) checkMerged(r *catalog.Relation) error {
	c := e.catalog()
	parts, err := engine.SplitNamed(c, r)
	if err != nil {
		return err
	}
	known := map[catalog.ID]bool{}
	for _, share := range parts.Shares {
		sources := share.Query.Sources()
		at := slices.IndexFunc(sources, func(s flow.Source) bool {
			return c.Relation(s.Stream).Derived() && hasEventTime(c, c.Relation(s.Stream), known)
		})
		if at >= 0 {
			return sqlerr.Unsupported("a %s over both partitioned relations and stream %q, which is derived from unpartitioned event time",
				r.Kind, c.Relation(sources[at].Stream).Name).WithHint("Use a rule into a stream that has a time column.")
		}
	}
	return nil
}
