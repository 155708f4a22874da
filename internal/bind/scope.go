package bind

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// scope is one level of a statement: a SELECT, a write, or a WITH clause. Names are looked for from the
// innermost scope outward.
type scope struct {
	*binder
	source *source
	parent *scope

	entries []*entry // what FROM offers to the part that is being bound
	known   []*entry // all that FROM has named so far, for hints
	common  map[string]*commonTable
	defines *commonTable // the one that it is the outermost scope of, if any
	recurs  bool         // its FROM reads the rows of a recursion
	clause  clause

	// intercept, if set, is offered each expression first, and returns nil for those that mean what they always do.
	intercept func(sql.Expr) *expr.Expr

	// What the expressions bound so far have used of this scope.
	references []reference
	grouping
	windowing
	slices   *groupedSlices
	setCalls int
	obstacle string // to locking its rows
}

// clause is the part of a query that is being bound, and what its expressions may hold.
type clause struct {
	name                      string // as errors have it
	aggregates, windows, sets bool
	noSubqueries, noColumns   bool

	// noRecursion names what surrounds the part, if that keeps a recursive query from reading itself there.
	noRecursion string
}

// entry is an item of FROM.
type entry struct {
	name, schema string            // the schema is set for a relation that has no alias
	relation     *catalog.Relation // if it is one
	use          *catalog.Use      // where to record the slots that are read, if anywhere
	columns      []column          // of a relation by slot; those without a name are hidden
	byName       map[string]int    // built when it pays
	joined       bool              // its columns need its name: without it they are those of a join
	scalar       bool              // it is a function whose rows are plain values
	repeated     bool              // it is a pattern's tag for an array of events
	mentioned    bool              // an expression reads one of its columns

	lockable
	padded  *plan.Node    // the innermost side of a join that may stand NULLs in for its row
	present expr.ColumnID // is NULL exactly then; made on demand
}

// column is a name for a value of a row.
type column struct {
	name  string
	expr  *expr.Expr
	entry *entry // the relation, and its slot, that reading the column depends on
	slot  int
}

// reference is a mention of a column.
type reference struct {
	expr     *expr.Expr
	position int
}

const (
	// maxSearchedColumns is the width up to which searching an entry is quicker than indexing it.
	maxSearchedColumns = 32

	absent    = -1
	ambiguous = -2
)

func (s *scope) child() *scope { return &scope{binder: s.binder, source: s.source, parent: s} }

// adopt makes e's columns those of this query's FROM.
func (s *scope) adopt(e *entry) *entry {
	for _, c := range e.columns {
		s.origins[c.expr.Column] = origin{s, e}
	}
	s.known = append(s.known, e)
	return e
}

// find returns the place of the column with a name, or absent, or ambiguous.
func (e *entry) find(name string) int {
	if len(e.columns) <= maxSearchedColumns {
		place := absent
		for i := range e.columns {
			if e.columns[i].name == name && place != absent {
				return ambiguous
			} else if e.columns[i].name == name {
				place = i
			}
		}
		return place
	}
	if e.byName == nil {
		e.byName = make(map[string]int, len(e.columns))
		for i, c := range e.columns {
			if _, taken := e.byName[c.name]; taken {
				i = ambiguous
			}
			e.byName[c.name] = i
		}
	}
	if place, ok := e.byName[name]; ok {
		return place
	}
	return absent
}

// findColumn returns the one column of some entries that a name alone stands for, or nil.
func findColumn(entries []*entry, name string, position int) (found *column) {
	for _, e := range entries {
		if e.joined {
			continue
		}
		if c := e.column(name, position); c != nil && found != nil {
			fail(position, sqlerr.AmbiguousColumn, "column reference %q is ambiguous", name)
		} else if c != nil {
			found = c
		}
	}
	return found
}

// column returns e's one column of a name, or nil.
func (e *entry) column(name string, position int) *column {
	place := e.find(name)
	switch place {
	case absent:
		return nil
	case ambiguous:
		fail(position, sqlerr.AmbiguousColumn, "column reference %q is ambiguous", name)
	}
	return &e.columns[place]
}

// findEntry returns the entry of a name and the scope that it is in, or nils.
func (s *scope) findEntry(schema, name string, position int) (*scope, *entry) {
	for ; s != nil; s = s.parent {
		var found *entry
		for _, e := range s.entries {
			if e.name != name || schema != "" && e.schema != schema {
				continue
			}
			if found != nil {
				fail(position, sqlerr.AmbiguousAlias, "table reference %q is ambiguous", name)
			}
			found = e
		}
		if found != nil {
			return s, found
		}
	}
	return nil, nil
}

// entry is findEntry for one that must exist.
func (s *scope) entry(schema, name string, position int) (*scope, *entry) {
	if owner, e := s.findEntry(schema, name, position); e != nil {
		return owner, e
	}
	var names []string
	invalid := sqlerr.New(sqlerr.UndefinedTable, "invalid reference to FROM-clause entry for table %q", name)
	for ; s != nil; s = s.parent {
		for _, e := range s.known {
			if e.name == name {
				panic(raise(invalid.WithHint(
					"There is an entry for table %q, but it cannot be referenced from this part of the query.",
					name), position))
			} else if e.relation != nil && e.relation.Name == name {
				panic(raise(invalid.WithHint("Perhaps you meant to reference the table alias %q.", e.name), position))
			}
			names = append(names, e.name)
		}
	}
	missing := sqlerr.New(sqlerr.UndefinedTable, "missing FROM-clause entry for table %q", name)
	panic(raise(missing.Suggest(name, names), position))
}

