package session

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/txn"
)

// need is what a statement asks of the cluster.
type need int

const (
	nothing   need = iota // it is the session's own business, or sees to its needs itself
	freshness             // any node that is up to date will do
	ownership
)

func (s *Session) need(p *Prepared) need {
	switch statement := p.statement.(type) {
	case *sql.Query, *sql.Insert, *sql.Update, *sql.Delete, *sql.Copy, *sql.Explain, *sql.CallProcedure:
		switch {
		case p.planned == nil:
			return ownership
		case p.planned.definition != nil:
			return nothing
		case s.needsNoSeat(p.planned):
			if p.planned.extent.onlyPartitions && (p.planned.keyed() || len(p.planned.statement.Reads) == 0) {
				return nothing // its partitions see to it that the definitions are current
			}
			return freshness
		case p.writes(), s.taken(), s.deputy != nil, !s.readOnly && (s.explicit || s.txn.Isolation != txn.ReadCommitted):
			return ownership
		case p.ofCluster():
			return nothing
		case s.tether != nil && s.tether.early && !s.settings.localReads: // only the deputy can wait for those commits
			return ownership
		}
		return freshness
	case *sql.Set:
		return s.needToSet(statement.Settings)
	case *sql.Reset:
		return s.needToSet([]sql.Setting{{Name: statement.Name}})
	case *sql.Execute:
		return s.needToEvaluate(statement)
	case *sql.Backup:
		if s.db.partitions.layout() != nil {
			return ownership
		}
		return freshness
	case *sql.Vacuum:
		return freshness
	case *sql.Subscribe, *sql.Declare, *sql.Fetch, *sql.Close, *sql.Show, *sql.Discard, *sql.Checkpoint,
		*sql.Begin, *sql.Commit, *sql.Rollback, *sql.Savepoint, *sql.Release, *sql.RollbackTo,
		*sql.Prepare, *sql.Deallocate, *sql.Wait, *sql.Wake, *sql.AlterSystem:
		return nothing
	}
	return ownership
}

// needsNoSeat reports whether a plan has all its effects in the partitions, which any node can call.
func (s *Session) needsNoSeat(p *planned) bool {
	return p.extent.spreads && !p.extent.writesHome && len(p.fed) == 0 && s.txn.Isolation == txn.ReadCommitted &&
		!s.taken() && s.deputy == nil && s.sequence == 0 && s.settings.writer == "" && (s.tether == nil || !s.tether.early)
}

// needToSet is for names that may be those of variables, even of some that this node has yet to hear of.
func (s *Session) needToSet(settings []sql.Setting) (most need) {
	for _, setting := range settings {
		if s.namesVariable(setting.Name) {
			return ownership
		}
		_, err := s.setting(setting.Name)
		if err != nil && setting.Name != "" && !strings.Contains(setting.Name, ".") || namesRole(setting.Name) {
			most = freshness
		}
	}
	return most
}

// needToEvaluate is for the arguments of EXECUTE, which may move a sequence. The statement itself is routed in its turn.
func (s *Session) needToEvaluate(statement *sql.Execute) need {
	named := s.prepared[statement.Name.Text]
	if named == nil || len(named.Params) != len(statement.Args) {
		return nothing
	}
	for i, arg := range statement.Args {
		if _, plain := arg.(*sql.Literal); plain {
			continue
		}
		binder := s.binder(new(planned))
		// An error may be for lack of a definition that only the owner has yet.
		if bound, err := binder.Constant(arg, named.Params[i]); err != nil || bound.Counts {
			return ownership
		}
	}
	return nothing
}

func (p *Prepared) writes() bool {
	return p.planned == nil || p.planned.call != nil || len(p.planned.statement.Writes) > 0 || p.planned.statement.Counts
}

// ofCluster reports whether p reads only the views of the cluster, which are wanted most when it has no owner.
func (p *Prepared) ofCluster() bool {
	reads := p.planned.statement.Reads
	return len(reads) > 0 && !slices.ContainsFunc(reads, func(id catalog.ID) bool { return !engine.OfCluster(id) })
}
