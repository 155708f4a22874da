package bind

import (
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/recognize"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxLookback bounds the rows that prev has every partition keep.
const maxLookback = 1000

// navigation is a call that says which rows the columns within it are of.
type navigation struct {
	name     string
	move     recognize.Move
	offset   int
	variable int // of those columns, once there has been one
	used     bool
}

// navigate binds the expressions that mean something else in MATCH_RECOGNIZE, and returns nil for the rest.
func (r *recognizer) navigate(e sql.Expr) *expr.Expr {
	switch e := e.(type) {
	case *sql.ColumnRef:
		return r.rowColumn(e)
	case *sql.Field:
		return r.indexedColumn(e)
	case *sql.Star:
		panic(raise(sqlerr.Unsupported("a whole row in %s", r.clause.name).WithHint("Name its columns."), e.Pos))
	case *sql.Call:
		switch {
		case e.Over != nil:
		case e.Schema != "":
			if slices.ContainsFunc(r.routines(e), isFold) {
				return r.matchAggregate(e)
			}
		case e.Name == "first", e.Name == "last", e.Name == "prev":
			return r.movedCall(e)
		case e.Name == "next", e.Name == "classifier", e.Name == "match_number":
			panic(raise(sqlerr.Unsupported("%s() in MATCH_RECOGNIZE", e.Name), e.Pos))
		case function.IsAggregate(e.Name), slices.ContainsFunc(r.routines(e), isFold):
			return r.matchAggregate(e)
		}
	}
	return nil
}

func (r *recognizer) isVariable(name string) bool {
	return slices.Contains(r.bound.Program.Variables, name)
}

func (r *recognizer) rowColumn(ref *sql.ColumnRef) *expr.Expr {
	variable := recognize.AnyVariable
	switch {
	case ref.Table == "" && findColumn(r.input.entries, ref.Name, ref.Pos) == nil && r.isVariable(ref.Name):
		return r.navigate(&sql.Star{Node: ref.Node})
	case ref.Table == "" || ref.Schema != "":
	case r.isVariable(ref.Table) || !slices.ContainsFunc(r.input.entries, func(e *entry) bool { return e.name == ref.Table }):
		variable, ref = r.variable(ref.Table, ref.Pos), &sql.ColumnRef{Node: ref.Node, Name: ref.Name}
	}
	of := r.input.exprIn(r.clause, ref)
	if of.Columns().Empty() {
		return of
	}
	if n := r.within; n != nil {
		if n.used && n.variable != variable {
			fail(ref.Pos, sqlerr.SyntaxError, "the columns within %s must all be of one pattern variable", n.name)
		}
		n.variable, n.used = variable, true
	}
	return r.term(r.place(variable), of)
}

// place returns which of a variable's rows a column is of, where it stands.
func (r *recognizer) place(variable int) recognize.Place {
	place := recognize.Place{Variable: variable}
	if r.within != nil {
		place.Move, place.Offset = r.within.move, r.within.offset
	}
	current := place.Move == recognize.Last && (variable == r.defining || variable == recognize.AnyVariable)
	if r.defining != recognize.AnyVariable && (current || place.Move == recognize.Previous) {
		place.Variable, place.Move = recognize.AnyVariable, recognize.Previous
	}
	return place
}

// inside binds something under a navigation.
func (r *recognizer) inside(n *navigation, position int, bind func()) {
	if r.within != nil {
		panic(raise(sqlerr.Unsupported("%s within %s", n.name, r.within.name), position))
	}
	n.variable, r.within = recognize.AnyVariable, n
	bind()
	r.within = nil
}

// indexedColumn binds variable[n].column, or returns nil if a field is not that.
func (r *recognizer) indexedColumn(field *sql.Field) (bound *expr.Expr) {
	element, ok := field.Operand.(*sql.Subscript)
	if !ok || len(element.Indexes) != 1 || element.Indexes[0].Slice || field.Name == "" {
		return nil
	}
	variable, ok := element.Operand.(*sql.ColumnRef)
	if !ok || variable.Table != "" || !r.isVariable(variable.Name) {
		return nil
	}
	n := &navigation{name: "an index", move: recognize.Indexed, offset: rowOffset(element.Indexes[0].Lower)}
	r.inside(n, field.Pos, func() {
		bound = r.rowColumn(&sql.ColumnRef{Node: field.Node, Table: variable.Name, Name: field.Name})
	})
	return bound
}

func rowOffset(e sql.Expr) int {
	if literal, ok := e.(*sql.Literal); ok && literal.Kind == sql.IntegerLiteral {
		if n, err := strconv.ParseUint(literal.Text, 10, 31); err == nil {
			return int(n)
		}
	}
	err := sqlerr.New(sqlerr.InvalidParameterValue, "a row's offset must be written as a whole number, 0 or more")
	panic(raise(err, e.Position()))
}

// movedCall binds first, last or prev.
func (r *recognizer) movedCall(call *sql.Call) (bound *expr.Expr) {
	if len(call.Args) < 1 || len(call.Args) > 2 || call.Distinct || call.Variadic || call.ArgNames != nil ||
		call.OrderBy != nil || call.Filter != nil {
		fail(call.Pos, sqlerr.SyntaxError, "%s takes an expression, and perhaps a number of rows", call.Name)
	}
	n, defining := &navigation{name: call.Name}, r.defining != recognize.AnyVariable
	switch call.Name {
	case "first":
		n.move = recognize.First
	case "prev":
		n.move, n.offset = recognize.Previous, 1
	}
	if len(call.Args) == 2 {
		n.offset = rowOffset(call.Args[1])
	}
	r.inside(n, call.Pos, func() { bound = r.expr(call.Args[0]) })
	refuse := func(feature, hint string) {
		panic(raise(sqlerr.Unsupported("%s", feature).WithHint("%s", hint), call.Pos))
	}
	switch {
	case !n.used:
		fail(call.Pos, sqlerr.SyntaxError, "the argument of %s must have a column in it", call.Name)
	case n.move != recognize.Previous:
	case !defining:
		refuse("prev in MEASURES", "Use last(A.column, 1), or add a variable for the row before.")
	case n.variable != r.defining && n.variable != recognize.AnyVariable:
		refuse("prev of another variable", "It counts back from the row being tested: name the variable being defined.")
	case n.offset > maxLookback:
		fail(call.Pos, sqlerr.ProgramLimitExceeded, "prev can look back at most %d rows", maxLookback)
	}
	if defining && n.move == recognize.Last && n.offset > 0 {
		refuse("last with an offset in DEFINE", "Use prev.")
	} else if defining && n.move == recognize.First && n.variable == recognize.AnyVariable {
		refuse("first without a pattern variable in DEFINE", "Name one, as in first(A.column).")
	}
	return bound
}

func (r *recognizer) matchAggregate(call *sql.Call) *expr.Expr {
	if r.defining != recognize.AnyVariable {
		panic(raise(sqlerr.Unsupported("an aggregate in DEFINE").
			WithHint("Count rows with a quantifier, as in B{3,}, or test a measure in WHERE."), call.Pos))
	} else if call.OrderBy != nil {
		panic(raise(sqlerr.Unsupported("ORDER BY or WITHIN GROUP in MEASURES"), call.Pos))
	}
	n := &navigation{name: call.Name, move: recognize.Each}
	var bound recognize.Aggregate
	r.inside(n, call.Pos, func() {
		if star, ok := countedStar(call); ok {
			n.variable, n.used = r.variable(star.Table, star.Pos), true
			call = &sql.Call{Node: call.Node, Name: call.Name, Star: true, Filter: call.Filter}
		}
		parts := r.aggregateParts(call, r.exprs(call.Args))
		replaceAll(parts.Args, func(arg *expr.Expr) *expr.Expr { return r.sealed(arg, call) })
		bound = recognize.Aggregate{Func: parts.Func, Args: parts.Args, Filter: r.sealed(parts.Filter, call)}
	})
	bound.Variable, bound.Distinct, bound.Column = n.variable, call.Distinct, r.newColumn(call.Name, bound.Func.Type)
	r.bound.Aggregates = append(r.bound.Aggregates, bound)
	return r.plan.Ref(bound.Column)
}

// countedStar returns the argument of count(variable.*).
func countedStar(call *sql.Call) (*sql.Star, bool) {
	if call.Name != "count" || len(call.Args) != 1 || call.Distinct {
		return nil, false
	}
	star, ok := call.Args[0].(*sql.Star)
	return star, ok
}
