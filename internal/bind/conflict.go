package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// onConflict binds ON CONFLICT for an insert whose new row is in the given columns.
func (in *insertion) onConflict(statement *sql.Insert, row []expr.ColumnID) *plan.OnConflict {
	c := statement.OnConflict
	if in.table.Kind == catalog.Stream {
		panic(raise(onlyInserts("use ON CONFLICT with", in.table), c.Pos))
	}
	bound := &plan.OnConflict{Arbiters: in.arbiters(c, row)}
	if cache := in.table.Cache; cache != nil { // the row that is in the way may have to be fetched
		in.plan.Reads = addOnce(addOnce(in.plan.Reads, in.table.ID), cache.Roster)
	}
	if c.Set == nil {
		return bound
	}
	bound.Existing = in.rowColumns(in.table)
	existing := in.writtenEntry(in.table, statement.Table, bound.Existing)
	excluded := sql.TableRef{QualifiedName: statement.Table.QualifiedName, Alias: sql.Alias{Name: "excluded"}}
	in.entries = []*entry{existing, in.writtenEntry(in.table, excluded, row)}
	values, changed := in.assignments(existing, c.Set, nil)
	update := in.newRow(in.table, row, values, changed)
	bound.Update, bound.Where = &update, in.condition(whereClause, "WHERE", c.Where)
	return bound
}

// namesKey reports whether an ON CONFLICT, which may be nil, says which key it means, and so reads that.
func namesKey(c *sql.OnConflict) bool { return c != nil && (c.Keys != nil || c.Constraint.Text != "") }

// arbiters returns the unique indexes that ON CONFLICT means.
func (in *insertion) arbiters(c *sql.OnConflict, row []expr.ColumnID) (arbiters []int) {
	if name := c.Constraint; name.Text != "" {
		return []int{in.constraint(name)}
	}
	if c.Keys == nil && c.Set != nil {
		err := sqlerr.New(sqlerr.SyntaxError, "ON CONFLICT DO UPDATE requires inference specification or constraint name")
		panic(raise(err.WithHint("For example, ON CONFLICT (column_name)."), c.Pos))
	}
	in.entries = []*entry{in.row}
	var keys []*expr.Expr
	for _, key := range c.Keys {
		if key.Descending || key.NullsFirst {
			fail(key.Expr.Position(), sqlerr.InvalidColumnReference, "an ordering is not allowed in ON CONFLICT clause")
		}
		keys = append(keys, in.exprIn(storedClauses[IndexExpr], key.Expr))
	}
	given := expr.Conjuncts(in.condition(storedClauses[IndexWhere], "WHERE", c.KeysWhere))
	for i, index := range in.indexes(in.table, row) {
		matches := in.within(keys, index.Parts) && in.within(index.Parts, keys) &&
			in.within(expr.Conjuncts(index.Where), given)
		if in.table.Indexes[i].Unique && (c.Keys == nil || matches) {
			arbiters = append(arbiters, i)
		}
	}
	if arbiters == nil {
		fail(c.Pos, sqlerr.InvalidColumnReference,
			"there is no unique or exclusion constraint matching the ON CONFLICT specification")
	}
	return arbiters
}

// within reports whether each of some expressions is among others.
func (s *scope) within(some, others []*expr.Expr) bool {
	return !slices.ContainsFunc(some, func(a *expr.Expr) bool {
		return !slices.ContainsFunc(others, func(b *expr.Expr) bool { return s.identify(a) == s.identify(b) })
	})
}

// constraint returns the place of a named constraint's index.
func (in *insertion) constraint(name sql.Name) int {
	var names []string
	for i, index := range in.table.Indexes {
		if index.Constraint && index.Name == name.Text {
			return i
		} else if index.Constraint {
			names = append(names, index.Name)
		}
	}
	if slices.ContainsFunc(in.table.Checks, func(c catalog.Check) bool { return c.Name == name.Text }) {
		fail(name.Pos, sqlerr.WrongObjectType, "constraint in ON CONFLICT clause has no associated index")
	}
	err := sqlerr.New(sqlerr.UndefinedObject, "constraint %q for table %q does not exist", name.Text, in.table.Name)
	panic(raise(err.Suggest(name.Text, names), name.Pos))
}
