package bind

import (
	"cmp"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var callClause = clause{name: "CALL arguments"}

// Calls binds CALL as a query with a row for each call. That has the procedure's arguments, and then the key that places
// it. Table is what the statement is ON, or nil.
func (c Context) Calls(statement *sql.CallProcedure) (bound *plan.Statement, procedure, table *catalog.Relation, err error) {
	bound, err = c.bind(func(s *scope) result {
		s = s.child()
		node, key := oneRow(), []column(nil)
		if on := statement.On; on != nil && on.Table != nil {
			table = s.placing(on.Table)
			node, key = s.placed(on, table)
		}
		call := statement.Call
		s.clause = callClause
		args := s.exprs(call.Args)
		var places []int
		procedure, places = s.chooseProcedure(call, args)
		var columns []column
		for _, arg := range s.passTo(call, procedure, args, places) {
			columns = append(columns, column{expr: arg})
		}
		return result{node: node, scope: s, columns: append(columns, key...)}
	})
	return bound, procedure, table, err
}

func (s *scope) chooseProcedure(call *sql.Call, args []*expr.Expr) (*catalog.Relation, []int) {
	own := s.Catalog.Routines(s.Path, call.Schema, call.Name)
	i, places := chooseAmong(call, own, args, false)
	if i < 0 {
		fields := make([]value.Field, len(args))
		for i, arg := range args {
			fields[i].Type = arg.Type.Plain()
		}
		name := sql.QualifiedName{Schema: call.Schema, Name: call.Name}
		err := sqlerr.New(sqlerr.UndefinedFunction, "procedure %s does not exist", catalog.Signature(name.String(), fields))
		if own == nil {
			panic(raise(err.Suggest(call.Name, s.routineNames()), call.Pos))
		}
		panic(raise(err.WithHint("There is %s.", own[0].Signature()), call.Pos))
	} else if own[i].Kind != catalog.Procedure {
		panic(raise(sqlerr.New(sqlerr.WrongObjectType, "%s is not a procedure", own[i].Signature()).WithHint("Use SELECT."), call.Pos))
	}
	return own[i], places
}

func (s *scope) placing(ref *sql.TableRef) *catalog.Relation {
	r, _ := s.findRelation(ref.QualifiedName)
	if !r.Stored() || r.Variable {
		fail(ref.Pos, sqlerr.WrongObjectType, "%q is not a table or a stream", r.Name)
	}
	return r
}

// placed returns the keys or the rows that a procedure is called for, and the key of each. It puts them in scope.
func (s *scope) placed(on *sql.Placement, table *catalog.Relation) (node plan.Node, key []column) {
	slots := placingSlots(table)
	if on.Keys == nil {
		node = s.where(s.from(nil, []sql.FromItem{on.Table}), on.Where)
		for _, slot := range slots {
			key = append(key, s.entries[0].columns[slot])
		}
		return node, key
	} else if slots == nil {
		fail(on.Table.Pos, sqlerr.InvalidColumnReference, "%s %q has neither a partition key nor a primary key", table.Kind, table.Name)
	}
	parts := make([]catalog.Column, len(slots))
	for i, slot := range slots {
		parts[i] = table.Columns[slot]
	}
	keys := s.keysOf(on.Keys, parts)
	s.entries = []*entry{s.resultEntry(cmp.Or(on.Table.Alias.Name, table.Name), keys)}
	return keys.node, s.entries[0].columns
}

// placingSlots returns the partition key of a relation or, if it has none, any primary key.
func placingSlots(r *catalog.Relation) (slots []int) {
	if r.Partitioned() {
		return r.Partitioning.Slots
	} else if r.HasPrimaryKey() {
		for _, part := range r.Indexes[0].Parts {
			slots = append(slots, part.Slot)
		}
	}
	return slots
}

// keysOf binds a query whose rows take the names and the types of some columns, as they would in an INSERT.
func (s *scope) keysOf(q *sql.Query, parts []catalog.Column) result {
	fields := make([]value.Field, len(parts))
	for i, part := range parts {
		fields[i] = value.Field{Name: part.Name, Type: part.Type}
	}
	assigned := func(row []*expr.Expr) []*expr.Expr {
		if len(row) != len(parts) {
			fail(q.Pos, sqlerr.SyntaxError, "wrong number of values in a key: %d instead of %d", len(row), len(parts))
		}
		for i, e := range row {
			row[i] = assign(e, parts[i], q.Pos)
		}
		return row
	}
	if values, plain := q.Body.(*sql.Values); plain && q.Source == "" {
		inner := s.child()
		inner.clause = callClause
		rows, ids := inner.rows(values, inner.expr), inner.newColumns(fields)
		for _, row := range rows {
			assigned(row)
		}
		return inner.produced(&plan.Values{Columns: ids, Rows: rows}, ids)
	}
	keys := s.query(q)
	for i, e := range assigned(exprsOf(keys.columns)) {
		keys.columns[i] = column{name: parts[i].Name, expr: e}
	}
	return keys.settled()
}

// Reduction binds the query that is supplied the results of a procedure, and gives an aggregate of them.
func (c Context) Reduction(procedure *catalog.Relation, aggregate sql.QualifiedName) (*plan.Statement, error) {
	return c.bind(func(s *scope) result {
		at := aggregate.Node
		if procedure.Routine.Result.Is(value.Void) {
			fail(at.Pos, sqlerr.DatatypeMismatch, "procedure %s returns nothing to reduce", procedure.Signature())
		}
		s = s.child()
		results := &plan.Supplied{Columns: s.newColumns([]value.Field{{Name: "result", Type: procedure.Routine.Result}})}
		s.entries = []*entry{s.adopt(&entry{columns: s.columnsOf(results.Columns)})}
		call := &sql.Call{Node: at, Schema: aggregate.Schema, Name: aggregate.Name, Args: []sql.Expr{&sql.ColumnRef{Node: at, Name: "result"}}}
		out := &output{scope: s, entry: entry{columns: s.targets(selectClause, []sql.Target{{Expr: call, Alias: procedure.Name}})}}
		if len(s.aggregates) == 0 {
			fail(at.Pos, sqlerr.WrongObjectType, "%s is not an aggregate function", aggregate)
		}
		return out.arrange(s.aggregate(results, nil, out), nil)
	})
}
