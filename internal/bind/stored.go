package bind

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// source is the text that a scope is in: the statement's own, or a definition from the catalog.
type source struct {
	zone   *time.Location
	stored *catalog.Definition // if set, names mean what they meant to it
	authority

	call *invocation // if it is a routine's

	recording bool // it is to become a definition
	uses      []*catalog.Use
}

// ExprKind is the purpose of an expression in a table's definition.
type ExprKind uint8

// The kinds of stored expression.
const (
	DefaultExpr ExprKind = iota
	CheckExpr
	GeneratedExpr
	IndexExpr
	IndexWhere
	GistKey // an IndexExpr that must be a geopoint
)

var storedClauses = [...]clause{
	DefaultExpr:   {name: "DEFAULT expressions", noSubqueries: true, noColumns: true},
	CheckExpr:     {name: "check constraints", noSubqueries: true},
	GeneratedExpr: {name: "column generation expressions", noSubqueries: true},
	IndexExpr:     {name: "index expressions", noSubqueries: true},
	GistKey:       {name: "index expressions", noSubqueries: true},
	IndexWhere:    {name: "index predicates", noSubqueries: true},
}

// DefineQuery binds a query, and returns with its plan the definition that keeps its meaning.
func (c Context) DefineQuery(q *sql.Query) (d *catalog.Definition, statement *plan.Statement, err error) {
	statement, err = c.bind(func(s *scope) result {
		s.source.recording = true
		r := s.query(q)
		if s.writeCount > 0 {
			fail(q.Pos, sqlerr.FeatureNotSupported, "a stored query must not contain data-modifying statements in WITH")
		}
		d = s.source.definition(q.Source)
		return r
	})
	return d, statement, err
}

// Query binds a definition again. Whatever has been renamed or added since, it means the same.
func (c Context) Query(d *catalog.Definition) (*plan.Statement, error) {
	return c.bind(func(s *scope) result { return s.storedQuery(d, s.source.authority, false) })
}

// DefineExpr checks an expression for its purpose in a table, which need not be in the catalog yet. Want is
// the type of the column that a default or a generated value is for.
func (c Context) DefineExpr(table *catalog.Relation, kind ExprKind, e sql.StoredExpr, want value.Type) (
	d *catalog.Definition, err error,
) {
	defer catch(&err)
	if c.NoParams = true; kind >= IndexExpr {
		c.Scrutiny = Enforced // since whoever later uses the index is not asked for the right to call its functions
	}
	s := c.begin()
	s.source.recording = true
	if kind != DefaultExpr {
		row := s.tableEntry(table, table.Name, s.rowColumns(table))
		row.schema, row.use = table.Schema, s.source.record(table.Schema, table.Name, table)
		s.entries = []*entry{row}
	}
	bound, position := s.purposed(kind, e.Expr, want), e.Expr.Position()
	if kind >= GeneratedExpr && bound.Volatility() > expr.Zoned {
		fail(position, sqlerr.InvalidObjectDefinition, "functions in %s must be immutable", storedClauses[kind].name)
	}
	d = s.source.definition(e.Source)
	if kind == GeneratedExpr {
		for _, slot := range d.Uses[0].Read {
			if read := table.Columns[slot]; read.Generated != nil {
				fail(position, sqlerr.InvalidObjectDefinition,
					"cannot use generated column %q in column generation expression", read.Name)
			}
		}
	}
	return d, nil
}

// purposed binds an expression of a table's definition, and gives it the type that its purpose needs.
func (s *scope) purposed(kind ExprKind, e sql.Expr, want value.Type) *expr.Expr {
	bound := s.exprIn(storedClauses[kind], e)
	switch kind {
	case CheckExpr:
		return asBoolean(bound, "CHECK", e.Position())
	case IndexWhere:
		return asBoolean(bound, "WHERE", e.Position())
	case IndexExpr:
		return asKey(bound, e.Position())
	case GistKey:
		if !bound.Type.Is(value.Geopoint) {
			check(sqlerr.Unsupported("the index method gist on type %s", bound.Type), e.Position())
		}
	case DefaultExpr, GeneratedExpr:
	}
	return argument(bound, want, "the column's expression", e.Position())
}

// record notes that the source names a relation. It returns where the slots that it reads are to go.
func (src *source) record(schema, name string, r *catalog.Relation) *catalog.Use {
	if !src.recording {
		return nil
	}
	for _, use := range src.uses {
		if use.Schema == schema && use.Name == name && use.ID == r.ID {
			return use
		}
	}
	use := &catalog.Use{Schema: schema, Name: name, ID: r.ID, Columns: r.ColumnNames(), Called: r.Routine != nil}
	src.uses = append(src.uses, use)
	return use
}

