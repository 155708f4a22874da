package session

import (
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Change is the write of a row, as a trigger or a listener is told of it.
type Change struct {
	*catalog.Hook
	Table    *catalog.Relation
	Columns  []value.Field // one without a name is hidden
	Old, New []value.Value // nil for an insert and for a delete
	Repeat   bool          // a listener may have been called for it before
}

// hookParameters are the rows that the function of a trigger or a listener is given. The last has factFields.
var hookParameters = []string{"old", "new", "tg"}

var factFields = []value.Field{
	{Name: "op", Type: value.Text.Type()}, {Name: "name", Type: value.Text.Type()}, {Name: "table", Type: value.Text.Type()},
	{Name: "args", Type: value.Text.Type().ArrayOf()}, {Name: "repeat", Type: value.Bool.Type()},
}

// Command says which kind of write it is.
func (c *Change) Command() catalog.Privilege {
	switch {
	case c.Old == nil:
		return catalog.Insert
	case c.New == nil:
		return catalog.Delete
	}
	return catalog.Update
}

var commandNames = map[catalog.Privilege]string{catalog.Insert: "INSERT", catalog.Update: "UPDATE", catalog.Delete: "DELETE"}

func (c *Change) facts() []value.Value {
	args := make([]value.Value, len(c.Args))
	for i, arg := range c.Args {
		args[i] = value.String(arg)
	}
	return []value.Value{
		value.String(commandNames[c.Command()]), value.String(c.Name), value.String(c.Table.Name),
		value.List(value.Pack(args...)), value.Boolean(c.Repeat),
	}
}

// Slot returns the place of a column.
func (c *Change) Slot(name string) (int, error) {
	slot := slices.IndexFunc(c.Columns, func(f value.Field) bool { return f.Name == name })
	if slot < 0 || name == "" {
		return 0, sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name, c.Table.Name).
			Suggest(name, c.Table.ColumnNames())
	}
	return slot, nil
}

// Visible returns those of a row's parts whose columns are not hidden.
func Visible[T any](columns []value.Field, row []T) []T {
	visible := make([]T, 0, len(row))
	for slot, part := range row {
		if columns[slot].Name != "" {
			visible = append(visible, part)
		}
	}
	return visible
}

// values returns the old row and then the new, with NULLs for one that is not there.
func (c *Change) values() []value.Value {
	width := len(c.Columns)
	values := make([]value.Value, 2*width, 2*width+len(factFields))
	copy(values, c.Old)
	copy(values[width:], c.New)
	return values
}

func columnsOf(r *catalog.Relation) []value.Field {
	fields := make([]value.Field, len(r.Columns))
	for slot, c := range r.Columns {
		fields[slot] = value.Field{Name: c.Name, Type: c.Type}
	}
	return fields
}

// slotsOf returns so many values of a row, or nil if there is none.
func slotsOf(row value.Row, width int) []value.Value {
	if row == "" {
		return nil
	}
	values := make([]value.Value, width)
	for slot := range values {
		values[slot] = row.Get(slot)
	}
	return values
}

// Fire implements query.Triggers.
func (h *host) Fire(table *catalog.Relation, trigger *catalog.Hook, old value.Row, row []value.Value) (bool, error) {
	c := &Change{Hook: trigger, Table: table, Columns: columnsOf(table), Old: slotsOf(old, len(table.Columns)), New: row}
	ahead, err := h.session().fire(c, table)
	return ahead, during(err, "trigger %s on %s", trigger.Name, table.Name)
}

// fire calls a hook's function if its condition holds, and reports whether the write is to go ahead. Shape is the relation
// that has the hook, and the columns of the change.
func (s *Session) fire(c *Change, shape *catalog.Relation) (ahead bool, err error) {
	if holds, err := s.holds(c, shape); !holds {
		return err == nil, err
	}
	routine := s.txn.Catalog().Relation(c.Function)
	if routine == nil {
		return false, catalog.ErrStale
	}
	err = s.within(routine, deafClient{}, func(f *Frame) error {
		b, err := f.body(shape.ID)
		switch {
		case err != nil:
		case b.native.Trigger != nil:
			defer b.lendMemo(f)()
			ahead, err = b.native.Trigger(f, c)
		case b.script != nil:
			ahead, err = b.fireScript(f, c)
		default:
			ahead, err = b.fireSQL(f, c)
		}
		return err
	})
	return ahead, err
}

func (s *Session) holds(c *Change, shape *catalog.Relation) (bool, error) {
	if c.When == nil {
		return true, nil
	}
	known := s.readied().conditions
	if known[c.When] == nil {
		bound, err := bind.Context{Catalog: s.txn.Catalog(), Zone: s.Zone()}.When(shape, c.When)
		if err != nil {
			return false, err
		}
		known[c.When] = query.Compile(bound)
	}
	count, err := known[c.When].Run(query.Input{Params: c.values(), Zone: s.Zone(), Host: (*host)(s), Source: noTables{}}, nil)
	return count > 0 && err == nil, err
}

// noTables is the source of a query that reads none, and is soon over.
type noTables struct{ query.Source }

func (noTables) Check() error { return nil }

// fireSQL runs a body in SQL for a change. If its last statement has a result, the write is left out if that has no row,
// and otherwise takes the columns that the result names.
func (b *body) fireSQL(f *Frame, c *Change) (bool, error) {
	given := []bind.Given{
		{Name: hookParameters[0], Fields: c.Columns}, {Name: hookParameters[1], Fields: c.Columns},
		{Name: hookParameters[2], Fields: factFields},
	}
	fields, row, err := b.run(f, given, append(c.values(), c.facts()...))
	switch {
	case err != nil || c.After:
		return false, err
	case fields == nil || len(fields) == 1 && fields[0].Type.Is(value.Void):
		return true, nil
	case row == nil || c.New == nil:
		return row != nil, nil
	}
	for i, field := range fields {
		slot, err := c.Slot(field.Name)
		if err != nil {
			return false, sqlerr.From(err).WithDetail("The result of the last statement of %s sets the columns that it names.", f.routine.Name)
		}
		if c.New[slot], err = f.session.convert(row[i], field.Type, c.Columns[slot]); err != nil {
			return false, err
		}
	}
	return true, nil
}
