package split

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Queries that differ only in the constants of one share would each have a join of their own in the merge, and a change
// to its other side would visit them all. So their inlets can be one table, a pool, in which each row has a tag at its end
// and at the start of its key. A merge then filters by its tag, and flow lifts that above a join which they all share.

// Likeness is equal for the shares that can have one pool. It is empty if s can have none.
func (s *Share) Likeness() string {
	if s.Query.Timed() || s.Query.Key() == nil || s.Query.CanFail() { // a failure is that of a whole table
		return ""
	}
	b := fmt.Append(nil, s.Statement.Reads, s.Query.Key())
	for _, c := range s.Inlet.Columns {
		b = fmt.Append(b, " ", c.Type)
	}
	return string(b)
}

// Pool returns a new one for the shares that are like s.
func (s *Share) Pool(id catalog.ID) *catalog.Relation {
	r := s.Inlet.Clone()
	r.ID, r.Indexes[0].ID, r.Columns = id, id, append(r.Columns, catalog.Column{Name: "tag", Type: value.Int8.Type()})
	r.Indexes[0].Parts = slices.Concat([]catalog.IndexPart{{Slot: len(r.Columns) - 1}}, r.Indexes[0].Parts)
	return r
}

// TagKey returns what the keys of a pool's rows with a tag begin with.
func TagKey(tag int64) []byte { return value.AppendKey(nil, value.Int(tag)) }

// Tag turns writes to an inlet into those to its pool.
func Tag(writes []table.Write, tag int64) {
	var room [16]value.Value
	prefix := string(TagKey(tag))
	for i, w := range writes {
		if writes[i].Key = prefix + w.Key; w.Row != "" {
			writes[i].Row = value.Pack(append(w.Row.AppendValues(room[:0]), value.Int(tag))...)
		}
	}
}

// Pooled returns the merge, prepared, that finds the rows of one share in a pool. It returns nil if it has no join that
// reads them, or reads them in a subquery.
func (p *Plan) Pooled(share *Share, pool *catalog.Relation, tag int64, params []value.Value, zone *time.Location) *flow.Query {
	merge, joined := *p.Merge, false
	merge.Columns = slices.Clip(merge.Columns)
	var visit func(n plan.Node, inJoin bool) plan.Node
	visit = func(n plan.Node, inJoin bool) plan.Node {
		if scan, ok := n.(*plan.Scan); ok && scan.Relation == share.Inlet {
			joined = joined || inJoin
			return tagged(&merge, *scan, pool, tag)
		}
		_, joins := n.(*plan.Join)
		return plan.MapInputs(n, func(input plan.Node) plan.Node { return visit(input, inJoin || joins) })
	}
	merge.Root = visit(merge.Root, false)
	if merge.Reads = scanned(merge.Root); !joined || slices.Contains(merge.Reads, share.Inlet.ID) {
		return nil
	}
	q, _ := flow.Prepare(&merge, params, zone) // it can do without
	return q
}

func tagged(s *plan.Statement, scan plan.Scan, pool *catalog.Relation, tag int64) plan.Node {
	column := s.Ref(s.NewColumn("tag", value.Int8.Type()))
	if !scan.Bag {
		scan.Key = append(slices.Clip(scan.Key), len(scan.Columns))
	}
	scan.Relation, scan.Columns = pool, append(slices.Clip(scan.Columns), column.Column)
	scan.Indexes = []plan.Index{{Parts: slices.Concat([]*expr.Expr{column}, scan.Indexes[0].Parts)}}
	return &plan.Filter{Input: &scan, Test: expr.Test(expr.OpEqual, column, expr.Const(value.Int(tag), column.Type))}
}
