package schema

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxColumns is PostgreSQL's limit, and as there counts dropped columns.
const maxColumns = 1600

// draft is a relation that is being made or changed, with the sequences and parts that it is to bring along.
type draft struct {
	*catalog.Relation
	editor    *Editor
	sequences []*catalog.Relation
}

func (e *Editor) draft(r *catalog.Relation) *draft { return &draft{Relation: r.Clone(), editor: e} }

// save puts the draft in the catalog, and leaves it open to more changes.
func (d *draft) save() error {
	if err := d.checkPartitioning(); err != nil {
		return err
	} else if err := d.checkVersions(); err != nil {
		return err
	}
	err := d.editor.put(append(d.sequences, d.Relation)...)
	d.Relation, d.sequences = d.Clone(), nil
	return err
}

// taken reports whether a name is in use in the draft's schema.
func (d *draft) taken(name string) bool {
	other := d.editor.catalog().Lookup(nil, d.Schema, name)
	return name == d.Name || other != nil && other.ID != d.ID || d.index(name) >= 0 ||
		slices.ContainsFunc(d.sequences, func(r *catalog.Relation) bool { return r.Name == name })
}

func (d *draft) slot(name sql.Name) (int, error) {
	slot := d.Slot(name.Text)
	if slot < 0 {
		return 0, d.noColumn(name)
	}
	return slot, nil
}

func (d *draft) noColumn(name sql.Name) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", name.Text, d.Name).
		At(name.Pos).Suggest(name.Text, d.ColumnNames())
}

func (e *Editor) createTable(s *sql.CreateTable) error {
	d, err := e.newTable(s)
	if d == nil {
		return err
	}
	if err := d.addColumns(s.Columns); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.Constraints, func(c sql.Constraint) bool { return c.Kind == sql.PrimaryKey }) {
		d.keyByRowID()
	}
	if err := d.addConstraints(s.Constraints); err != nil {
		return err
	}
	if err := d.setOptions(s.Options); err != nil {
		return err
	}
	if err := d.partition(s.Partitioning); err != nil {
		return err
	}
	return d.save()
}

// newTable returns a table with no columns and a place for its first index, or nil if none is to be made.
func (e *Editor) newTable(s *sql.CreateTable) (*draft, error) {
	r, err := e.newRelation(s.Name, catalog.Table, s.IfNotExists)
	if r == nil {
		return nil, err
	}
	r.Indexes = make([]catalog.Index, 1)
	return e.draft(r), nil
}

// isStorageOption reports whether an option tunes PostgreSQL's pages or vacuuming, and so changes no result.
func isStorageOption(option sql.Option) bool {
	return option.Name == "fillfactor" || strings.HasPrefix(option.Name, "autovacuum_")
}

func checkStorageOptions(options []sql.Option) error {
	for _, option := range options {
		if !isStorageOption(option) {
			return sqlerr.Unsupported("the option %q", option.Name).At(option.Pos)
		}
	}
	return nil
}

// keyByRowID gives the table a hidden column that numbers its rows, and keys it by that.
func (d *draft) keyByRowID() {
	d.Indexes[0] = catalog.Index{ID: d.editor.newID(), Unique: true, Parts: []catalog.IndexPart{{Slot: len(d.Columns)}}}
	d.Columns = append(d.Columns, catalog.Column{Type: value.Int8.Type(), NotNull: true, Sequence: d.ID})
	d.Counter = &catalog.Counter{Start: 1, Increment: 1, Min: 1, Max: math.MaxInt64}
}

var serialTypes = map[string]value.Base{
	"smallserial": value.Int2, "serial2": value.Int2,
	"serial": value.Int4, "serial4": value.Int4,
	"bigserial": value.Int8, "serial8": value.Int8,
}

