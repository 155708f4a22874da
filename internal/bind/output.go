package bind

import (
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// output is a select list, with the clauses that choose and order its rows.
type output struct {
	scope *scope
	entry
	selected map[identity]bool // made on demand

	order         []sortKey
	unique        bool
	uniqueOn      []*expr.Expr
	count, offset *expr.Expr
	withTies      bool
}

// sortKey is a term of an ordering that is not yet a column.
type sortKey struct {
	expr                   *expr.Expr
	descending, nullsFirst bool
	position               int
}

// item binds an item of ORDER BY, GROUP BY or DISTINCT ON, which may give the name or the position of a
// column of the select list.
func (o *output) item(name string, e sql.Expr) *expr.Expr {
	place := absent
	switch e := e.(type) {
	case *sql.ColumnRef:
		if e.Table == "" && (name != "GROUP BY" || findColumn(o.scope.entries, e.Name, e.Pos) == nil) {
			place = o.named(name, e)
		}
	case *sql.Literal:
		n, err := strconv.ParseInt(e.Text, 10, 32)
		if e.Kind != sql.IntegerLiteral || err != nil {
			fail(e.Pos, sqlerr.SyntaxError, "non-integer constant in %s", name)
		}
		if place = int(n) - 1; place < 0 || place >= len(o.columns) {
			fail(e.Pos, sqlerr.InvalidColumnReference, "%s position %d is not in select list", name, n)
		}
	}
	if place == absent {
		c := selectClause
		c.name = name
		return asKey(o.scope.exprIn(c, e), e.Position())
	}
	c := &o.columns[place]
	c.expr = asKey(c.expr, e.Position())
	return c.expr
}

// named returns the place of the column of a name. There may be several, if they are the same.
func (o *output) named(clause string, ref *sql.ColumnRef) int {
	place := o.find(ref.Name)
	if place != ambiguous {
		return place
	}
	for i, c := range o.columns {
		if c.name != ref.Name {
			continue
		}
		if place != ambiguous && o.scope.identify(c.expr) != o.scope.identify(o.columns[place].expr) {
			fail(ref.Pos, sqlerr.AmbiguousColumn, "%s %q is ambiguous", clause, ref.Name)
		}
		place = i
	}
	return place
}

// selects reports whether e is in the select list.
func (o *output) selects(e *expr.Expr) bool {
	if o.selected == nil {
		for _, c := range o.columns {
			o.selected = put(o.selected, o.scope.identify(c.expr), true)
		}
	}
	return o.selected[o.scope.identify(e)]
}

func (o *output) orderBy(keys []sql.SortKey) {
	for _, key := range keys {
		e := o.item("ORDER BY", key.Expr)
		o.order = append(o.order, sortKey{e, key.Descending, key.NullsFirst, key.Expr.Position()})
	}
}

func (o *output) distinct(sel *sql.Select) {
	if sel.DistinctOn != nil {
		o.distinctOn(sel.DistinctOn)
		return
	}
	if o.unique = sel.Distinct; !o.unique {
		return
	}
	for i, c := range o.columns {
		o.columns[i].expr = asKey(c.expr, sel.Pos)
	}
	for _, key := range o.order {
		if !o.selects(key.expr) {
			fail(key.position, sqlerr.InvalidColumnReference,
				"for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
	}
}

// distinctOn also makes the rows come in the order of its expressions, where ORDER BY leaves that open.
func (o *output) distinctOn(list []sql.Expr) {
	unsorted := map[identity]bool{}
	for _, e := range list {
		bound := o.item("DISTINCT ON", e)
		o.uniqueOn, unsorted[o.scope.identify(bound)] = append(o.uniqueOn, bound), true
	}
	left := len(unsorted)
	for _, key := range o.order {
		id := o.scope.identify(key.expr)
		if pending, listed := unsorted[id]; pending {
			unsorted[id] = false
			left--
		} else if !listed && left > 0 {
			fail(list[0].Position(), sqlerr.InvalidColumnReference,
				"SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
	}
	for _, e := range o.uniqueOn {
		if unsorted[o.scope.identify(e)] {
			o.order = append(o.order, sortKey{expr: e})
		}
	}
}

func (o *output) limit(q *sql.Query) {
	o.offset = o.scope.rowCount("OFFSET", q.Offset)
	o.count, o.withTies = o.scope.rowCount("LIMIT", q.Limit), q.WithTies
}

// rowCount binds a number of rows, which may be nil.
func (s *scope) rowCount(name string, e sql.Expr) *expr.Expr {
	if e == nil {
		return nil
	}
	return argument(s.fixed(name, e), value.Int8.Type(), name, e.Position())
}

// fixed binds an expression that must be the same for all of the query's rows.
func (s *scope) fixed(name string, e sql.Expr) *expr.Expr {
	before := len(s.references)
	bound := s.exprIn(clause{name: name}, e)
	if len(s.references) > before {
		fail(s.references[before].position, sqlerr.InvalidColumnReference,
			"argument of %s must not contain variables", name)
	}
	return bound
}

// replace applies f to each expression over the query's rows.
func (o *output) replace(f func(*expr.Expr) *expr.Expr) {
	for i, c := range o.columns {
		o.columns[i].expr = f(c.expr)
	}
	replaceKeys(o.order, f)
	replaceAll(o.uniqueOn, f)
}

func replaceKeys(keys []sortKey, f func(*expr.Expr) *expr.Expr) {
	for i, key := range keys {
		keys[i].expr = f(key.expr)
	}
}

func replaceAll(list []*expr.Expr, f func(*expr.Expr) *expr.Expr) {
	for i, e := range list {
		if e != nil {
			list[i] = f(e)
		}
	}
}

// arrange returns the query's result, given the rows that its select list is over. A column that does not
// decide which rows those are, or their order, is left to be computed for only the rows that remain.
func (o *output) arrange(input plan.Node, locks []plan.Lock) result {
	p := o.scope.project(input)
	order, partition := p.sortKeys(o.order), p.keys(o.uniqueOn)
	var distinct []expr.ColumnID
	for i, c := range o.columns {
		switch {
		case o.unique:
			distinct = append(distinct, p.key(c.expr))
		case c.expr.Op == expr.OpColumn, len(order) == 0, p.columns[p.identify(c.expr)] == plan.NoColumn:
			o.columns[i].expr = p.lift(c.expr)
			continue
		}
		o.columns[i].expr = expr.Column(p.key(c.expr), c.expr.Type)
	}
	node := p.done()
	if o.unique {
		node = &plan.Aggregate{Input: node, GroupBy: withoutRepeats(distinct)}
	} else if partition != nil {
		within := slices.DeleteFunc(slices.Clone(order), func(key plan.SortKey) bool {
			return slices.Contains(partition, key.Column)
		})
		node = &plan.Limit{Input: node, Partition: partition, Order: within, Count: integer(1, value.Int8)}
	}
	return result{node: o.cut(node, order, locks), columns: o.columns, scope: o.scope}
}

// cut sorts, locks and limits rows. A row is locked only once it is known to be wanted, and one that is
// skipped for being locked does not count.
func (o *output) cut(node plan.Node, order []plan.SortKey, locks []plan.Lock) plan.Node {
	limited := o.count != nil || o.offset != nil
	if order != nil && (!limited || locks != nil) {
		node = &plan.Sort{Input: node, Order: order}
		if !o.withTies {
			order = nil
		}
	}
	for _, lock := range locks {
		lock.Input = node
		node = &lock
	}
	if limited {
		node = &plan.Limit{Input: node, Order: order, Count: o.count, Offset: o.offset, WithTies: o.withTies}
	}
	return node
}

func (p *projection) sortKeys(keys []sortKey) (order []plan.SortKey) {
	for _, key := range keys {
		id := p.key(key.expr)
		order = append(order, plan.SortKey{Column: id, Descending: key.descending, NullsFirst: key.nullsFirst})
	}
	return order
}

func (p *projection) keys(list []*expr.Expr) (ids []expr.ColumnID) {
	for _, e := range list {
		ids = append(ids, p.key(e))
	}
	return withoutRepeats(ids)
}

func withoutRepeats[T comparable](list []T) []T {
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
