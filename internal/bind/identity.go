package bind

import (
	"fmt"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// identity is a number that expressions share if they are written alike once names are resolved. It is how
// a grouped or sorted expression is recognised in the select list, in time linear in the size of both.
// Widening an expression keeps its identity.
type identity int

// identities gives them out. A column's is its ID, and all others are negative.
type identities struct {
	ofShape map[shape]identity
	ofNode  map[*expr.Expr]identity

	// Two bindings of one text differ in the columns that they make, so these are known by what they stand for.
	locals     map[expr.ColumnID]*expr.Expr // the operand of a Let or an AnyElement
	subqueries map[expr.Subquery]string     // the text
}

// shape is a node without its arguments, or else a step that adds an argument to what came before.
type shape struct {
	op          expr.Op
	name        string
	value       value.Value
	t           value.Type
	before, arg identity
}

func (ids *identities) identify(e *expr.Expr) identity {
	if e.Op == expr.OpColumn && ids.locals[e.Column] == nil {
		return identity(e.Column)
	}
	id, ok := ids.ofNode[e]
	if !ok {
		id = ids.extend(ids.intern(ids.shapeOf(e)), e.Args...)
		ids.ofNode = put(ids.ofNode, e, id)
	}
	return id
}

func (ids *identities) shapeOf(e *expr.Expr) shape {
	s := shape{op: e.Op, value: e.Value}
	switch {
	case e.Op == expr.OpColumn:
		s.arg = ids.identify(ids.locals[e.Column])
	case e.Op == expr.OpConst:
		s.t = withoutFields(e.Type)
	case e.Op == expr.OpParam:
		s.arg = identity(e.Param)
	case e.Op == expr.OpCall:
		s.name = e.Func.Name
	case e.Query != nil:
		s.name = ids.subqueries[e.Query]
	}
	return s
}

// extend returns the identity of something followed by some expressions, any of which may be nil.
func (ids *identities) extend(id identity, list ...*expr.Expr) identity {
	for _, e := range list {
		step := shape{before: id}
		if e != nil {
			step.arg, step.t = ids.identify(e), withoutFields(e.Type)
		}
		id = ids.intern(step)
	}
	return id
}

// label returns the identity of something followed by plain data, such as names and flags.
func (ids *identities) label(id identity, data ...any) identity {
	return ids.intern(shape{before: id, name: fmt.Sprintln(data...)})
}

func (ids *identities) intern(s shape) identity {
	id, ok := ids.ofShape[s]
	if !ok {
		id = identity(-1 - len(ids.ofShape))
		ids.ofShape = put(ids.ofShape, s, id)
	}
	return id
}

func withoutFields(t value.Type) value.Type {
	t.Fields = nil
	return t
}
