package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// demandKeys finds, for each scan of a cached table by key, the rows that the key comes from: the left side of a join, or
// the input of a node that has a subquery. Run once, those are passed on in batches whose keys have been fetched. Kept, each
// is held back until the table's roster has its key, so that nothing above takes a row that has not been fetched for one that
// does not exist. The scan and its join stay as they are.
//
// It is given the whole statement, as a key may come from outside the scan's own subquery.
func (r *rewriter) demandKeys(kept bool) {
	if !r.cached {
		return
	}
	d := &demanding{rewriter: r, kept: kept, read: r.output}
	plan.Walk(r.statement.Root, func(n plan.Node) {
		d.read = d.read.Union(plan.Reads(n))
		plan.Exprs(n, func(e *expr.Expr) {
			expr.Walk(e, func(e *expr.Expr) bool {
				if e.Query != nil {
					d.read = d.read.Union(wantedBy(e))
				}
				return true
			})
		})
	})
	root, wishes := d.tree(r.statement.Root, false)
	r.statement.Root = root
	d.forgo(wishes)
}

type demanding struct {
	*rewriter
	kept bool
	read expr.ColumnSet // anywhere in the statement
}

// wish is a scan of a cached table whose keys nothing demands yet.
type wish struct {
	scan *plan.Scan
	key  []*expr.Expr // nil until it is known
}

// with returns w with some columns written out in its key.
func (w wish) with(definitions map[expr.ColumnID]*expr.Expr) wish {
	w.key = slices.Clone(w.key)
	for i, part := range w.key {
		w.key[i] = expr.Substitute(part, definitions)
	}
	return w
}

// tree returns n with the demands that belong in it, and the wishes that are left. Hosted says that n is read for each row of
// something else.
func (d *demanding) tree(n plan.Node, hosted bool) (plan.Node, []wish) {
	input, terms := unfilter(n)
	if scan, ok := input.(*plan.Scan); ok && scan.Roster != nil {
		return d.scan(scan, terms, hosted)
	}
	var passed, own []wish // those that are for the first input to meet are its own
	j, _ := n.(*plan.Join)
	inputs := plan.Inputs(n)
	for i, input := range inputs {
		var wishes []wish
		if inputs[i], wishes = d.tree(input, hosted || j != nil && i == 1); j != nil && i == 1 {
			own = withKeys(wishes, withCondition(j))
		} else {
			passed = append(passed, wishes...)
		}
	}
	n, wishes := d.host(plan.WithInputs(n, inputs...), own)
	return n, append(passed, wishes...)
}

func (d *demanding) scan(scan *plan.Scan, terms []*expr.Expr, hosted bool) (plan.Node, []wish) {
	w := wish{scan, keyOf(scan, terms)}
	if d.kept { // the parts of a kept query come here again
		plain := *scan
		plain.Roster, scan = nil, &plain
	}
	n, wishes := d.host(filter(scan, terms), nil)
	if hosted || w.key == nil || !d.kept {
		return n, append(wishes, w)
	}
	return &plan.Join{Left: n, Right: d.demand(oneRow(), w)}, wishes
}

// withKeys returns some wishes with the keys that a tree gives those that had none.
func withKeys(wishes []wish, n plan.Node) []wish {
	if len(wishes) > 0 {
		eachCached(n, func(scan *plan.Scan, key []*expr.Expr) {
			if i := slices.IndexFunc(wishes, func(w wish) bool { return w.scan.Columns[0] == scan.Columns[0] }); i >= 0 && wishes[i].key == nil {
				wishes[i].key = key
			}
		})
	}
	return wishes
}

