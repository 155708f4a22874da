package bind

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// filteredName returns the one call of an item of FROM if it has the form of a name with filters, or else nil.
func filteredName(item sql.FromItem) *sql.Call {
	table, ok := item.(*sql.FunctionTable)
	if !ok || len(table.Functions) != 1 || table.Ordinality || table.ColumnTypes != nil {
		return nil
	}
	c, ok := table.Functions[0].(*sql.Call)
	if !ok || c.Star || c.Distinct || c.Variadic || c.ArgNames != nil || c.OrderBy != nil || c.Filter != nil ||
		c.Over != nil {
		return nil
	}
	for _, arg := range c.Args {
		if _, ok := arg.(*sql.TableArgument); ok {
			return nil
		}
	}
	return c
}

func calledName(call *sql.Call) sql.QualifiedName {
	return sql.QualifiedName{Node: call.Node, Schema: call.Schema, Name: call.Name}
}

// namesRelation reports whether a call in FROM is a relation with filters. A stream hides a function of its name, and
// a function hides any other relation.
func (s *scope) namesRelation(call *sql.Call) bool {
	name := calledName(call)
	if s.findCommonTable(name) != nil {
		return !isFunction(call)
	}
	r, _ := s.lookupRelation(name)
	return r != nil && (r.Kind == catalog.Stream || !isFunction(call))
}

func isFunction(call *sql.Call) bool {
	return asSliceCall(call) != nil || isBuiltIn(call.Schema) && slices.Contains(function.Names(), call.Name)
}

// blameStream, when deferred, takes a call of no function whose arguments name unknown columns for a misspelt stream.
func (s *scope) blameStream(call *sql.Call) {
	caught := recover()
	if f, ok := caught.(failure); ok && call != nil && f.err.Code == sqlerr.UndefinedColumn && !isFunction(call) {
		s.findRelation(calledName(call))
	}
	if caught != nil {
		panic(caught)
	}
}

// filteredStream binds name(filter, ...). The filters see only that item of this FROM.
func (s *scope) filteredStream(call *sql.Call, alias sql.Alias, late bool) (plan.Node, *entry) {
	node, e := s.tableRef(&sql.TableRef{QualifiedName: calledName(call), Alias: alias})
	if !plan.Events(node) {
		err := sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream, so it takes no filter in parentheses", call.Name)
		panic(raise(err.WithHint("Write the condition in WHERE."), call.Pos))
	}
	if late {
		s.makeLate(node, call.Pos)
	}
	entries := s.entries
	s.entries = []*entry{e}
	tests := make([]*expr.Expr, len(call.Args))
	for i, arg := range call.Args {
		tests[i] = s.condition(clause{name: "a stream's filter"}, "a stream's filter", arg)
	}
	s.entries = entries
	return filter(node, expr.And(tests...)), e
}

// makeLate turns the scan of a stream, which has just been made, into that of its late events.
func (s *scope) makeLate(node plan.Node, position int) {
	scan, ok := unscreened(node).(*plan.Scan)
	if !ok || scan.Relation.Kind != catalog.Stream || scan.Relation.Timing.Slot == 0 {
		err := sqlerr.New(sqlerr.WrongObjectType, "only a stream with a time column has late events")
		panic(raise(err.WithHint("Write #late after the name of a stream made WITH (time = column)."), position))
	}
	if !s.Kept {
		err := sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "late events are no part of a stream's history")
		panic(raise(err.WithHint("Use SUBSCRIBE, or keep them in a derived stream that has a retention."), position))
	}
	scan.Late = true
}

// windowed binds an item that has windows.
func (s *scope) windowed(item *sql.Windowed) (plan.Node, []*entry) {
	windows := item.Windows
	if len(windows) == 1 && windows[0].Name.Text == catalog.Arrivals && (s.Parts || s.source.stored != nil) {
		node, entries := s.windowedInput(item, true)
		unscreened(node).(*plan.Scan).All = true
		return node, entries
	}
	late := len(windows) > 0 && windows[0].Name.Text == "late"
	if late {
		if windows[0].Args != nil {
			fail(windows[0].Name.Pos, sqlerr.SyntaxError, "#late takes no arguments")
		}
		windows = windows[1:]
	}
	node, entries := s.windowedInput(item, late)
	if len(windows) == 0 {
		return node, entries
	}
	position := windows[0].Name.Pos
	if !plan.Events(node) {
		err := sqlerr.New(sqlerr.WrongObjectType, "a window needs events, and %s has rows that stay",
			cmp.Or(entries[0].name, "this"))
		panic(raise(err.WithHint("Choose rows with WHERE, as in placed > now() - interval '1 hour', or with ORDER BY "+
			"and LIMIT. To window their changes, first make a stream of them: CREATE STREAM name AS SELECT ..."), position))
	}
	return s.dataWindow(node, entries, windows), entries
}

