package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// keySet is a grouping set: the places of its keys in the query's list of them.
type keySet []int

// The limits on grouping sets are PostgreSQL's.
const (
	maxGroupingSets = 4096
	maxCubeItems    = 12
)

// groupBy binds GROUP BY to a list of distinct keys, and the sets of them to group by.
func (s *scope) groupBy(sel *sql.Select, out *output) {
	if sel.GroupBy == nil {
		return
	}
	var common keySet
	sets := []keySet{nil}
	for _, item := range sel.GroupBy {
		factor := s.keySets(item, out)
		if len(factor) == 1 {
			common = append(common, factor[0]...)
			continue
		}
		checkSetCount(len(sets)*len(factor), item)
		var product []keySet
		for _, a := range sets {
			for _, b := range factor {
				product = append(product, a.with(b))
			}
		}
		sets = product
	}
	seen, common := map[identity]bool{}, common.with(nil)
	for _, set := range sets {
		if set = set.with(common); sel.GroupDistinct {
			same := s.label(0, set)
			if seen[same] {
				continue
			}
			seen[same] = true
		}
		s.groupSets = append(s.groupSets, set)
	}
}

func checkSetCount(count int, item sql.Expr) {
	if count > maxGroupingSets {
		fail(item.Position(), sqlerr.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
	}
}

// keySets returns the sets that an item of GROUP BY stands for.
func (s *scope) keySets(item sql.Expr, out *output) (sets []keySet) {
	g, ok := item.(*sql.GroupingSet)
	if !ok {
		return []keySet{s.keySet(item, out)}
	}
	if g.Kind == sql.Cube && len(g.Items) > maxCubeItems {
		fail(g.Pos, sqlerr.TooManyColumns, "CUBE is limited to %d elements", maxCubeItems)
	}
	if g.Kind != sql.GroupingSets {
		sets = []keySet{nil}
	}
	for _, item := range g.Items {
		if g.Kind == sql.GroupingSets {
			sets = append(sets, s.keySets(item, out)...)
		} else {
			keys, extended := s.keySet(item, out), sets
			if g.Kind == sql.Rollup {
				extended = sets[len(sets)-1:]
			}
			for _, set := range extended {
				sets = append(sets, set.with(keys))
			}
		}
		checkSetCount(len(sets), item)
	}
	return sets
}

// keySet binds an expression to group by, or a parenthesised list of them.
func (s *scope) keySet(item sql.Expr, out *output) (set keySet) {
	if row, ok := item.(*sql.Row); ok && !slices.ContainsFunc(row.Fields, isStar) {
		for _, field := range row.Fields {
			set = append(set, s.keySet(field, out)...)
		}
		return set.with(nil)
	}
	key := out.item("GROUP BY", item)
	for id := range key.Columns().All() {
		if s.origins[id].scope != s || s.origins[id].entry != nil {
			continue
		}
		if slices.ContainsFunc(s.windowCalls, func(call *windowCall) bool { return call.Column == id }) {
			fail(item.Position(), sqlerr.WindowingError, "window functions are not allowed in GROUP BY")
		}
		fail(item.Position(), sqlerr.GroupingError, "aggregate functions are not allowed in GROUP BY")
	}
	place, ok := s.keyPlaces[s.identify(key)]
	if !ok {
		if place = len(s.groupKeys); place == maxTargets {
			fail(item.Position(), sqlerr.TooManyColumns, "GROUP BY can have at most %d entries", maxTargets)
		}
		s.groupKeys, s.keyPlaces = append(s.groupKeys, key), put(s.keyPlaces, s.identify(key), place)
	}
	return keySet{place}
}

func isStar(e sql.Expr) bool {
	_, ok := e.(*sql.Star)
	return ok
}

// with returns the union of two sets, in order.
func (set keySet) with(other keySet) keySet {
	union := slices.Concat(set, other)
	slices.Sort(union)
	return slices.Compact(union)
}

func (set keySet) has(place int) bool {
	_, found := slices.BinarySearch(set, place)
	return found
}

// bySets groups by several sets in one aggregate. Each row is joined with a list of the sets, and each copy has
// NULL for the keys that its set lacks. The columns in keys are replaced by those that hold the keys so masked.
func (g *groups) bySets(keys []expr.ColumnID) {
	list := &plan.Values{Rows: make([][]*expr.Expr, len(g.groupSets)), GroupingSets: true}
	describe := func(id expr.ColumnID, of func(int, keySet) *expr.Expr) *expr.Expr {
		list.Columns = append(list.Columns, id)
		for i, set := range g.groupSets {
			list.Rows[i] = append(list.Rows[i], of(i, set))
		}
		return g.plan.Ref(id)
	}
	describe(g.newColumn("set", value.Int4.Type()), func(i int, _ keySet) *expr.Expr { return integer(i, value.Int4) })
	for _, call := range g.groupings {
		describe(call.column, func(_ int, set keySet) *expr.Expr { return g.groupingBits(call, set) })
	}
	g.node.GroupBy = slices.Clone(list.Columns)
	flag := func(name string, test func(keySet) bool) *expr.Expr {
		id := g.newColumn(name, value.Bool.Type())
		return describe(id, func(_ int, set keySet) *expr.Expr { return boolean(test(set)) })
	}

	var joined plan.Node = &plan.Join{Left: g.node.Input, Right: list}
	if isEmpty := func(set keySet) bool { return len(set) == 0 }; slices.ContainsFunc(g.groupSets, isEmpty) {
		joined = g.padEmptySets(list, flag("empty", isEmpty))
	}
	masks := g.project(joined)
	for place, id := range keys {
		if slices.ContainsFunc(g.groupSets, func(set keySet) bool { return !set.has(place) }) {
			grouped := flag("grouped", func(set keySet) bool { return set.has(place) })
			keys[place] = masks.compute(g.plan.Columns[id].Name, when(grouped, g.plan.Ref(id)))
		}
	}
	g.node.Input, g.node.GroupBy = masks.done(), append(g.node.GroupBy, keys...)
}

// padEmptySets joins the sets with the rows so that an empty set has its group even if there are no rows. It
// then gets one of NULLs, which no aggregate sees.
func (g *groups) padEmptySets(list plan.Node, empty *expr.Expr) plan.Node {
	p := g.project(g.node.Input)
	present := p.ref("present", boolean(true))
	for i, call := range g.node.Calls {
		g.node.Calls[i].Filter = expr.And(present, call.Filter)
	}
	return filter(&plan.Join{Kind: plan.LeftJoin, Left: list, Right: p.done()}, expr.Test(expr.OpOr, present, empty))
}

// withGroupings adds the values of grouping() where there is only one set.
func (g *groups) withGroupings(node plan.Node) plan.Node {
	p := g.project(node)
	for _, call := range g.groupings {
		set := slices.Concat(g.groupSets...)
		p.computed = append(p.computed, plan.Computed{Column: call.column, Expr: g.groupingBits(call, set)})
	}
	return p.done()
}

// groupingBits returns a bit for each of the call's arguments, which is set if the set lacks it.
func (g *groups) groupingBits(call groupingCall, set keySet) *expr.Expr {
	bits := 0
	for _, arg := range call.args {
		place, ok := g.keyPlaces[g.identify(arg)]
		if !ok {
			call.fail()
		}
		if bits <<= 1; !set.has(place) {
			bits |= 1
		}
	}
	return integer(bits, value.Int4)
}
