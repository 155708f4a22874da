// Package bind turns a syntax tree into a plan: it resolves names, gives every expression a type, and
// enforces privileges, policies, and PostgreSQL's rules of scope and grouping. It reads the catalog and no rows, and
// leaves every choice of how to run a plan to package rewrite.
//
// Any step of binding can fail and none can go on after a failure, so within the package an error
// unwinds the stack. It never leaves an exported function as anything but a result.
package bind

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxPlanColumns bounds a plan, whose every set of columns takes a bit for each.
	maxPlanColumns = 100_000
	// maxRepeatedBytes bounds the text of views and common tables that one statement binds. Each use binds
	// it afresh, so without a bound a few lines of nesting could make a plan of any size.
	maxRepeatedBytes = 4 << 20
)

// Context is what a statement is bound under.
type Context struct {
	Catalog  *catalog.Catalog
	Path     []string // search_path
	Zone     *time.Location
	Params   []value.Type // the declared types, Unknown where they are to be inferred; more $n may appear
	NoParams bool         // there is no $n
	Given    []Given      // names for the Params of a routine's statement

	// Inline says whether a materialized view is to be bound as its query instead of scanned. Nil is never.
	Inline func(view *catalog.Relation) bool
	// Kept says that the statement is to be kept. Otherwise a stream stands for the history that it retains.
	Kept bool
	// Parts lets it name the relations that are part of others.
	Parts bool

	Actor    *catalog.Actor // nil is the administrator
	Scrutiny Scrutiny
}

// Statement binds a query, an INSERT, an UPDATE, a DELETE, a SET VARIABLE, or the Calls of a CALL.
func (c Context) Statement(statement sql.Statement) (*plan.Statement, error) {
	if call, ok := statement.(*sql.CallProcedure); ok {
		bound, _, _, err := c.Calls(call)
		return bound, err
	}
	bound, err := c.bind(func(s *scope) result { return s.statement(statement) })
	if insert, ok := statement.(*sql.Insert); ok && err != nil {
		err = c.explainInsert(insert, err)
	}
	return bound, err
}

// Relation binds the query for the named columns of a table, a view or a subscription, or for all of them.
func (c Context) Relation(name sql.QualifiedName, columns []sql.Name) (*plan.Statement, error) {
	return c.bind(func(s *scope) result {
		r, _ := s.findRelation(name)
		node, e := s.read(r, r.Name, r.ColumnNames(), nil)
		s.entries = []*entry{e}
		if len(columns) == 0 {
			return result{node: node, scope: s, columns: s.allOf(e, name.Pos)}
		}
		chosen := make([]column, len(columns))
		for i, name := range columns {
			chosen[i] = e.columns[slotOf(e, name)]
		}
		return result{node: node, scope: s, columns: chosen}
	})
}

// Durable binds the query of a durable subscription, for one who is to read it.
func (c Context) Durable(r *catalog.Relation) (*plan.Statement, error) {
	return c.bind(func(s *scope) result {
		s.require(catalog.Select, s.reach(r, 0))
		return s.storedQuery(r.Query, s.authorityOf(r), false)
	})
}

// Constant binds the query whose one value is that of an expression, assigned to the given type unless
// that is Unknown.
func (c Context) Constant(e sql.Expr, want value.Type) (*plan.Statement, error) {
	return c.bind(func(s *scope) result {
		bound := s.exprIn(clause{name: "a constant expression", noSubqueries: true}, e)
		if !want.Is(value.Unknown) {
			bound = argument(bound, want, "the expression", e.Position())
		}
		return result{node: oneRow(), scope: s, columns: []column{{name: s.columnName(e), expr: bound}}}
	})
}

// Table returns the plain scan of a table, with its indexes bound.
func Table(c *catalog.Catalog, table *catalog.Relation) (statement *plan.Statement, scan *plan.Scan, err error) {
	statement, err = Context{Catalog: c}.bind(func(s *scope) result {
		scan = s.scan(table, table.Name)
		return result{node: scan, scope: s, columns: s.allOf(s.tableEntry(table, table.Name, scan.Columns), 0)}
	})
	return statement, scan, err
}

