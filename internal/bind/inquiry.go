package bind

import (
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// inquire returns a call of a function that asks about the catalog.
func (s *scope) inquire(name string, args ...*expr.Expr) (*expr.Expr, error) {
	if s.Catalog == nil {
		return function.Call(name, args)
	}
	if role := s.source.actor.OrAdministrator().Role; s.inquirer == nil || s.inquirer.Role != role {
		s.inquirer = &pgcatalog.Inquirer{Catalog: s.Catalog, Path: s.Path, Role: role}
	}
	return s.inquirer.Call(name, args)
}

// needsLookup reports whether a cast is between an object's name and its number. The function that has the name of
// the type does those.
func needsLookup(from, to value.Type) bool {
	number := from.Is(value.OID) || from.Is(value.Int4) || from.Is(value.Int8)
	return to.IsReference() && !to.Array && !from.Is(to.Base) ||
		to.Is(value.RegProc) && number || to.Is(value.OID) && from.Is(value.RegProc)
}

// lookUp binds such a cast. A constant is looked up now, so that a wrong one fails whatever the rows are.
func (s *scope) lookUp(operand *expr.Expr, to value.Type, position int) *expr.Expr {
	if to.Is(value.RegClass) && operand.Op == expr.OpConst && operand.Type.Is(value.Unknown) {
		operand = s.classNumber(operand)
	}
	call, err := s.inquire(to.InternalName(), operand)
	check(err, position)
	if call.Args[0].Op == expr.OpConst {
		_, err = expr.Compile(call, nil)(&expr.Env{})
		check(err, position)
	}
	return call
}

// classNumber replaces the name of a relation by its number, so that a stored definition follows it and depends on it.
func (s *scope) classNumber(text *expr.Expr) *expr.Expr {
	if name, err := sql.ParseName(text.Value.Str()); err == nil {
		if r, _ := s.lookupRelation(name); r != nil {
			s.source.record(name.Schema, name.Name, r)
			return expr.Const(value.String(strconv.Itoa(int(r.ID))), value.Type{})
		}
	}
	return text
}

// traceFields notes which of the result's columns are those of relations. A subscription's rows are not, being changes.
func (b *binder) traceFields() {
	for i, id := range b.plan.Output {
		from := b.origins[id].entry
		if b.Kept || from == nil {
			continue
		}
		place := slices.IndexFunc(from.columns, func(c column) bool {
			return c.expr != nil && c.expr.Op == expr.OpColumn && c.expr.Column == id
		})
		if place >= 0 && from.relation != nil {
			if number := pgcatalog.AttributeNumber(from.relation, place); number > 0 {
				b.plan.Fields[i].Relation, b.plan.Fields[i].Attribute = uint32(from.relation.ID), int16(number)
			}
		}
	}
}
