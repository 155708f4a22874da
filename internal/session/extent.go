package session

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/plan"
)

// extent is where the relations of a plan are.
type extent struct {
	spreads        bool // some are partitioned
	onlyPartitions bool // all are
	writesHome     bool // it changes something in partition 0
	merged         bool // it reads what collections keep current
	cached         bool // it reads a table whose rows are fetched by key
}

func extentOf(s *plan.Statement, c *catalog.Catalog) extent {
	partitioned := func(id catalog.ID) bool { r := c.Relation(id); return r != nil && r.Partitioned() }
	atHome := func(id catalog.ID) bool { return !partitioned(id) }
	writesHome := s.Counts || slices.ContainsFunc(s.Writes, atHome)
	e := extent{
		spreads:        slices.ContainsFunc(s.Reads, partitioned) || slices.ContainsFunc(s.Writes, partitioned),
		onlyPartitions: !writesHome && !slices.ContainsFunc(s.Reads, atHome),
		writesHome:     writesHome,
		merged:         slices.ContainsFunc(s.Reads, func(id catalog.ID) bool { r := c.Relation(id); return r != nil && r.Merged }),
		cached:         slices.ContainsFunc(s.Reads, func(id catalog.ID) bool { r := c.Relation(id); return r != nil && r.Cache != nil }),
	}
	if s.Fires {
		e.widen(c)
	}
	return e
}

// widen is for a statement that runs a routine, which may read and write anything.
func (e *extent) widen(c *catalog.Catalog) {
	e.spreads, e.onlyPartitions, e.writesHome = c.Partitions() > 0, false, true
}

// mixesMoments reports whether a statement reads a table, and a view that may be behind that and need not be.
func mixesMoments(s *plan.Statement, c *catalog.Catalog) bool {
	var lagging, current bool
	for _, id := range s.Reads {
		if r := c.Relation(id); r != nil && r.Kind != catalog.SystemView {
			lagging, current = lagging || r.Merged && !r.OnlyMerged(), current || !r.Merged
		}
	}
	return lagging && current
}

// spreads reports whether p is run once, and names a partitioned relation.
func (p *Prepared) spreads() bool { return p.planned != nil && p.planned.extent.spreads }

// unknownSize is a guess at the rows of a table of which this node has no part.
const unknownSize = 10_000

// describedSize is a guess at the rows of a table of pg_catalog, which are not made until a statement runs.
const describedSize = 500

// size estimates the rows of a relation, from the partitions that this node has.
func (db *Database) size(id catalog.ID) int {
	if pgcatalog.Has(id) {
		return describedSize
	}
	c := db.engine.Catalog()
	if r := c.Relation(id); r == nil || !r.Partitioned() || db.root != nil {
		return db.engine.Len(id)
	}
	rows, copies := 0, 0
	for n := 1; n <= c.Partitions(); n++ {
		if p := db.partition(n); p != nil {
			rows, copies = rows+p.engine.Len(id), copies+1
		}
	}
	if copies == 0 {
		return unknownSize
	}
	return rows * c.Partitions() / copies
}