// binder is the state of one statement.
type binder struct {
	Context
	plan    *plan.Statement
	origins []origin     // by ColumnID
	params  []*expr.Expr // one node for each $n, which its first use gives a type

	subqueryNames map[*sql.Subquery]string // of their one column
	closings      expr.ColumnSet           // the bounds of the windows that machines give as they end
	lacksHistory  *catalog.Relation        // a stream that it reads once, reported last so as to hide no other mistake
	identities
	lastRights    catalog.Rights
	inquirer      *pgcatalog.Inquirer
	screens       map[*plan.Scan]screen
	securing      []securing   // outermost first
	inlining      []catalog.ID // the routines whose bodies are being bound, outermost first
	volatileCalls int          // bound so far, as are writes: a part has one if binding it moves the count
	writeCount    int
	repeatedBytes int
	sharedCount   int // the last ID of a With or a Recursive
}

// origin is where a column of the plan comes from.
type origin struct {
	scope *scope // the innermost query whose rows have it
	entry *entry // if it comes from that query's FROM
}

func (c Context) bind(build func(*scope) result) (statement *plan.Statement, err error) {
	defer catch(&err)
	s := c.begin()
	s.finish(build(s))
	return s.plan, nil
}

// begin returns the outermost scope of a new statement.
func (c Context) begin() *scope {
	b := &binder{Context: c, plan: &plan.Statement{}, origins: make([]origin, 1, 8)}
	b.plan.Columns = make([]value.Field, 1, 8)
	for _, t := range c.Params {
		b.params = append(b.params, &expr.Expr{Op: expr.OpParam, Type: t, Param: len(b.params)})
	}
	actor := c.Actor.OrAdministrator()
	b.noteActor(actor)
	s := &scope{binder: b, source: &source{zone: cmp.Or(c.Zone, time.UTC), authority: authority{actor.Role, actor, c.Kept}}}
	return s.withGiven()
}

// finish makes r the result of the statement.
func (b *binder) finish(r result) {
	if stream := b.lacksHistory; stream != nil {
		err := sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "stream %q keeps no history to query", stream.Name)
		panic(raise(err.WithHint("Use SUBSCRIBE for its events as they come, or keep them: "+
			"ALTER STREAM %s SET (retention = '1 hour').", sql.QuoteIdentifier(stream.Name)), 0))
	}
	r = r.settled()
	if b.Scrutiny == Blind {
		r.node = filter(r.node, boolean(false))
	}
	b.plan.Root, b.plan.Output = r.node, r.ids()
	if !r.silent {
		b.plan.Fields = r.fields()
		b.traceFields()
	}
	for _, param := range b.params {
		if param.Type.Is(value.Unknown) {
			fail(0, sqlerr.IndeterminateDatatype, "could not determine data type of parameter $%d", param.Param+1)
		}
		b.plan.Params = append(b.plan.Params, param.Type.Plain())
	}
}

func (s *scope) statement(statement sql.Statement) result {
	switch statement := statement.(type) {
	case *sql.Query:
		return s.query(statement)
	case *sql.Insert:
		return s.with(statement.With, func(s *scope) result { return s.child().insert(statement) })
	case *sql.Update:
		return s.with(statement.With, func(s *scope) result { return s.child().update(statement) })
	case *sql.SetVariable:
		return s.setVariable(statement)
	case *sql.Delete:
		return s.with(statement.With, func(s *scope) result { return s.child().delete(statement) })
	}
	panic(raise(sqlerr.Unsupported("planning this kind of statement"), statement.Position()))
}

// newColumn adds a column that the rows of this query have.
func (s *scope) newColumn(name string, t value.Type) expr.ColumnID {
	if len(s.origins) > maxPlanColumns {
		fail(0, sqlerr.StatementTooComplex, "the statement's plan has more than %d columns", maxPlanColumns)
	}
	s.origins = append(s.origins, origin{scope: s})
	return s.plan.NewColumn(name, t)
}

// newColumns adds a column for each field.
func (s *scope) newColumns(fields []value.Field) []expr.ColumnID {
	ids := make([]expr.ColumnID, len(fields))
	for i, field := range fields {
		ids[i] = s.newColumn(field.Name, field.Type)
	}
	return ids
}

// repeat accounts for binding the text of a view or a common table once more.
func (b *binder) repeat(text string) {
	if b.repeatedBytes += len(text); b.repeatedBytes > maxRepeatedBytes {
		fail(0, sqlerr.StatementTooComplex,
			"the statement's views, functions and WITH queries expand to more than %d bytes", maxRepeatedBytes)
	}
}

func addOnce[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
