package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// grouping is a query's GROUP BY, and the calls over its groups.
type grouping struct {
	groupKeys []*expr.Expr
	keyPlaces map[identity]int
	groupSets []keySet

	aggregates []aggregateCall
	groupings  []groupingCall
	groupCalls int                        // how many of either were written, repeats included
	made       map[identity]expr.ColumnID // the column of each distinct aggregate, grouping or window call
}

// groups turns expressions over a query's rows into expressions over its groups.
type groups struct {
	*scope
	node    *plan.Aggregate
	columns map[identity]expr.ColumnID // for each grouped expression
}

// aggregate returns the groups of input that pass HAVING, and makes the later clauses read those.
func (s *scope) aggregate(input plan.Node, having *expr.Expr, out *output) plan.Node {
	p := s.project(input)
	g := &groups{scope: s, node: &plan.Aggregate{}}
	keys := make([]expr.ColumnID, len(s.groupKeys))
	for i, key := range s.groupKeys {
		keys[i] = p.key(key)
	}
	for _, call := range s.aggregates {
		call.Order = p.sortKeys(call.order)
		g.node.Calls = append(g.node.Calls, call.AggregateCall)
	}
	g.node.Input = p.done()
	var node plan.Node = g.node
	if len(s.groupSets) > 1 {
		g.bySets(keys)
	} else {
		g.node.GroupBy, g.node.Scalar = slices.Clip(keys), len(keys) == 0
		node = g.withGroupings(node)
	}
	for i, key := range s.groupKeys {
		g.columns = put(g.columns, s.identify(key), keys[i])
	}
	out.replace(g.over)
	s.replaceInWindows(g.over)
	return filter(node, g.over(having))
}

// over returns e, which may be nil, as an expression over groups.
func (g *groups) over(e *expr.Expr) *expr.Expr {
	return expr.Rewrite(e, func(e *expr.Expr) *expr.Expr {
		if e.Op == expr.OpConst || e.Op == expr.OpParam {
			return e
		}
		if id, ok := g.columns[g.identify(e)]; ok {
			return expr.Column(id, e.Type)
		}
		if e.Op == expr.OpColumn {
			g.require(e.Column, "column %q must appear in the GROUP BY clause or be used in an aggregate function")
		} else if e.Query != nil {
			return g.overSubquery(e.MapArgs(g.over))
		}
		return nil
	})
}

// overSubquery lets a subquery read grouped columns. It is already bound to the columns of the rows, so where
// grouping sets put a key in another column, that is copied back.
func (g *groups) overSubquery(e *expr.Expr) *expr.Expr {
	for id := range e.Query.Outer().All() {
		if key, ok := g.columns[identity(id)]; !ok {
			g.require(id, "subquery uses ungrouped column %q from outer query")
		} else if key != id {
			e = let(id, g.plan.Ref(key), e)
		}
	}
	return e
}

// require fails if a column that is not grouped varies within a group. It does not if its table's primary key is
// grouped, and then it is simply grouped too.
func (g *groups) require(id expr.ColumnID, complaint string) {
	from := g.origins[id]
	if from.scope != g.scope || from.entry == nil {
		return
	}
	if g.determined(from.entry) {
		g.node.GroupBy, g.columns[identity(id)] = append(g.node.GroupBy, id), id
		return
	}
	name, position := "*", 0
	for _, c := range slices.Backward(from.entry.columns) {
		if c.expr.Column == id {
			name = c.name
		}
	}
	for _, r := range slices.Backward(g.references) {
		if r.expr.Op == expr.OpColumn && r.expr.Column == id {
			position = r.position
		}
	}
	fail(position, sqlerr.GroupingError, complaint, from.entry.name+"."+name)
}

// determined reports whether every grouping set holds the primary key of an entry.
func (g *groups) determined(e *entry) bool {
	if e.relation == nil || e.relation.Kind != catalog.Table || !e.relation.HasPrimaryKey() {
		return false
	}
	return !slices.ContainsFunc(e.relation.Indexes[0].Parts, func(part catalog.IndexPart) bool {
		id := e.columns[part.Slot].expr.Column
		return g.columns[identity(id)] != id
	})
}
