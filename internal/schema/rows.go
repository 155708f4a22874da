package schema

import (
	"io"
	"iter"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// refill saves a draft whose rows need new values: it takes them all out, and inserts them again under
// the new definition. Kept queries see only the difference.
func (d *draft) refill(fill map[int]sql.Expr) error {
	e := d.editor
	was := e.catalog().Relation(d.ID)
	rows, err := e.Txn.Empty(e.Context, d.ID)
	if err != nil {
		return err
	}
	for i := range d.Indexes {
		d.Indexes[i].ID = e.newID() // so that no snapshot or plan of the old rows passes for one of the new
	}
	if err := d.save(); err != nil {
		return err
	}
	next, stop := pullRows(func(yield func(value.Row) bool) { rows.Scan(0, table.Span{}, false, yield) })
	defer stop()
	_, err = e.Run(func(binder bind.Context) (*plan.Statement, error) {
		return binder.Refill(was, binder.Catalog.Relation(d.ID), fill)
	}, next, nil)
	return err
}

// result runs a query and returns its rows, which count as data against the limit on memory.
func (e *Editor) result(query *catalog.Definition, as *catalog.Actor) (rows []value.Row, err error) {
	bindQuery := func(binder bind.Context) (*plan.Statement, error) {
		binder.Actor = as
		return binder.Query(query)
	}
	_, err = e.Run(bindQuery, nil, func(values []value.Value) error {
		row := value.Pack(values...)
		rows = append(rows, row)
		return e.Memory.Store(len(row) + rowOverheadBytes)
	})
	return rows, err
}

// rowOverheadBytes is about what it takes to refer to a row.
const rowOverheadBytes = 32

// pullRows turns rows into a statement's supply.
func pullRows(rows iter.Seq[value.Row]) (supply func([]value.Value) error, stop func()) {
	next, stop := iter.Pull(rows)
	return func(values []value.Value) error {
		row, ok := next()
		if !ok {
			return io.EOF
		}
		for slot := range values {
			values[slot] = row.Get(slot)
		}
		return nil
	}, stop
}

// forbid returns the violation if a row of the saved draft passes a test, which is SQL.
func (d *draft) forbid(test string, violation *sqlerr.Error) error {
	q, err := sql.ParseQuery("SELECT FROM " + d.Quoted() + " WHERE " + test)
	if err != nil {
		return err
	}
	violation.Schema, violation.Table = d.Schema, d.Name
	_, err = d.editor.Run(func(binder bind.Context) (*plan.Statement, error) {
		binder.Actor = nil // a constraint is on all rows, whatever policies hide
		return binder.Statement(q)
	}, nil, func([]value.Value) error { return violation })
	return err
}

// verify checks the rows of a saved draft against the NOT NULL and CHECK constraints that it has gained,
// and that they can still expire.
func (d *draft) verify(was *catalog.Relation) error {
	for slot, c := range d.Columns {
		if c.Name == "" || !c.NotNull || slot < len(was.Columns) && was.Columns[slot].NotNull {
			continue
		}
		violation := sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", c.Name, d.Name)
		violation.Column = c.Name
		if err := d.forbid(sql.QuoteIdentifier(c.Name)+" IS NULL", violation); err != nil {
			return err
		}
	}
	for _, c := range d.Checks[min(len(was.Checks), len(d.Checks)):] {
		violation := sqlerr.New(sqlerr.CheckViolation,
			"check constraint %q of relation %q is violated by some row", c.Name, d.Name)
		violation.Constraint = c.Name
		if err := d.forbid("NOT ("+c.Test.SQL+"\n)", violation); err != nil {
			return err
		}
	}
	return d.checkExpiry()
}

func (e *Editor) truncate(s *sql.Truncate) error {
	for _, name := range s.Tables {
		r, err := e.lookup(name, catalog.Table, false)
		if err == nil {
			err = e.rights().Check(catalog.Truncate, r)
		}
		if err == nil && s.RestartIdentity {
			err = e.checkOwner(r)
		}
		if err != nil {
			return err
		}
		rows, err := e.Txn.Empty(e.Context, r.ID)
		if r = e.catalog().Relation(r.ID); err == nil && len(e.catalog().Links(r.ID)) > 0 {
			err = e.Bury(r, rows)
		}
		if err != nil {
			return err
		}
		for _, column := range r.Columns {
			if !s.RestartIdentity || column.Name == "" || column.Sequence == 0 {
				continue
			}
			if _, err := e.restart(e.catalog().Relation(column.Sequence)); err != nil {
				return err
			}
		}
	}
	return nil
}
