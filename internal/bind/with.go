package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// commonTable is a query of a WITH clause. It is bound afresh for each use, so that each can be planned on
// its own, unless running it twice would show.
type commonTable struct {
	*sql.CommonTable
	clause *withClause

	binding bool          // a use now is a use within itself
	fields  []value.Field // nil until it has been bound once
	silent  bool
	spare   *result // that first binding, until a use takes it
	shared  int     // the ID of its With, if it has one

	working *recursion // while its recursive term is being bound
}

type withClause struct {
	scope     *scope // in which all its tables are visible
	recursive bool
	places    map[*commonTable]int
	shared    []plan.With // each may recall those before it
}

// recursion is the rows that a recursive term reads.
type recursion struct {
	scope  *scope // around the term
	id     int
	fields []value.Field
	used   bool
}

// with binds a WITH clause, which may be nil, and then the statement that it belongs to.
func (s *scope) with(with *sql.With, body func(*scope) result) result {
	if with == nil {
		return body(s)
	}
	inner := s.child()
	clause := &withClause{scope: inner, recursive: with.Recursive}
	tables := make([]commonTable, len(with.Tables))
	for i := range tables {
		tables[i] = commonTable{CommonTable: &with.Tables[i], clause: clause}
		name := with.Tables[i].Name
		if inner.common[name.Text] != nil {
			fail(name.Pos, sqlerr.DuplicateAlias, "WITH query name %q specified more than once", name.Text)
		}
		inner.common, clause.places = put(inner.common, name.Text, &tables[i]), put(clause.places, &tables[i], i)
	}
	for i := range tables {
		tables[i].define()
	}
	r := body(inner)
	if len(clause.shared) > 0 {
		r = r.computed()
	}
	for _, shared := range slices.Backward(clause.shared) {
		shared.Body = r.node
		r.node = &shared
	}
	return r
}

// findCommonTable returns the common table that a name means, or nil. Without RECURSIVE, one sees only those
// that come before it in its clause.
func (s *scope) findCommonTable(name sql.QualifiedName) *commonTable {
	if name.Schema != "" {
		return nil
	}
	var within *commonTable
	for ; s != nil; s = s.parent {
		if t := s.common[name.Name]; t != nil {
			c := t.clause
			if c.recursive || within == nil || within.clause != c || c.places[t] < c.places[within] {
				return t
			}
		}
		within = s.defines
	}
	return nil
}

// define binds the table for the first time, if that is still to do.
func (t *commonTable) define() {
	if t.fields != nil {
		return
	}
	s := t.clause.scope
	_, reads := t.Statement.(*sql.Query)
	if !reads && (s.parent.parent != nil || s.source.stored != nil) {
		fail(t.Name.Pos, sqlerr.FeatureNotSupported,
			"WITH clause containing a data-modifying statement must be at the top level")
	}
	volatileCalls := s.volatileCalls
	r := t.bind()
	t.fields, t.silent = r.fields(), r.silent
	if reads && s.volatileCalls == volatileCalls {
		t.spare = &r
		return
	}
	s.sharedCount++
	t.shared = s.sharedCount
	t.clause.shared = append(t.clause.shared, plan.With{ID: t.shared, Shared: r.arm()})
}

func (t *commonTable) bind() (r result) {
	s := t.clause.scope.child()
	s.defines, t.binding = t, true
	if q, ok := t.Statement.(*sql.Query); ok && t.clause.recursive && isUnion(q) {
		r = s.with(q.With, func(s *scope) result { return s.child().recursive(t, q) })
	} else {
		r = s.statement(t.Statement)
	}
	t.binding = false
	return t.named(r.settled())
}

func isUnion(q *sql.Query) bool {
	op, ok := q.Body.(*sql.SetOperation)
	return ok && op.Op == sql.Union
}

