package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/sql"
)

// withSequenceFound returns a call's arguments. If the first names a sequence by a constant, that is looked up
// now, as a table's name is, so that a stored call follows its sequence and keeps it from being dropped.
func (s *scope) withSequenceFound(call *sql.Call) []sql.Expr {
	if len(call.Args) == 0 || call.Name != "nextval" && call.Name != "currval" && call.Name != "setval" {
		return call.Args
	}
	arg := call.Args[0]
	if cast, ok := arg.(*sql.Cast); ok && cast.Type.Name == "regclass" && !cast.Type.Array {
		if _, constant := cast.Operand.(*sql.Literal); constant {
			arg = cast.Operand
		} else {
			arg = &sql.Cast{Node: cast.Node, Operand: cast, Type: sql.TypeName{QualifiedName: sql.QualifiedName{Name: "text"}}}
		}
	}
	if literal, ok := arg.(*sql.Literal); ok && literal.Kind == sql.StringLiteral && s.Catalog != nil {
		if name, err := sql.ParseName(literal.Text); err == nil { // otherwise it is for the call to judge
			name.Pos = literal.Pos
			sequence, _ := s.findRelation(name)
			s.source.record(name.Schema, name.Name, sequence)
			arg = &sql.Literal{Node: literal.Node, Kind: sql.StringLiteral, Text: sequence.Quoted()}
		}
	}
	return slices.Concat([]sql.Expr{arg}, call.Args[1:])
}
