package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// targetRows binds the table that an UPDATE or a DELETE acts on, joined with other items and filtered. The
// table is the first of the scope's entries.
func (s *scope) targetRows(
	ref sql.TableRef, command catalog.Privilege, verb string, others []sql.FromItem, where sql.Expr,
) (plan.Node, *plan.Scan) {
	table := s.writes(s.writable(ref.QualifiedName, verb))
	s.require(command, table)
	scan := s.scan(table, table.Name)
	s.entries = []*entry{s.writtenEntry(table, ref, scan.Columns)}
	scan.Alias = s.entries[0].name
	input := s.from(s.screened(scan, command), others)
	for _, r := range s.references {
		if r.expr.Op == expr.OpColumn && s.origins[r.expr.Column].entry == s.entries[0] {
			fail(r.position, sqlerr.InvalidColumnReference,
				"invalid reference to FROM-clause entry for table %q", scan.Alias)
		}
	}
	return s.where(input, where), scan
}

// readTarget reports whether a statement, all bound, reads its target's columns by way of some entries. It then needs
// the right to, and acts only on the rows that it may see.
func (s *scope) readTarget(scan *plan.Scan, entries ...*entry) bool {
	read := slices.ContainsFunc(entries, func(e *entry) bool { return e.mentioned })
	if read {
		s.require(catalog.Select, scan.Relation)
		s.narrow(scan, catalog.Select)
	}
	return read
}

func (s *scope) delete(statement *sql.Delete) result {
	input, scan := s.targetRows(statement.Table, catalog.Delete, "delete from", statement.Using, statement.Where)
	node := &plan.Delete{Input: input, Target: s.target(scan), Hooks: s.hooks(scan.Relation, catalog.Delete, nil)}
	rows := s.returning(node, statement.Returning)
	s.readTarget(scan, s.entries[0])
	return rows
}

func (s *scope) update(statement *sql.Update) result {
	input, scan := s.targetRows(statement.Table, catalog.Update, "update", statement.From, statement.Where)
	target, old, p := s.target(scan), s.entries[0], s.project(input)
	values, changed := s.assignments(old, statement.Set, p)
	row := s.newRow(target.Table, s.rowColumns(target.Table), values, changed)
	if statement.Returning != nil {
		s.entries[0] = s.writtenEntry(target.Table, statement.Table, row.Columns)
	}
	node := &plan.Update{Input: p.done(), Target: target, Row: row}
	rows := s.returning(node, statement.Returning)
	s.admit(target.Table, catalog.Update, &node.Row, s.readTarget(scan, old, s.entries[0]))
	return rows
}

// assignments binds SET over an old row, and returns the new value of each slot and whether it is assigned.
// A subquery for several columns is computed once in p, or if that is nil, once for each.
func (s *scope) assignments(old *entry, set []sql.Assignment, p *projection) (values []*expr.Expr, changed []bool) {
	s.clause = clause{name: "UPDATE"}
	values, changed = exprsOf(old.columns), make([]bool, len(old.columns))
	whole := slices.Clone(changed)
	for _, assignment := range set {
		for i, e := range s.assigned(assignment, p) {
			target := assignment.Columns[i]
			slot := slotOf(old, target.Name)
			c := old.relation.Columns[slot]
			old.reads(slot)
			switch {
			case whole[slot] || changed[slot] && target.Indexes == nil:
				fail(target.Name.Pos, sqlerr.SyntaxError, "multiple assignments to same column %q", c.Name)
			case e == nil && target.Indexes != nil:
				fail(target.Name.Pos, sqlerr.FeatureNotSupported, "cannot set an array element to DEFAULT")
			case e == nil && c.Generated != nil:
			case e == nil:
				values[slot] = s.defaultOf(c)
			case c.Generated != nil || c.Always:
				panic(raise(generatedError("column %q can only be updated to DEFAULT", c), target.Name.Pos))
			default:
				values[slot] = s.assignPart(values[slot], e, c, target)
			}
			changed[slot], whole[slot] = true, target.Indexes == nil
		}
	}
	if expiry := old.relation.Expiry; expiry != nil && old.relation.Columns[expiry.Slot].Stamp() {
		values[expiry.Slot] = s.defaultOf(old.relation.Columns[expiry.Slot])
	}
	return values, changed
}

// assigned returns the value for each of an assignment's columns, which is nil for DEFAULT.
func (s *scope) assigned(assignment sql.Assignment, p *projection) []*expr.Expr {
	if _, isDefault := assignment.Value.(*sql.Default); isDefault {
		return []*expr.Expr{nil}
	}
	q, ok := assignment.Value.(*sql.Subquery)
	if !ok || len(assignment.Columns) == 1 {
		return []*expr.Expr{s.expr(assignment.Value)}
	}
	if p != nil {
		return exprsOf(recordFields(p.ref("row", s.rowSubquery(q, len(assignment.Columns))), q.Pos))
	}
	values := make([]*expr.Expr, len(assignment.Columns))
	for i := range values {
		s.repeat(q.Query.Source)
		values[i] = recordFields(s.rowSubquery(q, len(values)), q.Pos)[i].expr
	}
	return values
}