// host has n's first input meet what it can of some wishes, and of those in n's subqueries. It returns the rest.
func (d *demanding) host(n plan.Node, wishes []wish) (_ plan.Node, left []wish) {
	if _, scans := n.(*plan.Scan); scans {
		return n, nil // its subqueries are those of the filter above it
	}
	n = plan.MapExprs(n, func(e *expr.Expr) *expr.Expr { return d.subqueries(e, &wishes) })
	if f, ok := n.(*plan.Filter); ok && len(wishes) > 0 { // no key is wanted for a row that the other terms reject
		plain, rest := advance(expr.Conjuncts(f.Test), func(term *expr.Expr) bool { return !term.HasSubquery() })
		n = filter(filter(f.Input, plain), rest)
	}
	for _, w := range wishes {
		inputs, columns := plan.Inputs(n), columnsOf(w.key)
		switch outer := plan.Outer(n); {
		case w.key == nil, len(inputs) == 0, !columns.Empty() && columns.Within(outer):
			left = append(left, w)
		case !columns.Within(outer.Union(plan.Produces(inputs[0]))), columns.Empty() && !d.kept:
			d.forgo([]wish{w})
		default:
			inputs[0] = d.demand(inputs[0], w)
			n = plan.WithInputs(n, inputs...)
		}
	}
	d.checkEvents(n)
	return n, left
}

func (d *demanding) subqueries(e *expr.Expr, wishes *[]wish) *expr.Expr {
	before := len(*wishes)
	if e = e.MapArgs(func(arg *expr.Expr) *expr.Expr { return d.subqueries(arg, wishes) }); e.Op == expr.OpLet && steady(e.Args[0]) {
		for i, w := range (*wishes)[before:] { // as for the argument of a function
			(*wishes)[before+i] = w.with(map[expr.ColumnID]*expr.Expr{e.Column: e.Args[0]})
		}
	}
	if e.Query == nil {
		return e
	}
	root, more := d.tree(rootOf(e), true)
	for _, w := range more {
		if w.key == nil {
			d.forgo([]wish{w})
		} else {
			*wishes = append(*wishes, w)
		}
	}
	if root == rootOf(e) {
		return e
	}
	changed := *e
	changed.Query = plan.NewSubquery(root)
	return &changed
}

// forgo gives up some wishes. Run once, their keys are then fetched one by one, and Unkeyed finds the scans that have none.
func (d *demanding) forgo(wishes []wish) {
	for _, w := range wishes {
		if r := w.scan.Relation; d.kept && w.key != nil {
			d.refuse(sqlerr.Unsupported("keeping a query that works out the key of %q in this way", r.Name).
				WithHint("Join it in FROM, after the tables that its key comes from."))
		} else if d.kept && r.Foreign() {
			d.refuse(errUnkeyed(r))
		}
	}
}

// checkEvents refuses a node at which events meet a relation whose rows may be waiting for their keys.
func (d *demanding) checkEvents(n plan.Node) {
	if !d.kept || !slices.ContainsFunc(plan.Inputs(n), plan.Events) {
		return
	}
	check := func(n plan.Node) {
		if demand, ok := n.(*plan.Demand); ok {
			d.refuse(sqlerr.Unsupported("joining events with a subquery or view that looks up rows of %q for itself", demand.Table.Name).
				WithDetail("An event could come while that is waiting for a row, and would miss it.").
				WithHint("Join the events with each table in turn, in one FROM list."))
		}
	}
	for _, input := range plan.Inputs(n) {
		if !plan.Events(input) {
			plan.Walk(input, check)
		}
	}
	plan.Exprs(n, func(e *expr.Expr) { plan.Subqueries(e, func(q *plan.Subquery) { plan.Walk(q.Root, check) }) })
}

// demand returns some rows, each passed on when the key that it gives a wish has been fetched.
func (d *demanding) demand(rows plan.Node, w wish) plan.Node {
	if instant, ok := rows.(*plan.Instant); ok && d.kept {
		return &plan.Instant{Input: d.gate(instant.Input, w)}
	} else if d.kept && plan.Events(rows) {
		return d.gate(rows, w)
	} else if d.kept {
		rows = d.gateWindow(rows, w)
	}
	keyed, key := d.withKey(rows, w)
	if rows = (&plan.Demand{Input: keyed, Table: w.scan.Relation, Key: key}); !d.kept {
		return rows
	}
	roster, null, equal := d.newRoster(w), []*expr.Expr{}, []*expr.Expr{}
	for i, id := range key {
		null = append(null, expr.Test(expr.OpIsNull, d.statement.Ref(id)))
		equal = append(equal, expr.Test(expr.OpEqual, d.statement.Ref(id), d.statement.Ref(roster.Columns[i])))
	}
	entry := roster.Columns[len(key):]
	known := &expr.Expr{Op: expr.OpCall, Type: value.Bool.Type(), Func: usable, Args: []*expr.Expr{d.statement.Ref(entry[0]), d.statement.Ref(entry[2])}}
	rows = &plan.Join{Kind: plan.LeftJoin, Left: rows, Right: roster, On: expr.And(equal...)}
	// The barrier keeps the test, and so its error, beneath the join that would find no row.
	return &plan.Barrier{Input: &plan.Filter{Input: rows, Test: expr.Test(expr.OpOr, append(null, known)...)}}
}

