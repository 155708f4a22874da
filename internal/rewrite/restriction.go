package rewrite

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// restriction says that an expression over a table's row must be equal to, in, at least or at most a
// value that is known before the table is read. The constant NULL as an equal value stands for IS NULL.
type restriction struct {
	subject *expr.Expr
	op      expr.Op
	value   *expr.Expr
}

// inSpans is the op of a restriction whose value is the spans of an expr.Confinement.
const inSpans = expr.OpCall

type restrictions []restriction

// restrictionsOf returns what follows from some terms about the rows of a scan.
func restrictionsOf(n *plan.Scan, terms []*expr.Expr) (found restrictions) {
	readsRow := func(e *expr.Expr) bool {
		return e.Op == expr.OpColumn && slices.Contains(n.Columns, e.Column) ||
			e.Query != nil && e.Columns().Meets(plan.Defines(n))
	}
	add := func(subject *expr.Expr, op expr.Op, v *expr.Expr) {
		if !v.Contains(readsRow) && steady(v) {
			found = append(found, restriction{subject, op, v})
		}
	}
	for _, term := range terms {
		for _, c := range expr.Confinements(term) {
			add(c.Subject, inSpans, c.Spans)
		}
		switch {
		case term.Op.IsComparison() && term.Op != expr.OpNotEqual:
			add(term.Args[0], inclusive(term.Op), term.Args[1])
			add(term.Args[1], inclusive(term.Op.Mirror()), term.Args[0])
		case term.Op == expr.OpIn:
			add(term.Args[0], expr.OpIn, term.Args[1])
		case term.Op == expr.OpIsNull:
			add(term.Args[0], expr.OpEqual, expr.Const(value.Null, term.Args[0].Type))
		case term.Op == expr.OpColumn:
			add(term, expr.OpEqual, expr.Const(value.Boolean(true), term.Type))
		case isPrefixLike(term):
			add(term.Args[0], expr.OpGreaterOrEqual, likeBound(likeStart, term.Args[1]))
			add(term.Args[0], expr.OpLessOrEqual, likeBound(likeEnd, term.Args[1]))
		}
	}
	return found
}

func inclusive(op expr.Op) expr.Op {
	switch op {
	case expr.OpLess:
		return expr.OpLessOrEqual
	case expr.OpGreater:
		return expr.OpGreaterOrEqual
	}
	return op
}

// find returns the value of the first restriction of the given kind on a subject, or nil.
func (list restrictions) find(subject *expr.Expr, op expr.Op) *expr.Expr {
	for _, r := range list {
		if r.op == op && expr.Same(r.subject, subject) {
			return r.value
		}
	}
	return nil
}

func isPrefixLike(term *expr.Expr) bool {
	if term.Op != expr.OpCall || term.Func.Name != "~~" ||
		term.Args[0].Type.Is(value.Char) || term.Args[0].Type.Is(value.Bytea) {
		return false
	}
	pattern := term.Args[1]
	return pattern.Op != expr.OpConst || likePrefix(pattern.Value.Str()) != ""
}

// likePrefix returns text that all matches of a pattern begin with.
func likePrefix(pattern string) string {
	if end := strings.IndexAny(pattern, `%_\`); end >= 0 {
		return pattern[:end]
	}
	return pattern
}

// The bounds of a pattern's matches. No text has the byte 0xff.
var likeStart, likeEnd = prefixFunc("like_start", ""), prefixFunc("like_end", "\xff")

func prefixFunc(name, suffix string) *expr.Func {
	return &expr.Func{Name: name, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
		return func(env *expr.Env) (value.Value, error) {
			pattern, err := args[0](env)
			if err != nil || pattern.IsNull() {
				return value.Null, err
			}
			return value.String(likePrefix(pattern.Str()) + suffix), nil
		}
	}}
}

func likeBound(f *expr.Func, pattern *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Type: pattern.Type, Func: f, Args: []*expr.Expr{pattern}}
}

// implies reports whether every row that passes some terms is sure to pass a test.
func implies(terms []*expr.Expr, test *expr.Expr) bool {
	return slices.ContainsFunc(terms, func(term *expr.Expr) bool {
		return expr.Same(term, test) || narrows(term, test) || test.Op == expr.OpNot && test.Args[0].Op == expr.OpIsNull &&
			test.Args[0].Args[0].Op == expr.OpColumn && term.RejectsNull(test.Columns())
	})
}

// narrows reports whether one comparison with a constant implies another, as x > 5 does x > 0.
func narrows(term, test *expr.Expr) bool {
	againstConstant := func(e *expr.Expr) bool { return e.Op.IsComparison() && e.Args[1].Op == expr.OpConst }
	if !againstConstant(term) || !againstConstant(test) || !expr.Same(term.Args[0], test.Args[0]) {
		return false
	}
	sameWay := term.Op == expr.OpEqual || term.Op != expr.OpNotEqual && inclusive(term.Op) == inclusive(test.Op)
	return sameWay && expr.Fold(expr.Test(test.Op, term.Args[1], test.Args[1]), nil).Value.Bool()
}
