package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// DefineStream binds the query of a derived stream, and returns the stream's columns. It sets the Query of r, which
// is not yet in a catalog, and its Trigger if it needs one and has none.
func (c Context) DefineStream(r *catalog.Relation, q *sql.Query) ([]value.Field, error) {
	return c.define(r, q.Source, func(s *scope) result { return s.events(s.query(q).settled(), r) })
}

// DefineRule is DefineStream for a rule, whose Target it also sets. It returns the values that the INSERT is given,
// under the names of the columns that they are for.
func (c Context) DefineRule(r *catalog.Relation, insert *sql.Insert) ([]value.Field, error) {
	return c.define(r, insert.Source, func(s *scope) result {
		rows := s.ruleSource(r, insert)
		node := s.ruleInsertion(insert, rows)
		if r.Target = node.Table.ID; !node.Table.NeedsTransaction() {
			s.sent(node)
		}
		return rows
	})
}

func (c Context) define(r *catalog.Relation, text string, build func(*scope) result) ([]value.Field, error) {
	c.Kept = true
	statement, err := c.bind(func(s *scope) result {
		s.source.recording = true
		rows := build(s)
		r.Query = s.source.definition(text)
		return rows
	})
	if err != nil {
		return nil, err
	}
	return statement.Fields, nil
}

// Rule binds a derived stream or a rule as a query that gives events. For a stream they have a value for each slot
// from catalog.FirstEventSlot on. For a rule with a queue they are the rows that RuleInsert is to be supplied.
func (c Context) Rule(r *catalog.Relation) (*plan.Statement, error) {
	c = c.As(r)
	if c.Kept = true; r.Derived() {
		return c.bind(func(s *scope) result { return s.events(s.storedQuery(r.Query, s.source.authority, true), r) })
	}
	return c.storedRule(r, func(s *scope, insert *sql.Insert) result {
		rows := s.ruleSource(r, insert)
		if !r.Received() {
			return s.sent(s.ruleInsertion(insert, rows))
		}
		s.require(catalog.Insert, c.Catalog.Relation(r.Target))
		return rows
	})
}

// RuleInsert binds the INSERT of a rule into a table, to be run once on supplied rows, which have the rule's Columns.
func (c Context) RuleInsert(r *catalog.Relation) (*plan.Statement, error) {
	return c.As(r).storedRule(r, func(s *scope, insert *sql.Insert) result {
		input := &plan.Supplied{Columns: s.rowColumns(r)}
		node := s.ruleInsertion(insert, s.produced(input, input.Columns))
		s.writes(node.Table)
		return s.returning(node, nil)
	})
}

func (c Context) storedRule(r *catalog.Relation, build func(*scope, *sql.Insert) result) (*plan.Statement, error) {
	return c.bind(func(s *scope) result {
		defer forgetPosition()
		insert, err := sql.ParseRule(r.Query.SQL)
		check(err, 0)
		s = s.reopen(r.Query)
		s.source.fixed = true
		rows := build(s, insert).settled()
		pinning{s.source.zone, true}.plan(rows.node)
		return rows
	})
}

// explainInsert returns a better error for an INSERT that has failed to bind, if it looks meant to go on for ever, as
// it would in Esper: its query can be kept, but cannot run once.
func (c Context) explainInsert(insert *sql.Insert, err error) error {
	if insert.Query == nil {
		return err
	}
	query := func(s *scope) result { return s.ruleQuery(insert) }
	name, kept := insert.Table.QualifiedName, c
	kept.Kept = true
	if bound, failed := kept.bind(query); failed != nil || !plan.Remembers(bound.Root) {
		return err
	}
	continuous := sqlerr.Unsupported("a continuous INSERT without a name").At(insert.Pos)
	if _, failed := c.bind(query); failed == nil {
		return err
	} else if c.Catalog.Lookup(c.Path, name.Schema, name.Name) == nil {
		return continuous.WithHint("Use CREATE STREAM %s AS SELECT ...", name)
	}
	return continuous.WithHint("Use CREATE RULE name AS INSERT INTO %s SELECT ...", name)
}

func (s *scope) ruleQuery(insert *sql.Insert) result {
	return s.with(insert.With, func(s *scope) result { return s.query(insert.Query) })
}

// events returns the events that a settled result is to a derived stream or a rule: its own, or else its changes.
func (s *scope) events(rows result, r *catalog.Relation) result {
	given := r.Trigger != catalog.Trigger{}
	switch events := plan.Events(rows.node); {
	case len(s.plan.Writes) > 0:
		panic(raise(sqlerr.Unsupported("a %s whose query writes or locks rows", r.Kind), 0))
	case events && given:
		err := sqlerr.New(sqlerr.InvalidObjectDefinition, "the query gives events, which do not enter, stay or leave")
		panic(raise(err.WithHint("The options on and hold are for a query over a window, a table or an aggregate."), 0))
	case events:
		return rows
	case !given && !s.source.recording:
		fail(0, sqlerr.InvalidObjectDefinition, "the query no longer gives events")
	case !given:
		r.Trigger.Enter = true
	}
	t, fields := r.Trigger, rows.fields()
	alert := temporal.Alert{Width: len(fields), Enter: t.Enter, Change: t.Change, Leave: t.Leave}
	if alert.Hold = t.Hold.Microseconds(); alert.Labelled() {
		fields = append(fields, value.Field{Name: "_on", Type: value.Text.Type()})
	}
	node := &plan.Temporal{Inputs: []plan.Arm{rows.arm()}, Columns: s.newColumns(fields), Machine: alert}
	return s.produced(node, node.Columns)
}

