package session

import (
	"cmp"
	"context"

	"github.com/heddledb/heddle/internal/sql"
)

// confirm sees to it that what follows reads all that has been acknowledged on any node, unless reads are local.
func (s *Session) confirm() error {
	if s.db.cluster == nil || s.settings.localReads {
		return nil
	}
	if s.confirmed {
		s.confirmed = false
		return nil
	}
	return s.db.replica.Confirm(s.ctx)
}

// confirmFor is confirm for a statement that was authorized under what may have been old definitions.
func (s *Session) confirmFor(statement sql.Statement) error {
	if err := s.confirm(); err != nil || s.db.cluster == nil {
		return err
	}
	return s.authorize(statement)
}

// confirmRead is confirmFor for a statement that needs no more. Lookups that came together and follow one another share
// one confirmation, since all had been sent before it began. Any other statement between them may have shown the client
// something later.
func (s *Session) confirmRead(p *Prepared, vouched uint64) error {
	if s.Arrival == 0 || !p.looksUp() || s.explicit || !s.txn.Weightless() || s.settings.localReads {
		return s.confirmFor(p.statement)
	}
	s.confirmed = s.confirmed || vouched == s.Arrival
	err := s.confirmFor(p.statement)
	if err == nil {
		s.vouched = s.Arrival
	}
	return err
}

// looksUp reports whether p reads at most one row, and only partition 0 has a say in it.
func (p *Prepared) looksUp() bool {
	return p.planned != nil && p.planned.extent == extent{} && p.planned.single()
}

// planConfirmed plans p, and again if this node turns out to have been behind.
func (s *Session) planConfirmed(ctx context.Context, p *Prepared) (err error) {
	position, failure := s.db.engine.Position(), error(nil)
	s.confirmed = false
	if p.planned, failure = s.newPlan(p.statement, p.Params); failure == nil && !s.showsPlan(p) {
		return nil
	}
	if err := s.db.replica.Confirm(ctx); err != nil {
		if s.settings.localReads {
			return cmp.Or(failure, err)
		}
		return err
	}
	// The sizes of tables matter only to a join.
	if failure != nil || !s.current(p.planned) || len(p.planned.statement.Reads) > 1 && s.db.engine.Position() != position {
		p.planned, err = s.newPlan(p.statement, p.Params)
	}
	s.confirmed = err == nil
	return err
}

// showsPlan reports whether the client learns anything from this node's plan that must be up to date. The owner plans
// a write for itself.
func (s *Session) showsPlan(p *Prepared) bool {
	if p.planned == nil || s.deputy != nil || p.ofCluster() || s.settings.localReads && !p.writes() {
		return false
	}
	return len(p.planned.statement.Params)+len(p.planned.fields()) > 0
}
