package bind

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// lockable is what FOR UPDATE would lock for some rows.
type lockable struct {
	scans    []*plan.Scan
	obstacle string // what keeps the rows from being traced to those of tables, if anything does
}

func (l lockable) and(other lockable) lockable {
	return lockable{append(l.scans, other.scans...), cmp.Or(l.obstacle, other.obstacle)}
}

func (e *entry) locks() lockable {
	if e.padded != nil && len(e.scans) > 0 {
		return lockable{obstacle: "the nullable side of an outer join"}
	}
	return e.lockable
}

// lockable returns what locking a SELECT's rows comes to, and keeps in the scope any obstacle of its own.
func (s *scope) lockable(sel *sql.Select, having bool) (all lockable) {
	switch {
	case sel.Distinct:
		s.obstacle = "DISTINCT clause"
	case sel.GroupBy != nil:
		s.obstacle = "GROUP BY clause"
	case having:
		s.obstacle = "HAVING clause"
	case len(s.aggregates) > 0:
		s.obstacle = "aggregate functions"
	case len(s.windowCalls) > 0:
		s.obstacle = "window functions"
	case s.setCalls > 0:
		s.obstacle = "set-returning functions in the target list"
	}
	all.obstacle = s.obstacle
	for _, e := range s.entries {
		all = all.and(e.locks())
	}
	return all
}

// locks returns a Lock, yet without input, for each table that the clauses name. All strengths lock alike.
func (s *scope) locks(clauses []sql.Locking, all lockable) (locks []plan.Lock) {
	for _, c := range clauses {
		chosen := all
		if c.Of != nil {
			chosen = s.lockableOf(c)
		}
		if chosen.obstacle != "" {
			fail(c.Pos, sqlerr.FeatureNotSupported, "%s is not allowed with %s", c.Strength, chosen.obstacle)
		}
		for _, scan := range chosen.scans {
			if r := scan.Relation; r.Kind == catalog.Stream {
				panic(raise(onlyInserts("lock rows in", r), c.Pos))
			} else if r.Kind != catalog.Table || r.Foreign() || r.Roster {
				fail(c.Pos, sqlerr.WrongObjectType, "cannot lock rows in %s %q", r.Noun(), r.Name)
			}
			s.require(catalog.Update, scan.Relation)
			s.narrow(scan, catalog.Update)
			lock := plan.Lock{Target: s.target(scan)}
			if c.NoWait {
				lock.Wait = plan.NoWait
			} else if c.SkipLocked {
				lock.Wait = plan.SkipLocked
			}
			locks = append(slices.DeleteFunc(locks, func(l plan.Lock) bool { return l.Target == lock.Target }), lock)
		}
	}
	return locks
}

func (s *scope) lockableOf(c sql.Locking) lockable {
	chosen := lockable{obstacle: s.obstacle}
	for _, name := range c.Of {
		owner, e := s.findEntry("", name.Text, name.Pos)
		if owner != s {
			fail(name.Pos, sqlerr.UndefinedTable,
				"relation %q in %s clause not found in FROM clause", name.Text, c.Strength)
		}
		chosen = chosen.and(e.locks())
	}
	return chosen
}

// target makes a scan that of rows to be locked.
func (s *scope) target(scan *plan.Scan) plan.Target {
	if scan.Whole == plan.NoColumn {
		scan.Whole = s.newColumn(scan.Alias, value.Record.Type())
	}
	s.plan.Writes = addOnce(s.plan.Writes, scan.Relation.ID)
	return plan.Target{Table: scan.Relation, Whole: scan.Whole}
}
