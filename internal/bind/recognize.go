package bind

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/recognize"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// recognizer binds one MATCH_RECOGNIZE. Its scope has no entries: it finds the columns of rows itself, as terms.
type recognizer struct {
	*scope
	input *scope // whose entries are those of the events
	bound recognize.Clause

	terms  map[inputPlace]expr.ColumnID
	values []*expr.Expr // by term: what it reads of an event

	defining int         // the variable whose condition is being bound, or AnyVariable for a measure
	within   *navigation // the call whose arguments are being bound, if any
}

// inputPlace is a place whose slot is not yet known.
type inputPlace struct {
	recognize.Place
	value identity
}

// recognize binds an item that has a MATCH_RECOGNIZE clause.
func (s *scope) recognize(item *sql.Recognize) (plan.Node, *entry) {
	r := &recognizer{scope: s.child(), input: s.child()}
	r.parent, r.input.parent = s.withoutEntries(), s.withoutEntries()
	r.intercept = r.navigate
	program, err := recognize.Compile(item.Pattern)
	check(err, item.Pattern.Pos)
	r.bound = recognize.Clause{
		Matching: sql.Canonical(item.Matching), Program: program,
		AllMatches: item.AllMatches, Skip: item.Skip, Terminated: item.Terminated,
	}
	events := r.events(item)
	var keys []*expr.Expr
	for _, e := range item.PartitionBy {
		keys = append(keys, asKey(r.input.exprIn(clause{name: "PARTITION BY"}, e), e.Position()))
	}
	r.checkOrder(item.OrderBy)
	r.define(item.Define)
	fields := r.measures(item.Measures)

	in := r.input.layOut(events, r.input.entries, slices.Concat(keys, r.values), item.Pos)
	for _, key := range keys {
		r.bound.Partition = append(r.bound.Partition, in.slot(key))
	}
	for i, v := range r.values {
		r.bound.Terms[i].Slot = in.slot(v)
	}
	if e := item.Interval; e != nil {
		r.bound.Interval = asPeriod(s.setting(e, "INTERVAL"), "INTERVAL", e.Position())
	}
	s.checkSizes(&r.bound, item.Pos, r.bound.Interval, r.bound.WindowPeriod, r.bound.WindowLength)
	node := &plan.Temporal{
		Inputs: []plan.Arm{{Input: in.done(), Columns: in.columns}}, Columns: s.newColumns(fields), Machine: &r.bound,
	}
	return node, s.resultEntry(item.Alias.Name, s.produced(node, node.Columns)).renamed(item.Alias)
}

// withoutEntries returns the scope as an item of its FROM sees it that is not lateral.
func (s *scope) withoutEntries() *scope {
	hidden := *s
	hidden.entries = nil
	return &hidden
}

// events binds the clause's input.
func (r *recognizer) events(item *sql.Recognize) plan.Node {
	input := item.Input
	if windowed, ok := input.(*sql.Windowed); ok {
		input = r.takeWindow(windowed)
	}
	if table, ok := input.(*sql.DerivedTable); ok && table.Alias.Name == "" {
		input = &sql.DerivedTable{Node: table.Node, Query: table.Query, Alias: sql.Alias{Name: "match_recognize"}}
	}
	node := r.input.from(nil, []sql.FromItem{input})
	if plan.Events(node) {
		return node
	}
	panic(raise(sqlerr.Unsupported("MATCH_RECOGNIZE over rows that stay").
		WithHint("It needs events. Make a stream of the changes first: CREATE STREAM name AS SELECT ..."), item.Pos))
}

// takeWindow makes an item's window part of the clause, and returns the item without it.
func (r *recognizer) takeWindow(item *sql.Windowed) sql.FromItem {
	bare := *item
	if bare.Windows = nil; item.Windows[0].Name.Text == "late" {
		bare.Windows = item.Windows[:1]
	}
	for i, w := range item.Windows[len(bare.Windows):] {
		name, position := "#"+w.Name.Text, w.Name.Pos
		switch sized := i == 0 && len(w.Args) == 1 && w.Directed == 0; {
		case name == "#keepall" && w.Args == nil:
		case name == "#time" && sized:
			r.bound.WindowPeriod = asPeriod(r.parent.setting(w.Args[0].Expr, name), name, position)
		case name == "#length" && sized:
			r.bound.WindowLength = asCount(r.parent.setting(w.Args[0].Expr, name), name, position)
		default:
			panic(raise(sqlerr.Unsupported("MATCH_RECOGNIZE over this window").
				WithHint("It takes one #time(period) or #length(count), or no window."), position))
		}
	}
	return &bare
}

