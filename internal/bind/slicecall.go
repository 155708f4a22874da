package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// sliceForms has the names of the periods that TUMBLE, HOP and SESSION take, in order, and an example of them.
var sliceForms = map[string]struct {
	periods []string
	example string
}{
	"tumble":  {[]string{"size", "offset"}, "INTERVAL '1 minute'"},
	"hop":     {[]string{"slide", "size", "offset"}, "INTERVAL '1 minute', INTERVAL '5 minutes'"},
	"session": {[]string{"gap"}, "INTERVAL '30 minutes'"},
}

// sliceCall is a call of one of those, with its arguments told apart. All but size may be nil.
type sliceCall struct {
	*sql.Call
	data, time, size, slide, offset sql.Expr
	partition                       []sql.Expr
}

// asSliceCall returns e if it is such a call, or else nil.
func asSliceCall(e sql.Expr) *sql.Call {
	if call, ok := e.(*sql.Call); ok && call.Schema == "" && sliceForms[call.Name].periods != nil && call.Over == nil {
		return call
	}
	return nil
}

func (c *sliceCall) construct() string { return strings.ToUpper(c.Name) }

// descriptor returns the column that an argument names, alone or in DESCRIPTOR(), or else nil.
func descriptor(arg sql.Expr) sql.Expr {
	if call, ok := arg.(*sql.Call); ok && call.Name == "descriptor" && len(call.Args) == 1 {
		return call.Args[0]
	} else if column, ok := arg.(*sql.ColumnRef); ok {
		return column
	}
	return nil
}

// readSliceCall tells the arguments apart. In FROM the rows come first, and in GROUP BY they are the query's.
func readSliceCall(call *sql.Call, inFrom bool) *sliceCall {
	c, form := &sliceCall{Call: call}, sliceForms[call.Name]
	places := map[string]*sql.Expr{
		"data": &c.data, "timecol": &c.time, "size": &c.size, "gap": &c.size, "slide": &c.slide, "offset": &c.offset,
	}
	names, example := append([]string{"timecol"}, form.periods...), "ts, "+form.example
	if inFrom {
		names, example = append([]string{"data"}, names...), "TABLE name, DESCRIPTOR(ts), "+form.example
	}
	wrong := func(position int) failure {
		err := sqlerr.New(sqlerr.SyntaxError, "wrong arguments for %s", c.construct())
		return raise(err.WithHint("For example, %s(%s).", c.construct(), example), position)
	}
	next := names
	for i, arg := range call.Args {
		name := ""
		switch {
		case call.ArgNames != nil && call.ArgNames[i] != "":
			name = call.ArgNames[i]
		case c.partition != nil && c.time == nil && i+1 < len(call.Args) && descriptor(call.Args[i+1]) != nil:
			c.partition = append(c.partition, arg) // PARTITION BY a, b goes on up to the time
			continue
		case len(next) > 0:
			if next[0] == "timecol" && descriptor(arg) == nil {
				next = next[1:]
			}
			name, next = next[0], next[1:]
		}
		if !slices.Contains(names, name) || *places[name] != nil {
			panic(wrong(arg.Position()))
		}
		if table, ok := arg.(*sql.TableArgument); ok && name != "data" {
			panic(wrong(arg.Position()))
		} else if ok {
			c.partition = slices.Clip(table.PartitionBy)
		}
		*places[name] = arg
	}
	if c.size == nil || inFrom && c.data == nil || call.Name == "hop" && c.slide == nil ||
		call.Distinct || call.Variadic || call.OrderBy != nil || call.Filter != nil {
		panic(wrong(call.Pos))
	}
	c.time = cmp.Or(descriptor(c.time), c.time)
	return c
}

// slicedTable binds TUMBLE, HOP or SESSION in FROM.
func (s *scope) slicedTable(call *sql.Call, table *sql.FunctionTable) (plan.Node, *entry) {
	c := readSliceCall(call, true)
	if c.partition != nil && c.Name != "session" {
		fail(c.partition[0].Position(), sqlerr.SyntaxError, "%s takes no PARTITION BY: group its rows instead", c.construct())
	} else if table.Ordinality {
		panic(raise(sqlerr.Unsupported("%s WITH ORDINALITY", c.construct()), call.Pos))
	}
	node, entries := s.fromItem(c.input())
	node, bounds := s.sliced(node, entries, c)
	e, added := entries[0], s.columnsOf(bounds)
	for i, old := range e.columns {
		if old.name == added[0].name || old.name == added[1].name {
			e.columns[i].name = "" // the bounds of earlier windows give way
		}
	}
	e.columns, e.byName, e.scalar = append(e.columns, added...), nil, false
	e.relation, e.lockable = nil, lockable{} // a row may now be there several times, so its key determines nothing
	if table.Alias.Name != "" {
		e.name, e.schema = table.Alias.Name, ""
	}
	for _, id := range bounds {
		s.origins[id].entry = e
	}
	return node, e.renamed(table.Alias)
}