// ruleSource binds the events that a rule inserts, settled, under the names of the columns that they are for.
func (s *scope) ruleSource(r *catalog.Relation, insert *sql.Insert) result {
	rows := s.ruleQuery(insert)
	target := s.insertable(insert.Table.QualifiedName, "insert into")
	if slices.ContainsFunc(s.source.uses, func(use *catalog.Use) bool { return use.ID == target.ID }) {
		panic(raise(catalog.Cycle(r, target, r), insert.Table.Pos))
	}
	in := s.child().newInsertion(target, insert.Table, insert.Columns)
	for place, c := range rows.columns[:min(len(rows.columns), len(in.slots))] {
		if c.expr.Type.Is(value.Unknown) && (insert.Columns == nil || insert.Columns[place].Indexes == nil) {
			rows.columns[place].expr = assign(c.expr, target.Columns[in.slots[place]], insert.Query.Pos)
		}
	}
	width := len(rows.columns)
	rows = s.events(rows.settled(), r)
	if len(rows.columns) > width && width == len(in.slots) {
		err := sqlerr.New(sqlerr.SyntaxError, "INSERT has no target column for _on")
		panic(raise(err.WithHint("A rule on change or leave gives one more value last, which says which it is."), 0))
	}
	in.checkWidth(len(rows.columns), insert.Query.Pos)
	for place, slot := range in.slots[:len(rows.columns)] {
		rows.columns[place].name = target.Columns[slot].Name
		in.row.reads(slot)
	}
	return rows
}

// ruleInsertion binds a rule's INSERT over rows that stand for those of its query.
func (s *scope) ruleInsertion(insert *sql.Insert, rows result) *plan.Insert {
	target, _ := s.findRelation(insert.Table.QualifiedName)
	in := s.child().newInsertion(target, insert.Table, insert.Columns)
	node := in.complete(in.take(rows.node, exprsOf(rows.columns), func(int) int { return insert.Query.Pos }), insert)
	s.secure(node, namesKey(insert.OnConflict))
	return node
}

// sent returns the events that an insert into a stream would send.
func (s *scope) sent(insert *plan.Insert) result {
	stream, row := insert.Table, insert.Row
	given := &plan.Compute{Input: insert.Input}
	for slot := catalog.FirstEventSlot; slot < len(row.Values); slot++ {
		if c := stream.Columns[slot]; row.Values[slot] == nil {
			err := sqlerr.Unsupported("a rule that leaves column %q to its sequence", c.Name)
			panic(raise(err.WithDetail("A rule must give the same events when it is replayed."), 0))
		} else if c.Generated == nil {
			given.Columns = append(given.Columns, plan.Computed{Column: row.Columns[slot], Expr: row.Values[slot]})
		}
	}
	given.Columns = append(given.Columns, row.Generated...)
	rows := s.produced(given, row.Columns[catalog.FirstEventSlot:])
	rows.columns[0].expr = s.constrained(rows.columns[0].expr, stream, row)
	return rows
}

// constrained returns e, but failing for a row that a stream does not accept. It is a value and not a filter, which
// a rewrite might move to where it would fail for rows that are never sent.
func (s *scope) constrained(e *expr.Expr, stream *catalog.Relation, row plan.NewRow) *expr.Expr {
	for i, c := range slices.Backward(stream.Checks) {
		e = require(e, row.Checks[i], sqlerr.New(sqlerr.CheckViolation,
			"new row for relation %q violates check constraint %q", stream.Name, c.Name))
	}
	for slot, c := range slices.Backward(stream.Columns) {
		if c.NotNull {
			present := expr.Test(expr.OpNot, expr.Test(expr.OpIsNull, s.plan.Ref(row.Columns[slot])))
			e = require(e, present, sqlerr.New(sqlerr.NotNullViolation,
				"null value in column %q of relation %q violates not-null constraint", c.Name, stream.Name))
		}
	}
	if row.Guard != nil {
		return when(row.Guard, e)
	}
	return e
}

// require returns e, but failing where a test is FALSE.
func require(e, test *expr.Expr, violation *sqlerr.Error) *expr.Expr {
	f := &expr.Func{Name: "unless " + violation.Message, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
		return func(env *expr.Env) (value.Value, error) {
			passed, err := args[0](env)
			if err != nil {
				return value.Null, err
			} else if !passed.IsNull() && !passed.Bool() {
				return value.Null, new(*violation)
			}
			return args[1](env)
		}
	}}
	return &expr.Expr{Op: expr.OpCall, Type: e.Type, Func: f, Args: []*expr.Expr{test, e}}
}