// checkOrder accepts the order that the events have anyway.
func (r *recognizer) checkOrder(keys []sql.SortKey) {
	for _, key := range keys {
		bound := r.input.exprIn(clause{name: "ORDER BY"}, key.Expr)
		isTime := func(e *entry) bool {
			stream := e.relation
			return stream != nil && stream.Kind == catalog.Stream && stream.Timing.Slot != 0 &&
				expr.Equal(e.columns[stream.Timing.Slot].expr, bound)
		}
		if key.Descending || !slices.ContainsFunc(r.input.entries, isTime) {
			err := sqlerr.Unsupported("ORDER BY in MATCH_RECOGNIZE, other than by the stream's time column,")
			panic(raise(err.WithHint("Leave it out to take events as they arrive, or make the stream "+
				"WITH (time = column)."), key.Expr.Position()))
		}
	}
}

func (r *recognizer) define(definitions []sql.RowDefinition) {
	r.bound.Conditions = make([]*expr.Expr, len(r.bound.Program.Variables))
	for _, d := range definitions {
		if r.defining = r.variable(d.Variable.Text, d.Variable.Pos); r.bound.Conditions[r.defining] != nil {
			fail(d.Variable.Pos, sqlerr.DuplicateAlias, "pattern variable %q is defined more than once", d.Variable.Text)
		}
		r.bound.Conditions[r.defining] = r.sealed(r.condition(clause{name: "DEFINE"}, "DEFINE", d.Condition), d.Condition)
	}
	r.defining = recognize.AnyVariable
}

func (r *recognizer) measures(targets []sql.Target) (fields []value.Field) {
	if len(targets) > maxTargets {
		fail(targets[maxTargets].Expr.Position(), sqlerr.TooManyColumns, "MEASURES can have at most %d entries", maxTargets)
	}
	for _, target := range targets {
		bound := r.sealed(typed(r.exprIn(clause{name: "MEASURES"}, target.Expr)), target.Expr)
		r.bound.Measures = append(r.bound.Measures, bound)
		fields = append(fields, value.Field{Name: cmp.Or(target.Alias, r.columnName(target.Expr)), Type: bound.Type})
	}
	return fields
}

// variable returns the number of a pattern variable, which must exist.
func (r *recognizer) variable(name string, position int) int {
	variables := r.bound.Program.Variables
	if !slices.Contains(variables, name) {
		err := sqlerr.New(sqlerr.UndefinedTable, "variable %q is not in the pattern", name)
		panic(raise(err.Suggest(name, variables), position))
	}
	return slices.Index(variables, name)
}

// term returns the column that has a value of the event at a place.
func (r *recognizer) term(place recognize.Place, of *expr.Expr) *expr.Expr {
	key := inputPlace{place, r.identify(of)}
	if r.terms[key] == plan.NoColumn {
		r.terms = put(r.terms, key, r.newColumn("", of.Type))
		r.bound.Terms, r.values = append(r.bound.Terms, recognize.Term{Place: place, Column: r.terms[key]}), append(r.values, of)
	}
	return r.plan.Ref(r.terms[key])
}

// sealed returns an expression, which may be nil, as one that a machine can evaluate. What reads the world outside,
// as a subquery or now() does, is computed as each event comes, and read from the latest.
func (r *recognizer) sealed(e *expr.Expr, written sql.Expr) *expr.Expr {
	sealed := expr.Rewrite(e, func(part *expr.Expr) *expr.Expr {
		if part.Query == nil && (part.Op != expr.OpCall || part.Func.Volatility <= expr.Zoned) {
			return nil
		} else if !part.Columns().Empty() {
			err := sqlerr.Unsupported("a subquery or volatile function over a row of a match")
			panic(raise(err.WithHint("Compute it as a column first: FROM (SELECT ...) MATCH_RECOGNIZE."), written.Position()))
		}
		return r.term(r.place(recognize.AnyVariable), part)
	})
	var own []expr.ColumnID
	for _, t := range r.bound.Terms {
		own = append(own, t.Column)
	}
	for _, a := range r.bound.Aggregates {
		own = append(own, a.Column)
	}
	if !sealed.Columns().Within(expr.SetOf(own...)) {
		panic(raise(sqlerr.Unsupported("MATCH_RECOGNIZE that depends on the row of another query"), written.Position()))
	}
	return sealed
}
