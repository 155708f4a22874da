package txn

import (
	"cmp"
	"context"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Needs is what a statement will do.
type Needs struct {
	Catalog       *catalog.Catalog // that it was bound under
	Reads, Writes []catalog.ID
	Single        bool // it reads at most one row, by a unique key
	Prelude       bool // it touches no table and only prepares another, so it does not begin the transaction
	Reveals       bool // it tells its client of the rows that it locks, before they are committed
	Local         bool // any copy of a partition will do, however far behind
	Whole         bool // it must fail rather than find only one partition's share of the rows that it looks for

	Stamp  *Stamp      // if it is to give rows versions
	Shares scatter.Run // if its plan has any
	Cursor bool        // it may be run after later statements

	snapshot *engine.Snapshot // that it is to read, if not the latest
}

// Statement is one statement's view of the data, and its way to write. It implements query.Source and
// query.Store. One that only reads may outlive its transaction, as a cursor does.
type Statement struct {
	// Context ends the statement's waits and work. A cursor sets it anew for each fetch.
	Context context.Context
	// Stranded counts the runs of shares that partitions could not do, and that it has done for them.
	Stranded int

	txn     *Txn
	catalog *catalog.Catalog
	number  int
	stamp   *Stamp
	ids     []catalog.ID
	tables  []source // for each of ids
	live    liveTable
	spread  spread
}

type source struct {
	reader  table.Reader
	failure error
}

// Begin starts a statement in s, whose space it reuses. It may return catalog.ErrStale.
func (t *Txn) Begin(ctx context.Context, s *Statement, needs Needs) error {
	s.End()
	if err := t.prepareFor(ctx, &needs); err != nil {
		return err
	}
	s.Context, s.txn, s.catalog, s.ids, s.tables = ctx, t, needs.Catalog, needs.Reads, s.tables[:0]
	s.stamp = needs.Stamp
	aligned := s.planSpread(&needs)
	if t.Isolation != ReadCommitted && t.snapshot == nil && !needs.Prelude {
		if t.snapshot = needs.snapshot; t.snapshot == nil {
			t.snapshot = t.manager.engine.SnapshotAll()
		}
	}
	snapshot := cmp.Or(t.snapshot, needs.snapshot)
	if snapshot == nil && !needs.Single && len(needs.Reads) > 0 {
		snapshot = t.manager.engine.Snapshot(needs.Reads)
	}
	if needs.Catalog != t.Catalog() {
		if t.Fresh() {
			t.snapshot = nil // the partitions must take theirs with it
		}
		return catalog.ErrStale
	}

	if !needs.Prelude {
		t.statements++
	}
	s.number, s.spread.scattering.home = t.statements, snapshot
	for _, id := range needs.Reads {
		s.tables = append(s.tables, s.open(needs.Catalog.Relation(id), snapshot))
	}
	if t.visit != nil && needs.Whole {
		t.visit.fence(s)
	}
	if aligned == nil {
		return nil
	}
	err := s.align(aligned, snapshot.Cut)
	if err != nil {
		s.End()
	}
	return err
}

// prepareFor locks the tables that a statement writes, and waits for all that it must see.
func (t *Txn) prepareFor(ctx context.Context, needs *Needs) error {
	if t.visit != nil {
		if err := t.visit.admit(ctx, needs); err != nil {
			return err
		}
	}
	for _, id := range needs.Writes {
		if t.spreads(needs.Catalog.Relation(id)) {
			continue // each partition does so at its first write
		}
		if err := t.lockTable(ctx, id, shared, plan.Block); err != nil {
			return err
		}
	}
	if len(needs.Reads) > 0 {
		if err := t.Settle(ctx); err != nil {
			return err
		}
	}
	if t.early != nil && (len(needs.Reads) > 0 && !t.changesByKey(needs) || t.Isolation != ReadCommitted) {
		return t.AwaitEarly(ctx)
	}
	return nil
}

// changesByKey reports whether a statement reads only the row that it is to change. It need wait for its own early commits
// only if they have written that row, which liveTable sees to.
func (t *Txn) changesByKey(needs *Needs) bool {
	if !needs.Single || len(needs.Reads) != 1 || !slices.Equal(needs.Reads, needs.Writes) {
		return false
	}
	r := needs.Catalog.Relation(needs.Reads[0])
	return r.Kind == catalog.Table && !t.spreads(r)
}

// End lets go of the statement's snapshots. It may be called again.
func (s *Statement) End() {
	if s.spread.id != 0 {
		s.endSpread()
	}
	clear(s.tables)
	s.Context, s.live, s.spread.scattering = nil, liveTable{}, scattering{}
}

// open lays the transaction's writes over a table as the statement is to see it.
func (s *Statement) open(r *catalog.Relation, snapshot *engine.Snapshot) source {
	t := s.txn
	if pgcatalog.Has(r.ID) {
		reader, err := engine.Describe(s.catalog, r)
		return source{reader, err}
	} else if t.spreads(r) {
		return source{reader: &spreadTable{Statement: s, relation: r}}
	} else if t.visit != nil && !r.Partitioned() {
		return t.visit.open(s.Context, r)
	}
	d := t.drafts[r.ID]
	var base table.Reader
	var err error
	switch {
	case d != nil && d.private != nil:
		base = d.private
	case r.Kind != catalog.Table && (snapshot == nil || r.Kind == catalog.SystemView):
		base, err = t.manager.engine.Snapshot([]catalog.ID{r.ID}).Table(r)
	case snapshot == nil:
		s.live = liveTable{statement: s, relation: r}
		base = &s.live
	default:
		base, err = snapshot.Table(r)
		if err == nil && t.Isolation == Serializable && !r.Foreign() && !r.Roster { // what a source has is outside any transaction
			base = &watchedTable{base, r, &t.reads}
		}
	}
	if err != nil || d == nil || d.buffer.Len() == 0 {
		return source{base, err}
	}
	return source{reader: d.buffer.Over(base)}
}

// Table implements query.Source.
func (s *Statement) Table(id catalog.ID) (table.Reader, error) {
	t := s.tables[slices.Index(s.ids, id)]
	return t.reader, t.failure
}

// NextValue implements query.Store.
func (s *Statement) NextValue(sequence catalog.ID) (int64, error) {
	if v := s.txn.visit; v != nil {
		return v.next(s.catalog.Relation(sequence), true)
	} else if s.spread.start.Writes && !s.txn.Defining() {
		return s.txn.leased(s.Context, s.catalog.Relation(sequence))
	}
	return s.txn.NextValue(s.catalog.Relation(sequence))
}

// Check implements query.Source.
func (s *Statement) Check() error {
	if s.Context.Err() != nil {
		return context.Cause(s.Context)
	}
	return cmp.Or(s.spread.failure, s.txn.manager.memory.Work())
}

// Finish makes the writes that are waiting, and returns the failure of a read, which a table.Reader has no way to
// report. Call it after the run.
func (s *Statement) Finish() error {
	if e := s.txn.emptied; e != nil && e.spread.failure != nil {
		return e.spread.failure
	}
	if s.spread.id != 0 && s.live.err == nil {
		return s.flush(true)
	}
	return s.live.err
}

// liveTable serves the one Get of a statement that needs no snapshot. It has no other method.
type liveTable struct {
	table.Reader
	statement *Statement
	relation  *catalog.Relation
	err       error
}

func (l *liveTable) Get(index int, key []byte) value.Row {
	t := l.statement.txn
	if t.early != nil && t.manager.locks.peek(keyOf(l.relation, index, string(key))).commit != nil {
		if l.err = t.AwaitEarly(l.statement.Context); l.err != nil {
			return ""
		}
	}
	row, err := t.manager.engine.Get(l.relation, index, key)
	l.err = err
	return row
}
