package bind

import "github.com/heddledb/heddle/internal/sql"

// columnName returns what PostgreSQL calls a bound expression that has no alias.
func (b *binder) columnName(e sql.Expr) string {
	name, _ := b.nameOf(e)
	return name
}

// nameOf also says whether the name is firm. One that is not gives way to that of a cast's type.
func (b *binder) nameOf(e sql.Expr) (name string, firm bool) {
	switch e := e.(type) {
	case *sql.ColumnRef:
		return e.Name, true
	case *sql.Star:
		return e.Table, true
	case *sql.Field:
		return e.Name, true
	case *sql.Call:
		return e.Name, true
	case *sql.Array:
		return "array", true
	case *sql.Row:
		return "row", true
	case *sql.Subscript:
		return b.nameOf(e.Operand)
	case *sql.Collate:
		return b.nameOf(e.Operand)
	case *sql.Cast:
		return b.nameOr(e.Operand, e.Type.Name)
	case *sql.Case:
		return b.nameOr(e.Else, "case")
	case *sql.Subquery:
		names := [...]string{
			sql.ScalarSubquery: b.subqueryNames[e], sql.ExistsSubquery: "exists", sql.ArraySubquery: "array",
		}
		return names[e.Kind], true
	}
	return "?column?", false
}

func (b *binder) nameOr(e sql.Expr, fallback string) (name string, firm bool) {
	if name, firm = b.nameOf(e); firm {
		return name, true
	}
	return fallback, false
}
