package plan

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
)

// Inputs returns the nodes that n draws rows from, in order. Subqueries are not among them.
func Inputs(n Node) []Node {
	var inputs []Node
	visitor{input: func(input *Node) { inputs = append(inputs, *input) }}.visit(n)
	return inputs
}

// WithInputs returns n with other inputs.
func WithInputs(n Node, inputs ...Node) Node {
	return MapInputs(n, func(Node) (next Node) {
		next, inputs = inputs[0], inputs[1:]
		return next
	})
}

// MapInputs returns n with each input replaced by f of it. It returns n itself if none changes.
func MapInputs(n Node, f func(Node) Node) Node {
	var m mapping[Node]
	if (visitor{input: func(p *Node) { m.record(*p, f(*p)) }}).visit(n); m.changes == nil {
		return n
	}
	n, m.seen = clone(n), 0
	visitor{input: m.replay}.visit(n)
	return n
}

// Exprs passes f each of n's own expressions that is not nil. A scan's Indexes are not among them.
func Exprs(n Node, f func(*expr.Expr)) {
	visitor{expr: func(e **expr.Expr) { f(*e) }}.visit(n)
}

// MapExprs returns n with each of its Exprs replaced by f of it. It returns n itself if none changes.
func MapExprs(n Node, f func(*expr.Expr) *expr.Expr) Node {
	var m mapping[*expr.Expr]
	if (visitor{expr: func(p **expr.Expr) { m.record(*p, f(*p)) }}).visit(n); m.changes == nil {
		return n
	}
	n, m.seen = clone(n), 0
	visitor{expr: m.replay}.visit(n)
	return n
}

// MapColumns returns n with each column that it reads by ID, such as a sort key, replaced by f of it.
// It leaves expressions alone, and returns n itself if no column changes.
func MapColumns(n Node, f func(expr.ColumnID) expr.ColumnID) Node {
	var m mapping[expr.ColumnID]
	if (visitor{read: func(p *expr.ColumnID) { m.record(*p, f(*p)) }}).visit(n); m.changes == nil {
		return n
	}
	n, m.seen = clone(n), 0
	visitor{read: m.replay}.visit(n)
	return n
}

// Walk passes f each node of a plan, those of subqueries too, parents first.
func Walk(n Node, f func(Node)) {
	f(n)
	if _, ok := n.(*Scan); ok {
		return // its subqueries are those of the filter above it, and walking them twice would be exponential
	}
	visitor{
		input: func(input *Node) { Walk(*input, f) },
		expr:  func(e **expr.Expr) { Subqueries(*e, func(q *Subquery) { Walk(q.Root, f) }) },
	}.visit(n)
}

// mapping notes which parts of a node change, so that the node is copied only if one does.
type mapping[T comparable] struct {
	seen    int
	changes []change[T]
}

type change[T any] struct {
	at int
	to T
}

func (m *mapping[T]) record(from, to T) {
	if from != to {
		m.changes = append(m.changes, change[T]{m.seen, to})
	}
	m.seen++
}

func (m *mapping[T]) replay(part *T) {
	if len(m.changes) > 0 && m.changes[0].at == m.seen {
		*part, m.changes = m.changes[0].to, m.changes[1:]
	}
	m.seen++
}

// clone copies a node, deeply enough that a visitor may change the copy's inputs, expressions and reads.
func clone(n Node) Node {
	switch n := n.(type) {
	case *Scan:
		c := *n
		if c.Access = copyOf(n.Access); c.Access != nil {
			c.Access.Equal = slices.Clone(c.Access.Equal)
		}
		return &c
	case *Values:
		return &Values{n.Columns, cloneEach(n.Rows, slices.Clone), n.GroupingSets}
	case *Expand:
		return &Expand{slices.Clone(n.Calls), n.Columns, n.Ordinality}
	case *Filter:
		return copyOf(n)
	case *Barrier:
		return copyOf(n)
	case *Demand:
		return &Demand{n.Input, n.Table, slices.Clone(n.Key)}
	case *Compute:
		return &Compute{n.Input, slices.Clone(n.Columns)}
	case *Join:
		return copyOf(n)
	case *Aggregate:
		return &Aggregate{n.Input, slices.Clone(n.GroupBy), cloneEach(n.Calls, AggregateCall.clone), n.Scalar}
	case *Window:
		return &Window{n.Input, slices.Clone(n.Partition), slices.Clone(n.Order), cloneEach(n.Calls, WindowCall.clone)}
	case *Sort:
		return &Sort{n.Input, slices.Clone(n.Order)}
	case *Limit:
		c := *n
		c.Partition, c.Order = slices.Clone(n.Partition), slices.Clone(n.Order)
		return &c
	case *SetOp:
		return &SetOp{n.Kind, cloneEach(n.Arms, Arm.clone), n.Columns}
	case *With:
		return &With{n.ID, n.Shared.clone(), n.Body}
	case *Recursive:
		return &Recursive{n.ID, n.Start.clone(), n.Step.clone(), n.Columns, n.Distinct}
	case *Temporal:
		return &Temporal{cloneEach(n.Inputs, Arm.clone), n.Columns, n.Machine, n.Place}
	case *Instant:
		return copyOf(n)
	case *Occur:
		return copyOf(n)
	case *Gather:
		return copyOf(n)
	case *Insert:
		c := *n
		c.Row = n.Row.clone()
		if c.OnConflict = copyOf(n.OnConflict); c.OnConflict != nil && c.OnConflict.Update != nil {
			c.OnConflict.Update = new(c.OnConflict.Update.clone())
		}
		return &c
	case *Update:
		return &Update{n.Input, n.Target, n.Row.clone()}
	case *Delete:
		return copyOf(n)
	case *Lock:
		return copyOf(n)
	}
	return n // it has no such parts
}

func (c AggregateCall) clone() AggregateCall {
	c.Args, c.Order = slices.Clone(c.Args), slices.Clone(c.Order)
	return c
}

func (c WindowCall) clone() WindowCall {
	c.Args = slices.Clone(c.Args)
	return c
}

func (a Arm) clone() Arm { return Arm{a.Input, slices.Clone(a.Columns)} }

func (r NewRow) clone() NewRow {
	return NewRow{r.Columns, slices.Clone(r.Values), slices.Clone(r.Generated), r.Guard, slices.Clone(r.Checks), r.Hooks}
}

func copyOf[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func cloneEach[T any](items []T, clone func(T) T) []T {
	items = slices.Clone(items)
	for i, item := range items {
		items[i] = clone(item)
	}
	return items
}
