package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// hooks returns the triggers that a command fires. Assigned says which slots an update sets.
func (s *scope) hooks(table *catalog.Relation, command catalog.Privilege, assigned []bool) (fired []catalog.Hook) {
	sets := func(slot int) bool {
		generated := table.Columns[slot].Generated
		return assigned[slot] || generated != nil && slices.ContainsFunc(generated.Uses[0].Read, func(read int) bool { return assigned[read] })
	}
	for _, h := range table.Hooks {
		if h.Commands&command != 0 && (command != catalog.Update || h.Of == nil ||
			slices.ContainsFunc(h.Of, sets)) {
			fired, s.plan.Fires = append(fired, h), true
		}
	}
	return fired
}

var (
	whenClause = clause{name: "trigger WHEN conditions", noSubqueries: true}
	whenRows   = []string{"old", "new"}
)

// DefineWhen checks the condition of a hook on a relation.
func (c Context) DefineWhen(r *catalog.Relation, h *catalog.Hook, e sql.StoredExpr) (d *catalog.Definition, err error) {
	defer catch(&err)
	s := c.begin()
	s.source.recording = true
	for _, name := range whenRows {
		row := s.tableEntry(r, name, s.rowColumns(r))
		row.use = s.source.record("", name, r)
		s.entries = append(s.entries, row)
	}
	s.condition(whenClause, "WHEN", e.Expr)
	d = s.source.definition(e.Source)
	switch at := e.Expr.Position(); {
	case h.Commands&catalog.Insert != 0 && s.entries[0].mentioned:
		fail(at, sqlerr.InvalidObjectDefinition, "INSERT trigger's WHEN condition cannot reference OLD values")
	case h.Commands&catalog.Delete != 0 && s.entries[1].mentioned:
		fail(at, sqlerr.InvalidObjectDefinition, "DELETE trigger's WHEN condition cannot reference NEW values")
	case !h.After && slices.ContainsFunc(d.Uses[1].Read, func(slot int) bool { return r.Columns[slot].Generated != nil }):
		fail(at, sqlerr.InvalidObjectDefinition, "BEFORE trigger's WHEN condition cannot reference NEW generated columns")
	}
	return d, nil
}

// When binds the query that gives a row if a hook's condition holds. Its parameters are all slots of the relation as they
// were, and then as they are to be.
func (c Context) When(r *catalog.Relation, d *catalog.Definition) (*plan.Statement, error) {
	for i, name := range whenRows {
		row := Given{Name: name, Fields: make([]value.Field, len(r.Columns))}
		for slot, column := range r.Columns {
			if c.Params = append(c.Params, column.Type); slot < len(d.Uses[i].Columns) {
				row.Fields[slot].Name = d.Uses[i].Columns[slot]
			}
		}
		c.Given = append(c.Given, row)
	}
	return c.bind(func(s *scope) result {
		defer forgetPosition()
		e, err := sql.ParseExpr(d.SQL)
		check(err, 0)
		s = s.reopen(d).withGiven()
		test := s.condition(whenClause, "WHEN", e)
		pinning{s.source.zone, false}.expr(test)
		return result{node: filter(oneRow(), test), scope: s}
	})
}

// Given is a row of the values that a routine was called with, which are the parameters of its statements.
type Given struct {
	Name   string
	Fields []value.Field // one without a name has only its number
	Bare   bool          // the fields need not be qualified. A column of the same name comes first
}

// withGiven returns the scope in which the parameters have the names that they were given, in order.
func (s *scope) withGiven() *scope {
	if s.Given == nil {
		return s
	}
	params := s.params
	for _, given := range s.Given {
		e := &entry{name: given.Name, joined: !given.Bare}
		for i, field := range given.Fields {
			e.columns = append(e.columns, column{name: field.Name, expr: params[i]})
		}
		s.entries, params = append(s.entries, e), params[len(given.Fields):]
	}
	return s.child()
}
