package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// pool is the table of an inlet, or that of many: see split.Pool. The tag of each is then its ID.
type pool struct {
	*stored
	likeness string // empty if it has one inlet, and no tags
	inlets   int

	changes []table.Change // in the present step
	parcels int            // that they are from
}

// minCrowd is how many queries must read an inlet before those that join it with one of their own are pooled.
const minCrowd = 4

func (e *Engine) newPool(r *catalog.Relation, likeness string) *pool {
	layout := table.Index{ID: r.ID, Unique: true, NullsNotDistinct: true, Parts: columnParts(r.Indexes[0].Parts)}
	for _, part := range r.Indexes[0].Parts {
		layout.Types = append(layout.Types, r.Columns[part.Slot].Type)
	}
	rows := table.New(table.Layout{layout})
	_ = rows.Shelve(e.shelfOf(r)) // it has no rows to fail on
	return &pool{stored: &stored{relation: r, rows: rows}, likeness: likeness}
}

// likenessOf is the same for the queries whose one new inlet can be in the same pool, as they have the others in common.
// Those are nil where they are new. It is empty if there is no call for a pool.
func likenessOf(shares []*split.Share, found []*inlet) (number int, likeness string) {
	number = slices.Index(found, nil)
	if number < 0 || slices.Contains(found[number+1:], nil) ||
		!slices.ContainsFunc(found, func(in *inlet) bool { return in != nil && len(in.users) >= minCrowd }) {
		return 0, ""
	}
	if likeness = shares[number].Likeness(); likeness == "" {
		return 0, ""
	}
	for _, share := range shares {
		if likeness += " "; share != shares[number] {
			likeness += fmt.Sprint(share.Inlet.ID)
		}
	}
	return number, likeness
}

// pooled returns the pool for a share, which may be a new one, and the merge that reads it there. Both are nil if the
// merge has no use for one.
func (e *Engine) pooled(parts *split.Plan, share *split.Share, likeness string, params []value.Value, zone *time.Location) (*pool, *flow.Query) {
	p := e.pools[likeness]
	if p == nil {
		p = e.newPool(share.Pool(e.nextInletID()), likeness)
	}
	if merge := parts.Pooled(share, p.relation, int64(share.Inlet.ID), params, zone); merge != nil {
		return p, merge
	}
	return nil, nil
}

// enter makes a pool an inlet's.
func (e *Engine) enter(in *inlet, p *pool) {
	if in.pool, p.inlets, e.tables[p.relation.ID] = p, p.inlets+1, p.stored; p.likeness != "" {
		e.pools[p.likeness] = p
	}
}

// leave undoes enter. It may be called during a step, so any rows are left for purge.
func (e *Engine) leave(in *inlet) {
	if in.inlets--; in.inlets > 0 {
		e.left = append(e.left, in)
		return
	}
	delete(e.pools, in.likeness)
	delete(e.tables, in.relation.ID)
	e.graph.Withdraw(in.relation.ID)
}

// purge deletes the rows of the inlets that have left their pools.
func (e *Engine) purge() error {
	for len(e.left) > 0 {
		in := e.left[0]
		if e.left[0], e.left = nil, e.left[1:]; in.inlets == 0 {
			continue
		}
		var writes []table.Write
		tag := split.TagKey(int64(in.id))
		in.rows.Scan(0, table.Between(tag, tag), false, func(row value.Row) bool {
			var key []byte
			for _, part := range in.relation.Indexes[0].Parts {
				key = value.AppendKey(key, row.Get(part.Slot))
			}
			writes = append(writes, table.Write{Key: string(key)})
			return true
		})
		if err := e.write(in.stored, writes); err != nil {
			return err
		}
		e.step()
	}
	return nil
}