// windowedInput binds what comes before the windows, under the alias that comes after them.
func (s *scope) windowedInput(item *sql.Windowed, late bool) (plan.Node, []*entry) {
	alias := func(inner sql.Alias) sql.Alias {
		if inner.Name != "" && item.Alias.Name != "" {
			fail(item.Alias.Pos, sqlerr.SyntaxError, "an item of FROM can have only one alias")
		} else if inner.Name != "" {
			return inner
		}
		return item.Alias
	}
	input := item.Input
	switch inner := input.(type) {
	case *sql.TableRef:
		input = &sql.TableRef{QualifiedName: inner.QualifiedName, Alias: alias(inner.Alias)}
	case *sql.DerivedTable:
		input = &sql.DerivedTable{Node: inner.Node, Query: inner.Query, Lateral: inner.Lateral, Alias: alias(inner.Alias)}
	case *sql.FunctionTable:
		if call := filteredName(inner); call != nil && (s.namesRelation(call) || !isFunction(call)) {
			node, e := s.filteredStream(call, alias(inner.Alias), late)
			return node, []*entry{e}
		}
	case *sql.Join:
		err := sqlerr.Unsupported("a window on a join")
		panic(raise(err.WithHint("Give each stream its own window, or put the join in a subquery."), item.Pos))
	}
	node, entries := s.fromItem(input)
	if late {
		s.makeLate(node, item.Pos)
	}
	if input == item.Input && item.Alias.Name != "" {
		e := entries[len(entries)-1]
		e.name = item.Alias.Name
		e.renamed(item.Alias)
	}
	return node, entries
}

// machineInput lays out the events of some entries for a machine that gives them back.
type machineInput struct {
	*projection
	entries []*entry
	columns []expr.ColumnID // by slot
}

// layOut puts first the given values that are not among the entries' columns, so that a stream may gain more of those.
func (s *scope) layOut(node plan.Node, entries []*entry, values []*expr.Expr, position int) *machineInput {
	in := &machineInput{projection: s.project(node), entries: entries}
	var own []expr.ColumnID
	for _, e := range entries {
		for _, c := range e.columns {
			own = addOnce(own, c.expr.Column)
		}
	}
	for _, v := range values {
		if id := in.key(v); !slices.Contains(own, id) {
			in.columns = addOnce(in.columns, id)
		}
	}
	in.columns = append(in.columns, own...)
	if !plan.Outer(in.done()).Empty() {
		err := sqlerr.Unsupported("a window whose events or keys depend on the row of another query")
		panic(raise(err.WithHint("Move the condition to WHERE, which applies after the window."), position))
	}
	return in
}

// slot returns where one of the values that it was laid out for is.
func (in *machineInput) slot(v *expr.Expr) int { return slices.Index(in.columns, in.key(v)) }

// through returns a node without its machine, whose rows have the given columns and then those of the input. The
// entries then stand for those rows.
func (in *machineInput) through(first ...expr.ColumnID) *plan.Temporal {
	node := &plan.Temporal{Inputs: []plan.Arm{{Input: in.done(), Columns: in.columns}}, Columns: first}
	after := make(map[expr.ColumnID]expr.ColumnID, len(in.columns))
	for _, id := range in.columns {
		after[id] = in.newColumn(in.plan.Columns[id].Name, in.plan.Columns[id].Type)
		node.Columns = append(node.Columns, after[id])
	}
	for _, e := range in.entries {
		e.lockable, e.padded = lockable{}, nil
		for i, c := range e.columns {
			e.columns[i].expr = expr.Column(after[c.expr.Column], c.expr.Type)
			in.origins[after[c.expr.Column]].entry = e
		}
	}
	return node
}
