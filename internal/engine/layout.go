package engine

import (
	"sync"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

type partsFunc = func(dst []value.Value, row value.Row) ([]value.Value, error)

// LayoutOf compiles a relation's indexes, whose functions are in c.
func LayoutOf(c *catalog.Catalog, r *catalog.Relation) (table.Layout, error) {
	statement, scan, err := bind.Table(c, r)
	if err != nil {
		return nil, err
	}
	layout := make(table.Layout, len(r.Indexes))
	for i, index := range r.Indexes {
		x := table.Index{ID: index.ID, Unique: index.Unique, NullsNotDistinct: index.NullsNotDistinct}
		for _, part := range scan.Indexes[i].Parts {
			x.Types = append(x.Types, part.Type)
		}
		x.Parts = columnParts(index.Parts)
		if d := index.Computed(); d != nil {
			if x.Parts, err = computedParts(statement, scan, i, d.Zone); err != nil {
				return nil, err
			}
		}
		layout[i] = x
	}
	return layout, nil
}

func columnParts(parts []catalog.IndexPart) partsFunc {
	return func(dst []value.Value, row value.Row) ([]value.Value, error) {
		for _, part := range parts {
			dst = append(dst, row.Get(part.Slot))
		}
		return dst, nil
	}
}

// computedParts evaluates an index's expressions. Many transactions do so at once, so each borrows a
// compiled copy.
func computedParts(s *plan.Statement, scan *plan.Scan, index int, zoneName string) (partsFunc, error) {
	zone, err := value.LoadZone(zoneName)
	if err != nil {
		return nil, err
	}
	type compiled struct {
		env   expr.Env
		where expr.Eval
		parts []expr.Eval
	}
	pool := &sync.Pool{New: func() any {
		c := &compiled{env: expr.Env{Columns: make([]value.Value, len(s.Columns)), Zone: zone}}
		if where := scan.Indexes[index].Where; where != nil {
			c.where = expr.Compile(where, nil)
		}
		for _, part := range scan.Indexes[index].Parts {
			c.parts = append(c.parts, expr.Compile(part, nil))
		}
		return c
	}}
	return func(dst []value.Value, row value.Row) ([]value.Value, error) {
		c := pool.Get().(*compiled)
		defer pool.Put(c)
		for slot, column := range scan.Columns {
			c.env.Columns[column] = row.Get(slot)
		}
		if c.where != nil {
			if covered, err := c.where(&c.env); err != nil || !covered.Bool() {
				return nil, err
			}
		}
		for _, part := range c.parts {
			v, err := part(&c.env)
			if err != nil {
				return nil, err
			}
			dst = append(dst, v)
		}
		return dst, nil
	}, nil
}
