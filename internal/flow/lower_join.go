package flow

import (
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// pair is the sides of an inner join that has yet to be given its condition.
type pair struct {
	sides    [2]*relation // with no tests of their own
	tight    bool         // no test is to be lifted above it
	onDomain bool         // the left side is a subquery's domain
}

func (l *lowering) join(n *plan.Join) *relation {
	if n.Kind != plan.InnerJoin && n.On.HasSubquery() {
		return l.lower(l.withoutSubqueryInOn(n))
	}
	left := l.lower(n.Left)
	if x, ok := n.Right.(*plan.Expand); ok && n.Kind == plan.InnerJoin {
		return l.filter(l.expand(left, x), n.On)
	}
	var right applied
	if n.Lateral() {
		right = l.apply(left, n.Right, nil, func(*relation) {})
	} else {
		right.relation = l.lower(n.Right)
	}
	outer := l.scope != nil && n.On.Columns().Meets(expr.SetOf(l.scope.columns...))
	if n.Kind != plan.InnerJoin && (outer || right.domain != nil) {
		l.enter(left)
	}
	if n.Kind == plan.FullJoin && left.domain != nil {
		l.enter(right.relation)
	}
	if left.domain != nil && right.domain != nil {
		right.on = append(right.on, expr.Test(expr.OpEqual, left.domain, right.domain))
	}
	if n.Kind == plan.InnerJoin {
		l.pairUp(left, right.relation, right.tight)
		left.tests = append(left.tests, right.on...)
		return l.filter(left, n.On)
	}
	both := &relation{domain: left.domain}
	both.adopt(left.columns)
	both.adopt(right.columns)
	l.outerJoin(n.Kind, left, right.relation, append(right.on, expr.Conjuncts(l.resolve(both, n.On))...))
	return left
}

// withoutSubqueryInOn moves a join's condition into its right side, which makes it lateral. A full join
// cannot be, so it is a left join and then the right rows that have no match.
func (l *lowering) withoutSubqueryInOn(n *plan.Join) plan.Node {
	if n.Kind != plan.FullJoin {
		return &plan.Join{Kind: n.Kind, Left: n.Left, Right: &plan.Filter{Input: n.Right, Test: n.On}}
	}
	unmatched := &plan.Compute{Input: &plan.Join{Kind: plan.AntiJoin, Left: n.Right, Right: n.Left, On: n.On}}
	for id := range plan.Produces(n.Left).All() {
		unmatched.Columns = append(unmatched.Columns, plan.Computed{Column: id, Expr: null(l.columns[id].Type)})
	}
	columns := slices.Collect(plan.Produces(n).All())
	return &plan.SetOp{Kind: plan.UnionAll, Columns: columns, Arms: []plan.Arm{
		{Input: &plan.Join{Kind: plan.LeftJoin, Left: n.Left, Right: n.Right, On: n.On}, Columns: columns},
		{Input: unmatched, Columns: columns},
	}}
}

func (r *relation) adopt(columns map[expr.ColumnID]*expr.Expr) {
	if r.columns == nil {
		r.columns = maps.Clone(columns)
	} else {
		maps.Copy(r.columns, columns)
	}
}

// pairUp makes left the product of itself and right.
func (l *lowering) pairUp(left, right *relation, tight bool) {
	p := &pair{tight: tight}
	for side, r := range [...]*relation{left, right} {
		l.seal(r)
		p.sides[side] = &relation{spec: r.spec, unique: r.unique, multiplied: r.multiplied}
	}
	left.spec, left.pair, left.tests = nil, p, append(left.tests, right.tests...)
	left.key, left.single = bothKeys(left.key, right.key), left.single && right.single
	if left.adopt(right.columns); left.domain == nil {
		left.domain = right.domain
	}
}

// seal gives r a spec, if it is still a pair.
func (l *lowering) seal(r *relation) {
	if r.pair != nil {
		l.sealAs(r, plan.InnerJoin)
	}
}

func (l *lowering) sealAs(r *relation, kind plan.JoinKind) {
	c := &connection{kind: kind, sides: r.pair.sides, tight: r.pair.tight}
	for _, test := range r.tests {
		if side := c.sideOf(test); side >= 0 {
			c.sides[side].tests = append(c.sides[side].tests, test)
		} else {
			c.add(test)
		}
	}
	r.pair = nil
	l.connect(c, r, nil)
}

// outerJoin makes left a join of any kind but inner. The condition is resolved.
func (l *lowering) outerJoin(kind plan.JoinKind, left, right *relation, on []*expr.Expr) {
	l.seal(left)
	l.seal(right)
	c := &connection{kind: kind, sides: [2]*relation{left, right}}
	for _, test := range on {
		if kind != plan.FullJoin && c.sideOf(test) == 1 {
			right.tests = append(right.tests, test)
		} else {
			c.add(test)
		}
	}
	if left.single = false; kind == plan.SemiJoin || kind == plan.AntiJoin {
		l.connect(c, left, nil)
		return
	}
	present := l.computing([]*expr.Expr{not(isNull(wholeRow(0))), not(isNull(wholeRow(1)))})
	padded := [2]*expr.Expr{l.ref(present[0].Column), l.ref(present[1].Column)}
	if right.pad(padded[1]); kind == plan.FullJoin {
		left.pad(padded[0])
		left.key, left.order = bothKeys(left.key, padded[:]), nil
		if left.domain != nil {
			left.domain = choose(padded[0], left.domain, right.domain)
		}
	}
	left.key = bothKeys(left.key, right.key)
	left.adopt(right.columns)
	l.connect(c, left, present)
}

// pad makes r's columns and key NULL in the rows of a join where r is not present.
func (r *relation) pad(present *expr.Expr) {
	orNull := func(e *expr.Expr) *expr.Expr {
		if e.PropagatesNull(r.spec.has) {
			return e
		}
		return choose(present, e, null(e.Type))
	}
	for id, e := range r.columns {
		r.columns[id] = orNull(e)
	}
	r.key = slices.Clone(r.key)
	visitAll(r.key, func(e **expr.Expr) { *e = orNull(*e) })
}
