package bind

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var policyClause = clause{name: "policy expressions"}

// DefinePolicy checks a test of a policy on a relation.
func (c Context) DefinePolicy(r *catalog.Relation, e sql.StoredExpr) (d *catalog.Definition, err error) {
	defer catch(&err)
	s := c.begin()
	s.source.recording = true
	row := s.tableEntry(r, r.Name, s.rowColumns(r))
	row.schema, row.use = r.Schema, s.source.record(r.Schema, r.Name, r)
	s.entries = []*entry{row}
	s.policyTest(e.Expr)
	return s.source.definition(e.Source), nil
}

// policyTest binds a test that depends on nothing but its row and the present rows of tables.
func (s *scope) policyTest(e sql.Expr) *expr.Expr {
	writes := len(s.plan.Writes) + s.writeCount
	test := s.condition(policyClause, "POLICY", e)
	if len(s.plan.Writes)+s.writeCount > writes {
		panic(raise(sqlerr.Unsupported("a policy that writes or locks rows"), e.Position()))
	}
	plan.Walk(filter(oneRow(), test), func(n plan.Node) {
		scan, isScan := n.(*plan.Scan)
		if _, follows := n.(*plan.Follow); follows ||
			isScan && (scan.Relation.Kind == catalog.SystemView || plan.Events(n) || scan.Relation.Remembers) {
			panic(raise(sqlerr.Unsupported("a policy that reads a stream or a system view"), e.Position()))
		}
	})
	return test
}

func (s *scope) storedPolicyTest(d *catalog.Definition, row []expr.ColumnID) *expr.Expr {
	defer forgetPosition()
	s.repeat(d.SQL)
	e, err := sql.ParseExpr(d.SQL)
	check(err, 0)
	inner := s.reopenOver(d, row)
	test := inner.policyTest(e)
	pinning{inner.source.zone, true}.plan(filter(oneRow(), test)) // or a reader's time zone would move what it may see
	return test
}

func (s *scope) restricted(r *catalog.Relation) bool {
	return r.Security.Enabled && !s.exempt() && s.rights().Restricted(r)
}

// allows returns the test that the policies for a command put a row to, which is nil if the source is not subject to them.
// Fresh says that it is a row that the command writes, and not one that it finds.
func (s *scope) allows(r *catalog.Relation, command catalog.Privilege, row []expr.ColumnID, fresh bool) *expr.Expr {
	if !s.restricted(r) {
		return nil
	}
	policies, current := s.rights().Policies(r, command), securing{r.ID, s.source.role, command}
	if slices.Contains(s.securing, current) {
		fail(0, sqlerr.InvalidObjectDefinition, "infinite recursion detected in policy for relation %q", r.Name)
	}
	s.securing = append(s.securing, current)
	s.plan.Discreet = true
	facts := []string{strconv.Itoa(int(r.ID))}
	var permissive, restrictive []*expr.Expr
	for _, p := range policies {
		d := p.Using
		if fresh {
			d = cmp.Or(p.Check, d)
		}
		if d == nil {
			continue
		} else if p.Restrictive {
			restrictive = append(restrictive, s.storedPolicyTest(d, row))
		} else {
			permissive = append(permissive, s.storedPolicyTest(d, row))
		}
		facts = append(facts, strconv.FormatBool(p.Restrictive), d.SQL)
	}
	s.securing = s.securing[:len(s.securing)-1]
	s.noteFact(append(facts, ";")...)
	switch len(permissive) {
	case 0:
		return boolean(false)
	case 1:
		return expr.And(append(permissive, restrictive...)...)
	}
	return expr.And(append(restrictive, expr.Test(expr.OpOr, permissive...))...)
}

// securing is a relation whose policies are being bound.
type securing struct {
	relation catalog.ID
	role     catalog.RoleID
	command  catalog.Privilege
}

// screen is a scan as some source may see it.
type screen struct {
	*scope
	barrier *plan.Barrier // nil if it sees every row
}

// screened returns the rows of a scan that the source may use for a command.
func (s *scope) screened(scan *plan.Scan, command catalog.Privilege) plan.Node {
	r := scan.Relation
	test := s.allows(r, command, scan.Columns, false)
	if s.Scrutiny == Blind {
		test = boolean(false)
	} else if slot := r.Audience(); slot >= 0 && !s.exempt() && !s.rights().Superuser {
		test = operator("&&", 0, s.plan.Ref(scan.Columns[slot]), expr.Const(s.rights().Held(), r.Columns[slot].Type))
	}
	if test == nil {
		return scan
	}
	barrier := &plan.Barrier{Input: filter(scan, test)}
	s.screens = put(s.screens, scan, screen{s, barrier})
	return barrier
}

// narrow leaves a scan only the rows that its source may also use for another command.
func (b *binder) narrow(scan *plan.Scan, command catalog.Privilege) {
	if sc, found := b.screens[scan]; found {
		sc.barrier.Input = filter(sc.barrier.Input, sc.allows(scan.Relation, command, scan.Columns, false))
	}
}

// unscreened undoes screened.
func unscreened(n plan.Node) plan.Node {
	if barrier, ok := n.(*plan.Barrier); ok {
		if f, ok := barrier.Input.(*plan.Filter); ok {
			return f.Input
		}
	}
	return n
}

// admit has a row that a command writes fail unless its policies accept it, and if it is read those for SELECT too.
func (s *scope) admit(r *catalog.Relation, command catalog.Privilege, row *plan.NewRow, read bool) {
	test := s.allows(r, command, row.Columns, true)
	if read {
		test = expr.And(test, s.allows(r, catalog.Select, row.Columns, false))
	}
	if test != nil {
		row.Guard = insist(test, "new row violates row-level security policy for %s %q", r)
	}
	s.plan.Discreet = s.plan.Discreet || !s.exempt() && !s.rights().May(catalog.Select, r.Access)
}

// insist returns the expression that is TRUE where a test is, and fails elsewhere.
func insist(test *expr.Expr, message string, r *catalog.Relation) *expr.Expr {
	passed := &expr.Expr{Op: expr.OpCoalesce, Type: value.Bool.Type(), Args: []*expr.Expr{test, boolean(false)}}
	return require(boolean(true), passed, sqlerr.New(sqlerr.InsufficientPrivilege, message, r.Kind, r.Name))
}

// secure checks an insert, given whether the statement reads the rows that it writes or meets.
func (s *scope) secure(n *plan.Insert, read bool) {
	r := n.Table
	if s.require(catalog.Insert, r); read {
		s.require(catalog.Select, r)
	}
	s.admit(r, catalog.Insert, &n.Row, read)
	c := n.OnConflict
	if c == nil || c.Update == nil {
		return
	}
	s.require(catalog.Update, r)
	s.admit(r, catalog.Update, c.Update, read)
	if test := expr.And(s.allows(r, catalog.Update, c.Existing, false), s.allows(r, catalog.Select, c.Existing, false)); test != nil {
		guard := insist(test, "new row violates row-level security policy (USING expression) for %s %q", r)
		c.Where = when(guard, cmp.Or(c.Where, boolean(true)))
	}
}