func (src *source) definition(text string) *catalog.Definition {
	d := &catalog.Definition{SQL: text, Zone: src.zone.String()}
	for _, use := range src.uses {
		slices.Sort(use.Read)
		use.Read = slices.Compact(use.Read)
		d.Uses = append(d.Uses, *use)
	}
	return d
}

// findRelation returns the relation that a name means in this source, and the names that its slots have there.
func (s *scope) findRelation(name sql.QualifiedName) (*catalog.Relation, []string) {
	if r, names := s.lookupRelation(name); r != nil {
		return r, names
	}
	if s.source.stored != nil || s.Catalog == nil {
		panic(raise(sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name), 0))
	}
	_, err := s.Catalog.Find(s.Path, name.Schema, name.Name)
	panic(raise(err, name.Pos))
}

// lookupRelation is findRelation for a name that may mean none.
func (s *scope) lookupRelation(name sql.QualifiedName) (*catalog.Relation, []string) {
	switch {
	case s.Catalog == nil:
	case s.source.stored == nil:
		if r := s.Catalog.Lookup(s.Path, name.Schema, name.Name); r != nil && r.Name == name.Name && (r.PartOf == 0 || s.Parts) {
			return s.reach(r, name.Pos), r.ColumnNames()
		}
	default:
		for _, use := range s.source.stored.Uses {
			if r := s.Catalog.Relation(use.ID); r != nil && !use.Called && use.Schema == name.Schema && use.Name == name.Name {
				return r, use.Columns
			}
		}
	}
	return nil, nil
}

// reopen returns a scope for the text of a definition, which sees nothing of the statement around it.
func (s *scope) reopen(d *catalog.Definition) *scope {
	zone, err := value.LoadZone(d.Zone)
	check(err, 0)
	return &scope{binder: s.binder, source: &source{zone: zone, stored: d, authority: s.source.authority}}
}

// reopenOver is reopen for an expression over the columns that hold a row of the relation that it uses first.
func (s *scope) reopenOver(d *catalog.Definition, row []expr.ColumnID) *scope {
	inner, use := s.reopen(d), d.Uses[0]
	table := &entry{name: use.Name, schema: use.Schema, columns: make([]column, len(use.Columns))}
	for slot, name := range use.Columns {
		table.columns[slot] = column{name: name, expr: s.plan.Ref(row[slot])}
	}
	inner.entries = []*entry{table}
	return inner
}

// forgetPosition, when deferred, keeps an error in stored text from pointing into the statement's.
func forgetPosition() {
	caught := recover()
	if f, ok := caught.(failure); ok {
		f.err.Position = 0
	}
	if caught != nil {
		panic(caught)
	}
}

// storedQuery binds a definition and settles it. Kept says that its rows are stored.
func (s *scope) storedQuery(d *catalog.Definition, as authority, kept bool) result {
	defer forgetPosition()
	s.repeat(d.SQL)
	q, err := sql.ParseQuery(d.SQL)
	check(err, 0)
	inner := s.reopen(d)
	inner.source.authority = as
	r := inner.query(q).settled()
	pinning{inner.source.zone, kept}.plan(r.node)
	return r
}

// follow returns the rows of a materialized view that remembers, which its query would not give if it began now.
func (s *scope) follow(view *catalog.Relation, alias string) (plan.Node, *entry) {
	c := s.As(view)
	c.Params, c.NoParams = nil, true
	own := c.begin()
	own.repeatedBytes, own.securing = s.repeatedBytes, s.securing
	own.finish(own.storedQuery(view.Query, own.source.authority, true))
	s.repeatedBytes = own.repeatedBytes
	for _, id := range own.plan.Reads {
		s.plan.Reads = addOnce(s.plan.Reads, id)
	}
	for _, permit := range own.plan.Permits {
		s.note(permit)
	}
	s.plan.Facts += own.plan.Facts
	columns := s.newColumns(own.plan.Fields)
	var node plan.Node = &plan.Follow{View: view, Query: own.plan, Columns: columns}
	if s.Scrutiny == Blind {
		node = &plan.Values{Columns: columns}
	}
	return node, s.resultEntry(alias, s.produced(node, columns))
}

// storedExpr binds an expression of a table's definition over the columns that hold one of its rows.
func (s *scope) storedExpr(kind ExprKind, d *catalog.Definition, row []expr.ColumnID, want value.Type) *expr.Expr {
	defer forgetPosition()
	e, err := sql.ParseExpr(d.SQL)
	check(err, 0)
	inner := s.reopen(d)
	if kind != DefaultExpr {
		inner = s.reopenOver(d, row)
	}
	if kind >= IndexExpr {
		inner.source.actor = (*catalog.Actor)(nil).OrAdministrator()
	}
	bound := inner.purposed(kind, e, want)
	pinning{inner.source.zone, kind >= GeneratedExpr}.expr(bound)
	return bound
}
