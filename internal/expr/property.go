package expr

import "slices"

// Columns returns the columns that e, which may be nil, reads and does not itself set.
func (e *Expr) Columns() ColumnSet {
	var read, bound []ColumnID
	Walk(e, func(node *Expr) bool {
		switch {
		case node.Op == OpColumn:
			read = append(read, node.Column)
		case node.Op == OpLet || node.Op == OpAnyElement:
			bound = append(bound, node.Column)
		case node.Query != nil:
			if node.Op == OpScalar || node.Op == OpArrayQuery {
				read = append(read, node.Column) // which may be an outer one
			}
			read = slices.AppendSeq(read, node.Query.Outer().All())
			bound = slices.AppendSeq(bound, node.Query.Produces().All())
		}
		return true
	})
	if bound == nil {
		return SetOf(read...)
	}
	return SetOf(read...).Without(SetOf(bound...)) // a column has one definition, so scopes need no tracking
}

// Volatility returns that of the most volatile function that e calls outside subqueries.
func (e *Expr) Volatility() Volatility {
	most := Immutable
	Walk(e, func(node *Expr) bool {
		if node.Op == OpCall {
			most = max(most, node.Func.Volatility)
		}
		return true
	})
	return most
}

// HasSubquery reports whether there is a subquery in e.
func (e *Expr) HasSubquery() bool {
	return e.Contains(func(node *Expr) bool { return node.Query != nil })
}

// CanFail reports whether evaluating e might give an error, so that it may not be tried on extra rows.
func (e *Expr) CanFail() bool {
	return e.Contains(func(node *Expr) bool { return node.Query != nil || node.Op == OpCall && !node.Func.Safe })
}

// RejectsNull reports whether the test e is sure not to be TRUE when all the given columns are NULL.
func (e *Expr) RejectsNull(columns ColumnSet) bool {
	rejects := func(arg *Expr) bool { return arg.RejectsNull(columns) }
	switch e.Op {
	case OpAnd:
		return slices.ContainsFunc(e.Args, rejects)
	case OpOr:
		return all(e.Args, rejects)
	case OpIn:
		return e.Args[0].PropagatesNull(columns) || e.Args[1].PropagatesNull(columns)
	case OpAnyRow:
		return rejects(e.Args[0])
	case OpLet, OpAnyElement:
		if e.Args[0].PropagatesNull(columns) {
			columns = columns.With(e.Column)
		}
		return rejects(e.Args[1])
	case OpNot:
		if test := e.Args[0]; test.Op == OpIsNull {
			return test.Args[0].PropagatesNull(columns)
		}
	}
	return e.PropagatesNull(columns)
}

// PropagatesNull reports whether e is sure to be NULL when all the given columns are.
func (e *Expr) PropagatesNull(columns ColumnSet) bool {
	propagates := func(arg *Expr) bool { return arg.PropagatesNull(columns) }
	switch {
	case e.Op == OpConst:
		return e.Value.IsNull()
	case e.Op == OpColumn:
		return columns.Has(e.Column)
	case e.strict():
		return slices.ContainsFunc(e.Args, propagates)
	case e.Op == OpAnd || e.Op == OpOr || e.Op == OpCoalesce:
		return len(e.Args) > 0 && all(e.Args, propagates)
	}
	return false
}

// strict reports whether e is NULL if any of its arguments is.
func (e *Expr) strict() bool {
	return e.Op.IsComparison() || e.Op == OpNot || e.Op == OpCall && e.Func.Strict && e.Func.Expand == nil
}

func all(list []*Expr, test func(*Expr) bool) bool {
	return !slices.ContainsFunc(list, func(e *Expr) bool { return !test(e) })
}