func (s *scope) columnRef(ref *sql.ColumnRef) *expr.Expr {
	if s.clause.noColumns {
		if e := s.variable(ref); e != nil {
			return e
		}
		fail(ref.Pos, sqlerr.FeatureNotSupported, "cannot use column reference in %s", s.clause.name)
	}
	if ref.Table != "" {
		if _, e := s.findEntry(ref.Schema, ref.Table, ref.Pos); e == nil {
			if arg := s.source.call.argument(ref); arg != nil {
				return arg
			} else if variable := s.variable(ref); variable != nil {
				return variable
			}
		}
		owner, e := s.entry(ref.Schema, ref.Table, ref.Pos)
		if c := e.column(ref.Name, ref.Pos); c != nil {
			return owner.mention(*c, ref.Pos)
		}
		err := sqlerr.New(sqlerr.UndefinedColumn, "column %s.%s does not exist", ref.Table, ref.Name)
		panic(raise(err.Suggest(ref.Name, columnNames(e)), ref.Pos))
	}
	var searched []*entry
	for owner := s; owner != nil; owner = owner.parent {
		if c := findColumn(owner.entries, ref.Name, ref.Pos); c != nil {
			return owner.mention(*c, ref.Pos)
		}
	}
	if arg := s.source.call.argument(ref); arg != nil {
		return arg
	}
	if e := s.version(ref); e != nil {
		return e
	}
	if owner, e := s.findEntry("", ref.Name, ref.Pos); e != nil {
		return owner.wholeRow(e, ref.Pos)
	}
	if e := s.variable(ref); e != nil {
		return e
	}
	if err := sql.ExplainSelector(ref.Name); err != nil {
		panic(raise(err, ref.Pos))
	}
	for owner := s; owner != nil; owner = owner.parent {
		searched = append(searched, owner.entries...)
	}
	err := sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", ref.Name)
	if ref.Name != strings.ToLower(ref.Name) { // so it was in quotes
		err = err.WithHint("Double quotes make a name. Text goes in single quotes.")
	}
	panic(raise(err.Suggest(ref.Name, append(columnNames(searched...), s.variableNames()...)), ref.Pos))
}

// version binds the name of the hidden column of a linked relation, if that comes first in FROM. It returns nil for any other.
func (s *scope) version(ref *sql.ColumnRef) *expr.Expr {
	if ref.Name != catalog.VersionColumn || len(s.entries) == 0 || s.entries[0].relation == nil {
		return nil
	}
	e := s.entries[0]
	if e.relation.Versions == nil || e.relation.Versions.Slot >= len(e.columns) {
		return nil
	}
	e.mentioned = true
	return s.mention(column{expr: e.columns[e.relation.Versions.Slot].expr}, ref.Pos) // it is never dropped, so nothing depends on it
}

func columnNames(entries ...*entry) (names []string) {
	for _, e := range entries {
		for _, c := range e.columns {
			names = append(names, c.name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

// mention records a use of one of this scope's columns, and returns its value.
func (s *scope) mention(c column, position int) *expr.Expr {
	s.references = append(s.references, reference{c.expr, position})
	if c.entry != nil {
		c.entry.mentioned = true
		c.entry.reads(c.slot)
	}
	return c.expr
}

// allOf mentions and returns the columns of an entry that users can see.
func (s *scope) allOf(e *entry, position int) []column {
	columns := make([]column, 0, len(e.columns))
	for _, c := range e.columns {
		if c.name != "" {
			columns = append(columns, column{name: c.name, expr: s.mention(c, position)})
		}
	}
	return columns
}

// star returns the columns that * or table.* stands for.
func (s *scope) star(star *sql.Star) (columns []column) {
	if star.Table != "" {
		owner, e := s.entry(star.Schema, star.Table, star.Pos)
		return owner.allOf(e, star.Pos)
	}
	if len(s.entries) == 0 {
		fail(star.Pos, sqlerr.SyntaxError, "SELECT * with no tables specified is not valid")
	}
	for _, e := range s.entries {
		if !e.joined {
			columns = append(columns, s.allOf(e, star.Pos)...)
		}
	}
	return columns
}

// wholeRow returns an entry's row as a record. Where an outer join found no row, it is NULL itself.
func (s *scope) wholeRow(e *entry, position int) *expr.Expr {
	if e.scalar {
		return s.mention(e.columns[0], position)
	}
	row := recordOf(s.allOf(e, position))
	if e.padded == nil {
		return row
	}
	if e.present == plan.NoColumn {
		e.present = s.newColumn(e.name, value.Bool.Type())
		s.origins[e.present].entry = e
		*e.padded = &plan.Compute{Input: *e.padded, Columns: []plan.Computed{{Column: e.present, Expr: boolean(true)}}}
	}
	return when(s.plan.Ref(e.present), row)
}