// named gives r's first columns the names that the table lists.
func (t *commonTable) named(r result) result {
	if len(t.Columns) > len(r.columns) {
		fail(t.Name.Pos, sqlerr.InvalidColumnReference, "WITH query %q has %d columns available but %d columns specified",
			t.Name.Text, len(r.columns), len(t.Columns))
	}
	for i, name := range t.Columns {
		r.columns[i].name = name.Text
	}
	return r
}

// useCommonTable returns a table's rows, in columns of their own.
func (s *scope) useCommonTable(t *commonTable, position int) result {
	if t.binding {
		return s.useWorkingTable(t, position)
	}
	t.define()
	switch spare := t.spare; {
	case t.silent:
		fail(position, sqlerr.FeatureNotSupported, "WITH query %q does not have a RETURNING clause", t.Name.Text)
	case t.shared != 0:
		return s.recall(t.shared, t.fields)
	case spare != nil:
		t.spare = nil
		return *spare
	}
	s.repeat(t.Statement.SQL())
	return t.bind()
}

func (s *scope) recall(id int, fields []value.Field) result {
	ids := s.newColumns(fields)
	return s.produced(&plan.Recall{ID: id, Columns: ids}, ids)
}

// recursive binds a union that may read itself.
func (s *scope) recursive(t *commonTable, q *sql.Query) result {
	op := q.Body.(*sql.SetOperation)
	start := t.named(s.query(op.Left))
	s.sharedCount++
	working := &recursion{scope: s, id: s.sharedCount, fields: start.fields()}
	for i, field := range working.fields {
		if field.Type.Is(value.Unknown) {
			working.fields[i].Type = value.Text.Type()
		}
	}
	t.working = working
	step := s.query(op.Right)
	t.working = nil
	if !working.used {
		return s.child().ordered(s.combine(op, start, step), q)
	}
	if q.OrderBy != nil || q.Limit != nil || q.Offset != nil || q.Locking != nil {
		panic(raise(sqlerr.Unsupported("ORDER BY, LIMIT, OFFSET or FOR UPDATE in a recursive query"), q.Pos))
	}
	start = start.settled()
	for i, field := range commonFields(op, start, step) {
		if first := working.fields[i].Type; withoutFields(first) != withoutFields(field.Type) {
			err := sqlerr.New(sqlerr.DatatypeMismatch,
				"recursive query %q column %d has type %s in non-recursive term but type %s overall",
				t.Name.Text, i+1, first, field.Type)
			panic(raise(err.WithHint("Cast the output of the non-recursive term to the correct type."), op.Left.Pos))
		}
	}
	node := &plan.Recursive{ID: working.id, Start: start.arm(), Distinct: !op.All}
	node.Step, node.Columns = step.convert(working.fields, op.Right.Pos).arm(), s.newColumns(working.fields)
	return s.produced(node, node.Columns)
}

// useWorkingTable binds a table's use of itself. That is allowed once, and only where more rows in give more out.
func (s *scope) useWorkingTable(t *commonTable, position int) result {
	name, working := t.Name.Text, t.working
	misplaced := func(where string) {
		fail(position, sqlerr.InvalidRecursion, "recursive reference to query %q must not appear %s", name, where)
	}
	for outer := s; outer.defines != t; outer = outer.parent {
		if outer.defines != nil && outer.defines.clause == t.clause {
			panic(raise(sqlerr.Unsupported("mutual recursion between WITH items"), position))
		}
	}
	switch q, ok := t.Statement.(*sql.Query); {
	case !ok || !isUnion(q):
		fail(t.Name.Pos, sqlerr.InvalidRecursion,
			"recursive query %q does not have the form non-recursive-term UNION [ALL] recursive-term", name)
	case working == nil:
		misplaced("within its non-recursive term")
	case working.used:
		misplaced("more than once")
	}
	for outer := s; outer != working.scope; outer = outer.parent {
		if outer.clause.noRecursion != "" {
			misplaced("within " + outer.clause.noRecursion)
		}
	}
	working.used, s.recurs = true, true
	return s.recall(working.id, working.fields)
}
