package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func (s *scope) join(j *sql.Join) (plan.Node, []*entry) {
	before := s.entries
	padLeft := j.Kind == sql.RightJoin || j.Kind == sql.FullJoin
	padRight := j.Kind == sql.LeftJoin || j.Kind == sql.FullJoin
	node := &plan.Join{Kind: joinKinds[j.Kind]}
	leftSide, rightSide := &node.Left, &node.Right
	if j.Kind == sql.RightJoin {
		leftSide, rightSide = rightSide, leftSide
	}
	left := s.joinSide(j.Left, leftSide, padLeft)
	s.entries = slices.Concat(before, left)
	right := s.joinSide(j.Right, rightSide, padRight)
	checkDistinctNames(left, right, j.Right.Position())
	if padLeft && plan.Outer(*rightSide).Meets(plan.Produces(*leftSide)) {
		fail(j.Right.Position(), sqlerr.InvalidColumnReference,
			"the combining JOIN type must be INNER or LEFT for a LATERAL reference")
	}

	entries := slices.Concat(left, right)
	s.entries = entries
	var merged []column
	switch {
	case j.On != nil:
		node.On = s.condition(clause{name: "JOIN conditions"}, "JOIN/ON", j.On)
	case j.Natural:
		merged, node.On = s.using(j, commonNames(left, right, j.Node), left, right)
	case j.Using != nil:
		merged, node.On = s.using(j, j.Using, left, right)
	}
	s.entries = before
	return node, s.joinEntries(j, entries, merged)
}

var joinKinds = [...]plan.JoinKind{
	sql.InnerJoin: plan.InnerJoin, sql.LeftJoin: plan.LeftJoin, sql.RightJoin: plan.LeftJoin, sql.FullJoin: plan.FullJoin,
}

// joinSide binds an item into one side of a join, which may pad its rows with NULLs.
func (s *scope) joinSide(item sql.FromItem, side *plan.Node, padded bool) (entries []*entry) {
	outer := s.clause
	if padded {
		s.clause.noRecursion = "an outer join"
	}
	*side, entries = s.fromItem(item)
	s.clause = outer
	for _, e := range entries {
		if padded && e.padded == nil {
			e.padded = side
		}
	}
	return entries
}

// commonNames returns the names of the columns that a natural join matches.
func commonNames(left, right []*entry, at sql.Node) (names []sql.Name) {
	for _, c := range offered(left, nil) {
		if findColumn(right, c.name, at.Pos) != nil {
			names = append(names, sql.Name{Node: at, Text: c.name})
		}
	}
	return names
}

// offered returns the columns that some entries offer by name alone, without those of certain names.
func offered(entries []*entry, without *entry) (columns []column) {
	for _, e := range entries {
		for _, c := range e.columns {
			if !e.joined && c.name != "" && (without == nil || without.find(c.name) == absent) {
				columns = append(columns, c)
			}
		}
	}
	return columns
}

// using returns the merged columns of a join on names, and its condition.
func (s *scope) using(j *sql.Join, names []sql.Name, left, right []*entry) (merged []column, on *expr.Expr) {
	var tests []*expr.Expr
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name.Text] {
			fail(name.Pos, sqlerr.DuplicateColumn, "column name %q appears more than once in USING clause", name.Text)
		}
		seen[name.Text] = true
		a, b := s.usingColumn(left, "left", name), s.usingColumn(right, "right", name)
		pair := []*expr.Expr{a, b}
		t := unify("JOIN/USING", pair, name.Pos)
		tests = append(tests, operator("=", name.Pos, a, b))
		e := pair[0]
		// In an inner join either side will do, and one that needs no cast is still a plain column.
		if j.Kind == sql.RightJoin || j.Kind == sql.InnerJoin && pair[0] != a && pair[1] == b {
			e = pair[1]
		} else if j.Kind == sql.FullJoin {
			e = &expr.Expr{Op: expr.OpCoalesce, Type: t, Args: pair}
		}
		merged = append(merged, column{name: name.Text, expr: e})
	}
	return merged, expr.And(tests...)
}

func (s *scope) usingColumn(entries []*entry, side string, name sql.Name) *expr.Expr {
	c := findColumn(entries, name.Text, name.Pos)
	if c == nil {
		err := sqlerr.New(sqlerr.UndefinedColumn,
			"column %q specified in USING clause does not exist in %s table", name.Text, side)
		panic(raise(err.Suggest(name.Text, columnNames(entries...)), name.Pos))
	}
	return s.mention(*c, name.Pos)
}

// joinEntries returns what a join offers, given what its sides do. One that merges columns or has a name is
// an entry itself.
func (s *scope) joinEntries(j *sql.Join, entries []*entry, merged []column) []*entry {
	if merged == nil && j.Alias.Name == "" {
		return entries
	}
	shared := &entry{name: j.UsingAlias, columns: merged}
	whole := &entry{name: j.Alias.Name, columns: slices.Concat(merged, offered(entries, shared))}
	if j.Alias.Name != "" {
		for _, e := range entries {
			whole.lockable = whole.and(e.locks())
		}
		return []*entry{whole.renamed(j.Alias)}
	}
	if j.UsingAlias != "" {
		checkDistinctNames(entries, []*entry{shared}, j.Pos)
		entries = append(entries, shared)
	}
	for _, e := range entries {
		e.joined = true
	}
	return append(entries, whole)
}
