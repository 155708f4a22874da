package bind

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// functionTable binds calls in FROM. Their rows lie side by side.
func (s *scope) functionTable(table *sql.FunctionTable) (plan.Node, *entry) {
	if call := filteredName(table); call != nil && s.namesRelation(call) {
		return s.filteredStream(call, table.Alias, false)
	}
	if table.ColumnTypes != nil {
		panic(raise(sqlerr.Unsupported("a column definition list"), table.Alias.Pos))
	}
	if call := asSliceCall(table.Functions[0]); call != nil && len(table.Functions) == 1 {
		return s.slicedTable(call, table)
	}
	defer s.blameStream(filteredName(table))
	calls := splitUnnest(table.Functions)
	name := cmp.Or(table.Alias.Name, s.columnName(calls[0]))
	expand, e := &plan.Expand{}, &entry{name: name}
	for _, call := range calls {
		fallback := s.columnName(call)
		if len(calls) == 1 {
			fallback = name
		}
		set := s.rowsOf(call)
		fields := fieldsOf(set, fallback)
		ids := s.newColumns(fields)
		expand.Calls, expand.Columns = append(expand.Calls, set), append(expand.Columns, ids)
		e.columns = append(e.columns, s.columnsOf(ids)...)
	}
	if table.Ordinality {
		expand.Ordinality = s.newColumn("ordinality", value.Int8.Type())
		e.columns = append(e.columns, s.columnsOf([]expr.ColumnID{expand.Ordinality})...)
	}
	p := s.project(expand)
	e.columns = p.spread(e.columns)
	e.scalar = len(e.columns) == 1 && !expand.Calls[0].Type.Is(value.Record)
	return p.done(), s.adopt(e).renamed(table.Alias)
}

// splitUnnest reads unnest(a, b) as unnest(a), unnest(b).
func splitUnnest(functions []sql.Expr) (calls []sql.Expr) {
	for _, f := range functions {
		call, ok := f.(*sql.Call)
		if !ok || call.Name != "unnest" || len(call.Args) < 2 {
			calls = append(calls, f)
			continue
		}
		for _, arg := range call.Args {
			calls = append(calls, &sql.Call{Node: call.Node, Name: call.Name, Args: []sql.Expr{arg}})
		}
	}
	return calls
}

// rowsOf binds a call in FROM as one that returns a set: a plain value is a set of one.
func (s *scope) rowsOf(call sql.Expr) *expr.Expr {
	before := s.setCalls
	e := typed(s.exprIn(clause{name: "functions in FROM", sets: true}, call))
	sets := s.setCalls - before
	s.setCalls = before
	switch {
	case sets == 0:
		return &expr.Expr{Op: expr.OpCall, Type: e.Type, Func: singleRow, Args: []*expr.Expr{e}}
	case sets > 1 || !isSet(e):
		fail(call.Position(), sqlerr.FeatureNotSupported, "set-returning functions must appear at top level of FROM")
	}
	return e
}

var singleRow = &expr.Func{
	Name: "row_of",
	Expand: func(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
		return yield(args)
	},
}

func isSet(e *expr.Expr) bool { return e.Op == expr.OpCall && e.Func.Expand != nil }

// fieldsOf returns the columns that a set-returning call gives. A lone one may need a name.
func fieldsOf(set *expr.Expr, name string) []value.Field {
	if set.Func.Columns != nil {
		return set.Func.Columns
	}
	return []value.Field{{Name: name, Type: set.Type}}
}

// spread replaces each column that is a record by its fields.
func (p *projection) spread(columns []column) (spread []column) {
	for _, c := range columns {
		if !c.expr.Type.Is(value.Record) {
			spread = append(spread, c)
			continue
		}
		fields := recordFields(c.expr, 0)
		for i, field := range fields {
			fields[i].expr = p.ref(field.name, field.expr)
		}
		spread = slices.Concat(spread, fields)
	}
	return spread
}

// columnsOf returns columns of the plan under their own names.
func (s *scope) columnsOf(ids []expr.ColumnID) []column {
	columns := make([]column, len(ids))
	for i, id := range ids {
		columns[i] = column{name: s.plan.Columns[id].Name, expr: s.plan.Ref(id)}
	}
	return columns
}