func (d *draft) addColumns(columns []sql.ColumnDefinition) error {
	first := len(d.Columns)
	for _, column := range columns {
		if err := d.addColumn(column); err != nil {
			return err
		}
	}
	for i, column := range columns { // now that they can refer to one another
		if err := d.defineValue(first+i, column); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) addColumn(c sql.ColumnDefinition) (err error) {
	column := catalog.Column{Name: c.Name.Text, NotNull: c.NotNull}
	identity := c.Identity
	if base, serial := serialTypes[c.Type.Name]; serial && !c.Type.Array {
		if identity != nil || c.Default.Expr != nil || c.Generated.Expr != nil {
			return sqlerr.New(sqlerr.SyntaxError, "multiple default values specified for column %q", column.Name).
				At(c.Name.Pos)
		}
		column.Type, identity = base.Type(), &sql.Identity{}
	} else if column.Type, err = bind.Type(c.Type); err != nil {
		return err
	}
	if err := checkCollation(c.Collation); err != nil {
		return err
	}
	if c.Generated.Expr != nil {
		column.Generated = new(catalog.Definition) // until defineValue, so that no other is generated from it
	}
	if identity != nil {
		name := freeName(d.taken, "seq", d.Name, column.Name)
		sequence := &catalog.Relation{ID: d.editor.newID(), Schema: d.Schema, Name: name, Kind: catalog.Sequence}
		sequence.Owner = d.Owner
		if err := configure(sequence, column.Type, identity.Options); err != nil {
			return err
		}
		d.sequences = append(d.sequences, sequence)
		column.Sequence, column.Always, column.NotNull = sequence.ID, identity.Always, true
		column.ByDefault = c.Identity != nil && !identity.Always
	}
	return d.appendColumn(column)
}

func (d *draft) appendColumn(column catalog.Column) error {
	switch {
	case d.Slot(column.Name) >= 0:
		return sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", column.Name)
	case len(d.Columns) >= maxColumns:
		return sqlerr.New(sqlerr.TooManyColumns, "a %s can have at most %d columns", d.Kind, maxColumns)
	}
	if column.Type.IsReference() && d.Kind != catalog.View {
		return sqlerr.Unsupported("storing type %s", column.Type).WithHint("Cast it to oid or to text.")
	}
	d.Columns = append(d.Columns, column)
	return checkStorable(column)
}

func checkStorable(column catalog.Column) error {
	if column.Type.Base == value.Record || column.Type.Base == value.Void {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "column %q has pseudo-type %s", column.Name, column.Type)
	}
	return nil
}

// appendFields gives the draft a query's columns, the first of them under other names.
func (d *draft) appendFields(fields []value.Field, names []sql.Name) error {
	if len(names) > len(fields) {
		return sqlerr.New(sqlerr.SyntaxError, "more column names were given than the query has columns").
			At(names[len(fields)].Pos)
	}
	for i, field := range fields {
		if i < len(names) {
			field.Name = names[i].Text
		}
		if err := d.appendColumn(catalog.Column{Name: field.Name, Type: field.Type}); err != nil {
			return err
		}
	}
	return nil
}

func checkCollation(name sql.QualifiedName) error {
	if !slices.Contains([]string{"", "C", "POSIX", "default", "ucs_basic"}, name.Name) {
		return sqlerr.Unsupported("the collation %q", name.Name).At(name.Pos).WithHint("Text sorts by its bytes.")
	}
	return nil
}

// defineValue binds a column's default or the expression that generates it.
func (d *draft) defineValue(slot int, c sql.ColumnDefinition) (err error) {
	column := &d.Columns[slot]
	if column.Default, err = d.define(bind.DefaultExpr, c.Default, column.Type); err != nil {
		return err
	}
	column.Generated, err = d.define(bind.GeneratedExpr, c.Generated, column.Type)
	return err
}

// define binds an expression over the draft's columns. It returns nil for one that is absent.
func (d *draft) define(kind bind.ExprKind, e sql.StoredExpr, want value.Type) (*catalog.Definition, error) {
	if e.Expr == nil {
		return nil, nil
	}
	return d.editor.shaper().DefineExpr(d.Relation, kind, e, want)
}

func (e *Editor) createTableAs(s *sql.CreateTable) (tag string, err error) {
	tag = "CREATE TABLE AS"
	d, err := e.newTable(s)
	if d == nil {
		return tag, err
	}
	query, bound, err := e.shaper().DefineQuery(s.Query)
	if err != nil {
		return "", err
	}
	if err := d.appendFields(bound.Fields, s.ColumnNames); err != nil {
		return "", err
	}
	d.keyByRowID()
	if err := d.setOptions(s.Options); err != nil {
		return "", err
	}
	if err := d.partition(s.Partitioning); err != nil {
		return "", err
	}
	if err := d.save(); err != nil || s.NoData {
		return tag, err
	}

	rows, err := e.result(query, e.Actor)
	if err != nil {
		return "", err
	}
	next, stop := pullRows(slices.Values(rows))
	defer stop()
	count, err := e.Run(func(binder bind.Context) (*plan.Statement, error) {
		insert, _, err := binder.CopyFrom(&sql.Copy{From: true, Table: d.qualifiedName()})
		return insert, err
	}, next, nil)
	return "SELECT " + strconv.FormatInt(count, 10), err
}

func (d *draft) qualifiedName() sql.QualifiedName {
	return sql.QualifiedName{Schema: d.Schema, Name: d.Name}
}