// usable is given the standing and the trouble of a roster's entry, and fails with any error that it has.
var usable = &expr.Func{Name: "usable", Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	return func(env *expr.Env) (value.Value, error) {
		standing, _ := args[0](env)
		trouble, _ := args[1](env)
		entry := catalog.Entry{Standing: catalog.Standing(standing.Str()), Trouble: trouble.Str()}
		return value.Boolean(entry.Standing.Usable()), entry.Err()
	}
}}

// withKey returns some rows with columns for a wish's key.
func (d *demanding) withKey(rows plan.Node, w wish) (_ plan.Node, key []expr.ColumnID) {
	keyed := &plan.Compute{Input: rows}
	for _, part := range w.key {
		if part.CanFail() {
			part = &expr.Expr{Op: expr.OpCall, Type: part.Type, Func: orNull, Args: []*expr.Expr{part}}
		}
		key = append(key, d.compute(keyed, "key", part).Column)
	}
	return keyed, key
}

// orNull leaves the error of a key to the query's own expression for it, which may have a guard.
var orNull = &expr.Func{Name: "or_null", Safe: true, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	return func(env *expr.Env) (value.Value, error) {
		if v, err := args[0](env); err == nil {
			return v, nil
		}
		return value.Null, nil
	}
}}

func (d *demanding) newRoster(w wish) *plan.Scan {
	r := w.scan.Roster
	scan := &plan.Scan{Relation: r, Alias: r.Name, Indexes: make([]plan.Index, 1)}
	for slot, c := range r.Columns {
		column := d.newColumn(c.Name, c.Type)
		if scan.Columns = append(scan.Columns, column.Column); slot < len(w.key) {
			scan.Indexes[0].Parts = append(scan.Indexes[0].Parts, column)
		}
	}
	return scan
}

func (d *demanding) gate(events plan.Node, w wish) plan.Node {
	carried := d.read.Intersect(plan.Produces(events))
	keyed, columns := d.withKey(events, w)
	columns = slices.AppendSeq(columns, carried.All())
	roster, table := d.newRoster(w), w.scan.Relation
	d.places++
	return &plan.Temporal{
		Inputs:  []plan.Arm{{Input: keyed, Columns: columns}, {Input: roster, Columns: roster.Columns}},
		Columns: columns, Place: d.places, Machine: temporal.Gate{Table: table.ID, Name: table.Name, KeyParts: len(w.key)},
	}
}

// gateWindow has events wait before the window that a relation's keys come from, if there is one. Otherwise an event could
// leave the window while its key was being fetched.
func (d *demanding) gateWindow(n plan.Node, w wish) plan.Node {
	definitions, passes := map[expr.ColumnID]*expr.Expr{}, !plan.Events(n)
	switch n := n.(type) {
	case *plan.Compute:
		definitions, passes = definitionsOf(n), true
	case *plan.Temporal:
		if _, passes = n.Machine.(*temporal.Window); passes {
			for slot, id := range n.Columns {
				definitions[id] = d.statement.Ref(n.Inputs[0].Columns[slot])
			}
		}
	}
	beneath, inputs := w.with(definitions), plan.Inputs(n)
	columns := columnsOf(beneath.key)
	from := slices.IndexFunc(inputs, func(input plan.Node) bool { return columns.Within(plan.Produces(input)) })
	switch {
	case columns.Empty() || slices.ContainsFunc(w.key, (*expr.Expr).HasSubquery) || slices.ContainsFunc(w.key, readsClock):
	case passes && from >= 0:
		inputs[from] = d.gateWindow(inputs[from], beneath)
		return plan.WithInputs(n, inputs...)
	case plan.Events(n):
		return d.gate(n, w)
	}
	return n
}