// input returns the first argument as an item of FROM.
func (c *sliceCall) input() (item sql.FromItem) {
	switch data := c.data.(type) {
	case *sql.TableArgument:
		item = data.Input
	case *sql.ColumnRef:
		if data.Schema == "" {
			item = &sql.TableRef{QualifiedName: sql.QualifiedName{Node: data.Node, Schema: data.Table, Name: data.Name}}
		}
	case *sql.Call:
		item = &sql.FunctionTable{Node: data.Node, Functions: []sql.Expr{data}}
	case *sql.Subquery:
		if data.Kind == sql.ScalarSubquery {
			item = &sql.DerivedTable{Node: data.Node, Query: data.Query}
		}
	}
	if derived, ok := item.(*sql.DerivedTable); ok {
		return &sql.DerivedTable{Node: derived.Node, Query: derived.Query, Alias: sql.Alias{Name: c.Name}}
	} else if item == nil {
		fail(c.data.Position(), sqlerr.SyntaxError, "the first argument of %s must be a stream, a table or a query", c.construct())
	}
	return item
}

// groupedSlices is TUMBLE, HOP or SESSION as an item of GROUP BY.
type groupedSlices struct {
	call   identity
	bounds []expr.ColumnID
}

// groupBySlices applies such an item, if there is one, and returns the SELECT with its start and its end in its place.
// The other items partition a SESSION.
func (s *scope) groupBySlices(node plan.Node, sel *sql.Select) (plan.Node, *sql.Select) {
	place := slices.IndexFunc(sel.GroupBy, func(item sql.Expr) bool { return asSliceCall(item) != nil })
	if place < 0 {
		return node, sel
	}
	c, others := readSliceCall(asSliceCall(sel.GroupBy[place]), false), slices.Concat(sel.GroupBy[:place], sel.GroupBy[place+1:])
	for _, item := range others {
		switch item.(type) {
		case *sql.GroupingSet, *sql.Literal:
			if c.Name == "session" {
				panic(raise(sqlerr.Unsupported("SESSION beside a grouping set or a position in GROUP BY"), item.Position()))
			}
		}
	}
	if c.Name == "session" {
		c.partition = others
	}
	node, bounds := s.sliced(node, s.entries, c)
	s.slices = &groupedSlices{s.identifySlices(c.Name, c.Args), bounds}
	owner := &entry{name: c.Name, columns: s.columnsOf(bounds)}
	s.origins[bounds[0]].entry, s.origins[bounds[1]].entry = owner, owner
	grouped := *sel
	grouped.GroupBy = append(others, &sql.Call{Node: c.Node, Name: c.Name + "_start", Args: c.Args},
		&sql.Call{Node: c.Node, Name: c.Name + "_end", Args: c.Args})
	return node, &grouped
}

func (s *scope) identifySlices(name string, args []sql.Expr) identity {
	references := s.references
	id := s.label(0, name)
	for _, arg := range args {
		id = s.extend(id, s.expr(cmp.Or(descriptor(arg), arg)))
	}
	s.references = references
	return id
}

// isSliceBound reports whether a name is TUMBLE_START or one of its kin.
func isSliceBound(name string) bool {
	form, bound, _ := strings.Cut(name, "_")
	return (bound == "start" || bound == "end") && sliceForms[form].periods != nil
}

// sliceBound binds a call of one.
func (s *scope) sliceBound(call *sql.Call) *expr.Expr {
	form, bound, _ := strings.Cut(call.Name, "_")
	if s.slices == nil || s.slices.call != s.identifySlices(form, call.Args) {
		fail(call.Pos, sqlerr.GroupingError, "%s needs GROUP BY %s with the same arguments",
			strings.ToUpper(call.Name), strings.ToUpper(form))
	}
	if bound == "start" {
		return s.plan.Ref(s.slices.bounds[0])
	}
	return s.plan.Ref(s.slices.bounds[1])
}
