package bind

import (
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// windowTrait is something that a named window does. Its limits take their arguments in this order.
type windowTrait uint16

const (
	groupsRows  windowTrait = 1 << iota // takes keys
	limitsKey                           // takes keys
	readsTime                           // takes a time
	limitsAge                           // takes a period
	limitsCount                         // takes a count, unless it holdsOne
	sortsRows                           // takes sort keys

	holdsOne
	batches
	turnsAway // events that it has no room for
	putsOut   // rows to make room for an event
)

// windowForm is what the name of a window means.
type windowForm struct {
	traits  windowTrait
	example string // of its arguments
}

var windowForms = map[string]windowForm{
	"keepall":           {0, ""},
	"time":              {limitsAge, "(10 min)"},
	"length":            {limitsCount | putsOut, "(100)"},
	"lastevent":         {limitsCount | holdsOne | putsOut, ""},
	"ext_timed":         {readsTime | limitsAge | putsOut, "(placed, 10 min)"},
	"unique":            {limitsKey | putsOut, "(symbol)"},
	"sort":              {limitsCount | sortsRows | putsOut, "(10, price desc)"},
	"rank":              {limitsKey | limitsCount | sortsRows | putsOut, "(symbol, 10, price desc)"},
	"firsttime":         {limitsAge | turnsAway, "(10 min)"},
	"firstlength":       {limitsCount | turnsAway, "(100)"},
	"firstevent":        {limitsCount | holdsOne | turnsAway, ""},
	"firstunique":       {limitsKey | turnsAway, "(symbol)"},
	"time_batch":        {limitsAge | batches, "(10 min)"},
	"length_batch":      {limitsCount | batches, "(100)"},
	"time_length_batch": {limitsAge | limitsCount | batches, "(10 min, 100)"},
	"ext_timed_batch":   {readsTime | limitsAge | batches, "(placed, 10 min)"},
	"groupwin":          {groupsRows, "(symbol)#length(100)"},
}

// absentWindows says what to write for each of Esper's other windows.
var absentWindows = map[string]string{
	"time_order":   "Make the stream WITH (time = column, lateness = '...'), which puts its events in order.",
	"timetolive":   "Use a table whose rows expire.",
	"time_accum":   "Use SESSION.",
	"expr":         "Use another window with WHERE, or a table that a rule writes to.",
	"expr_batch":   "Use #time_length_batch, TUMBLE or SESSION.",
	"size":         "Use count(*).",
	"uni":          "Use count, sum, avg, stddev and variance.",
	"weighted_avg": "Use vwap(value, weight).",
	"correl":       "Use corr(y, x).",
	"linest":       "Use regr_slope(y, x) and regr_intercept(y, x).",
	"merge":        "Leave it out: the rows of all groups are one relation.",
	"late":         "Write #late once, before any window.",
}

func (t windowTrait) has(traits windowTrait) bool { return t&traits != 0 }

// clashes reports whether two windows cannot be on one stream.
func (t windowTrait) clashes(other windowTrait) bool {
	both := t | other
	return (t & other).has(limitsKey|limitsAge|limitsCount) ||
		!both.has(groupsRows) && (both.has(batches) || both.has(turnsAway) && both.has(putsOut))
}

// windowBuilder gathers the windows of one stream into one definition.
type windowBuilder struct {
	*scope
	window               temporal.Window
	group, unique, order []*expr.Expr
	time                 []*expr.Expr // at most one
}

// dataWindow returns the relation that some windows make of events, and has the entries stand for its rows.
func (s *scope) dataWindow(events plan.Node, entries []*entry, windows []sql.DataWindow) plan.Node {
	b, outer := &windowBuilder{scope: s}, s.entries
	s.entries = entries
	for i, w := range windows {
		form := findWindowForm(w.Name)
		checkWindowPlace(windows, i, form.traits)
		b.add(w, form)
	}
	s.entries = outer

	in := s.layOut(events, entries, slices.Concat(b.group, b.unique, b.order, b.time), windows[0].Name.Pos)
	for _, key := range b.group {
		b.window.Group = append(b.window.Group, in.slot(key))
	}
	for _, key := range b.unique {
		b.window.Unique = append(b.window.Unique, in.slot(key))
	}
	for i, key := range b.order {
		b.window.Order[i].Slot = in.slot(key)
	}
	for _, time := range b.time {
		b.window.TimeSlot, b.window.TimeType = in.slot(time), time.Type
	}
	node := in.through()
	node.Machine = &b.window
	return node
}

func findWindowForm(name sql.Name) windowForm {
	form, ok := windowForms[name.Text]
	if hint := absentWindows[name.Text]; hint != "" {
		panic(raise(sqlerr.Unsupported("#%s here", name.Text).WithHint("%s", hint), name.Pos))
	} else if !ok {
		err := sqlerr.New(sqlerr.UndefinedObject, "window #%s does not exist", name.Text)
		panic(raise(err.Suggest(name.Text, append(slices.Sorted(maps.Keys(windowForms)), "late")), name.Pos))
	}
	return form
}

// checkWindowPlace fails unless a window goes with those before it.
func checkWindowPlace(windows []sql.DataWindow, place int, traits windowTrait) {
	name := windows[place].Name
	if traits.has(groupsRows) && (place > 0 || len(windows) == 1) {
		err := sqlerr.New(sqlerr.SyntaxError, "#groupwin must come first, and another window after it")
		panic(raise(err.WithHint("For example, #groupwin(symbol)#length(100)."), name.Pos))
	}
	for _, earlier := range windows[:place] {
		if earlier.Name.Text == name.Text || traits.clashes(windowForms[earlier.Name.Text].traits) {
			err := sqlerr.Unsupported("#%s together with #%s", name.Text, earlier.Name.Text)
			panic(raise(err.WithHint("A stream can have one window by time, one by count and one by key. A batch "+
				"stands alone, and a window that keeps the first events goes only with its like and with #time."), name.Pos))
		}
	}
}

// windowArguments hands out those of one window in order.
type windowArguments struct {
	sql.DataWindow
	form windowForm
}

func (a *windowArguments) wrong(position int) failure {
	err := sqlerr.New(sqlerr.SyntaxError, "wrong arguments for window #%s", a.Name.Text)
	return raise(err.WithHint("For example, #%s%s.", a.Name.Text, a.form.example), position)
}

// take returns the next n arguments, of which there must be at least one.
func (a *windowArguments) take(n int) []sql.SortKey {
	if n < 1 || n > len(a.Args) {
		panic(a.wrong(a.Name.Pos))
	}
	taken := a.Args[:n]
	a.Args = a.Args[n:]
	return taken
}

// keyCount returns how many of the arguments are keys: all of them, or those before a count.
func (a *windowArguments) keyCount() int {
	if !a.form.traits.has(limitsCount) {
		return len(a.Args)
	}
	return slices.IndexFunc(a.Args, func(arg sql.SortKey) bool {
		switch arg.Expr.(type) {
		case *sql.Literal, *sql.Param:
			return true
		}
		return false
	})
}

func (b *windowBuilder) add(w sql.DataWindow, form windowForm) {
	args, traits, name := &windowArguments{w, form}, form.traits, "#"+w.Name.Text
	if traits.has(groupsRows) {
		b.group = b.keys(name, args.take(args.keyCount()))
	}
	if traits.has(limitsKey) {
		b.unique = b.keys(name, args.take(args.keyCount()))
	}
	if traits.has(readsTime) {
		b.time, b.window.Clock = []*expr.Expr{b.timeOf(name, args.take(1)[0].Expr)}, temporal.ColumnClock
	}
	if traits.has(limitsAge) {
		period := args.take(1)[0].Expr
		b.window.Period = asPeriod(b.setting(period, name), name, period.Position())
	}
	if traits.has(holdsOne) {
		b.window.Count = expr.Const(value.Int(1), value.Int8.Type())
	} else if traits.has(limitsCount) {
		count := args.take(1)[0].Expr
		b.window.Count = asCount(b.setting(count, name), name, count.Position())
	}
	if w.Directed != 0 && (!traits.has(sortsRows) || len(args.Args) > 0 && w.Directed < args.Args[0].Expr.Position()) {
		panic(args.wrong(w.Directed))
	}
	if traits.has(sortsRows) {
		terms := args.take(len(args.Args))
		b.order, b.window.Ranked = b.keys(name, terms), traits.has(limitsKey)
		for _, term := range terms {
			b.window.Order = append(b.window.Order, temporal.SortSlot{Descending: term.Descending, NullsFirst: term.NullsFirst})
		}
	}
	if len(args.Args) > 0 {
		panic(args.wrong(args.Args[0].Expr.Position()))
	}
	if traits.has(turnsAway) && traits.has(limitsAge) {
		b.window.Clock = temporal.OpeningClock
	} else if traits.has(turnsAway) {
		b.window.First = true
	}
	b.window.Batch = traits.has(batches)
	b.checkSizes(&b.window, w.Name.Pos, b.window.Count, b.window.Period)
}

func (s *scope) keys(construct string, args []sql.SortKey) []*expr.Expr {
	keys := make([]*expr.Expr, len(args))
	for i, arg := range args {
		keys[i] = asKey(s.exprIn(clause{name: construct}, arg.Expr), arg.Expr.Position())
	}
	return keys
}

// timeOf binds the time that a row claims.
func (s *scope) timeOf(construct string, e sql.Expr) *expr.Expr {
	bound := typed(s.exprIn(clause{name: construct}, e))
	if !temporal.IsTime(bound.Type) {
		err := sqlerr.New(sqlerr.DatatypeMismatch, "the time of %s cannot be of type %s", construct, bound.Type.Plain())
		panic(raise(err.WithHint("Give a timestamp, or a whole number of milliseconds since 1970."), e.Position()))
	}
	return bound
}

// asCount converts a number of rows to bigint. A fraction is not rounded: it is more likely meant as seconds.
func asCount(e *expr.Expr, construct string, position int) *expr.Expr {
	if t := e.Type; t.Is(value.Numeric) || t.Is(value.Float4) || t.Is(value.Float8) {
		fail(position, sqlerr.DatatypeMismatch, "argument of %s must be type bigint, not type %s", construct, t.Plain())
	}
	return argument(e, value.Int8.Type(), construct, position)
}

// checkSizes fails now, while there is a position to give, if a machine's sizes are known and out of range.
func (s *scope) checkSizes(d temporal.Definition, position int, sizes ...*expr.Expr) {
	for _, size := range sizes {
		if size != nil && size.Contains(func(e *expr.Expr) bool { return e.Op == expr.OpParam }) {
			return
		}
	}
	_, err := d.New(temporal.Setting{Zone: s.source.zone, Columns: len(s.plan.Columns)})
	check(err, position)
}
