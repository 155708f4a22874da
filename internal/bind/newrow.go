package bind

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// insertable returns the table or the stream that a statement adds rows to.
func (s *scope) insertable(name sql.QualifiedName, verb string) *catalog.Relation {
	r, _ := s.findRelation(name)
	switch {
	case r.Derived():
		err := sqlerr.New(sqlerr.WrongObjectType, "cannot %s stream %q, whose events are those of its query", verb, r.Name)
		panic(raise(err.WithHint("For several sources, create a stream with columns and a rule for each."), name.Pos))
	case r.Kind == catalog.Stream:
		return r
	}
	return s.writable(name, verb)
}

// onlyInserts is the error for treating the events of a stream as rows that can be changed.
func onlyInserts(verb string, stream *catalog.Relation) *sqlerr.Error {
	return sqlerr.New(sqlerr.WrongObjectType, "cannot %s stream %q", verb, stream.Name).
		WithHint("Events have no key and never change. Use a table for rows that do.")
}

// writable returns the table that a statement changes.
func (s *scope) writable(name sql.QualifiedName, verb string) *catalog.Relation {
	r, _ := s.findRelation(name)
	switch {
	case r.Kind == catalog.View:
		panic(raise(sqlerr.Unsupported("writing to a view").WithDetail("%q is a view.", r.Name), name.Pos))
	case r.Kind == catalog.Stream:
		panic(raise(onlyInserts(verb, r), name.Pos))
	case r.Variable:
		panic(raise(notWritable(verb, r), name.Pos))
	case r.Noun() != catalog.Table:
		fail(name.Pos, sqlerr.WrongObjectType, "cannot %s %s %q", verb, r.Noun(), r.Name)
	}
	return r
}

// writes notes that the statement changes a relation.
func (s *scope) writes(r *catalog.Relation) *catalog.Relation {
	s.plan.Writes = addOnce(s.plan.Writes, r.ID)
	s.writeCount++
	return r
}

// writtenEntry returns the entry for a row of the table that a statement changes.
func (s *scope) writtenEntry(table *catalog.Relation, ref sql.TableRef, row []expr.ColumnID) *entry {
	e := s.tableEntry(table, cmp.Or(ref.Alias.Name, ref.Name, table.Name), row)
	if ref.Alias.Name == "" {
		e.schema = cmp.Or(ref.Schema, table.Schema)
	}
	if e.use = s.source.record(ref.Schema, ref.Name, table); s.source.stored != nil {
		_, names := s.findRelation(ref.QualifiedName)
		e.nameSlots(names)
	}
	return e
}

// slotOf returns the slot of the column that a name means in a relation.
func slotOf(e *entry, name sql.Name) int {
	slot := e.find(name.Text)
	if slot < 0 {
		err := sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name.Text, e.relation.Name)
		panic(raise(err.Suggest(name.Text, columnNames(e)), name.Pos))
	}
	return slot
}

// defaultOf returns what a column is given for want of a value. That is nil if it is the next of its sequence.
func (s *scope) defaultOf(c catalog.Column) *expr.Expr {
	switch {
	case c.Sequence != 0:
		return nil
	case c.Default != nil:
		return s.storedExpr(DefaultExpr, c.Default, nil, c.Type)
	}
	return null(c.Type)
}

// defaultExpr is defaultOf as an expression in every case.
func (s *scope) defaultExpr(c catalog.Column) *expr.Expr {
	if e := s.defaultOf(c); e != nil {
		return e
	}
	name := expr.Const(value.String(s.Catalog.Relation(c.Sequence).Quoted()), value.Type{})
	return assign(s.resolveCall(&sql.Call{Name: "nextval"}, []*expr.Expr{name}), c, 0)
}

// assign converts a value for a column.
func assign(e *expr.Expr, c catalog.Column, position int) *expr.Expr {
	converted, err := function.Cast(e, c.Type, function.Assignment)
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		err = sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but expression is of type %s",
			c.Name, c.Type.Plain(), e.Type.Plain()).WithHint("You will need to rewrite or cast the expression.")
	}
	check(err, position)
	return converted
}

// assignPart returns a column's new value, given its old one and a value for what the target names of it.
func (s *scope) assignPart(old, e *expr.Expr, c catalog.Column, target sql.ColumnTarget) *expr.Expr {
	at := target.Name.Pos
	if target.Indexes != nil {
		index := target.Indexes[0]
		if index.Slice || len(target.Indexes) > 1 {
			panic(raise(sqlerr.Unsupported("assigning to a slice or through several subscripts"), at))
		}
		var err error
		e, err = function.SetSubscript(old, s.expr(index.Lower), e)
		check(err, at)
	}
	return assign(e, c, at)
}

// newRow completes the making of a row from a value for each slot. A check is left out if it reads no slot
// that has changed, as it held before; changed is nil for a row that is all new.
func (s *scope) newRow(table *catalog.Relation, columns []expr.ColumnID, values []*expr.Expr, changed []bool) plan.NewRow {
	row, command := plan.NewRow{Columns: columns, Values: values}, catalog.Insert
	if changed != nil {
		command = catalog.Update
	}
	if row.Hooks = s.hooks(table, command, changed); slices.ContainsFunc(row.Hooks, func(h catalog.Hook) bool { return !h.After }) {
		changed = nil // a trigger may set any slot
		for slot, c := range table.Columns {
			if c.Generated != nil {
				values[slot] = null(c.Type)
			}
		}
	}
	affected := func(d *catalog.Definition) bool {
		return changed == nil || slices.ContainsFunc(d.Uses[0].Read, func(slot int) bool { return changed[slot] })
	}
	for slot, c := range table.Columns {
		if c.Generated == nil || !affected(c.Generated) {
			continue
		}
		generated := s.storedExpr(GeneratedExpr, c.Generated, columns, c.Type)
		row.Generated = append(row.Generated, plan.Computed{Column: columns[slot], Expr: generated})
		if changed != nil {
			changed[slot] = true
		}
	}
	for _, c := range table.Checks {
		test := boolean(true)
		if affected(c.Test) {
			test = s.storedExpr(CheckExpr, c.Test, columns, value.Type{})
		}
		row.Checks = append(row.Checks, test)
	}
	return row
}

// returning returns the result of a write whose rows the scope's entries describe.
func (s *scope) returning(node plan.Node, targets []sql.Target) result {
	return result{node: node, scope: s, columns: s.targets(clause{name: "RETURNING"}, targets), silent: targets == nil}
}
