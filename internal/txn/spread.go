package txn

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// spread is a statement's work in the partitions. It starts in each with its first call there. Its writes wait until
// they fill a page, something depends on them, or it ends.
type spread struct {
	id      uint64 // 0 unless the statement touches a partitioned relation
	start   Start
	legs    []leg // by partition, from 1
	waiting int   // the bytes of all writes
	failure error // of a read

	scattering scattering
}

type leg struct {
	node   string
	open   bool
	writes []Write
}

// spreads reports whether a relation's rows are elsewhere than in the transaction's own engine.
func (t *Txn) spreads(r *catalog.Relation) bool {
	return t.Router != nil && r != nil && r.Partitioned()
}

func (t *Txn) terms() Terms {
	return Terms{Isolation: t.Isolation, LockTimeout: t.LockTimeout, Spanning: t.HoldsLocks()}
}

// everywhere returns a call like the one given for each partition.
func (t *Txn) everywhere(call Call) []Call {
	call.Terms, call.Version = t.terms(), t.Catalog().Version()
	calls := make([]Call, t.Catalog().Partitions())
	for i := range calls {
		calls[i] = call
		calls[i].Partition = i + 1
	}
	return calls
}

func (s *Statement) beginSpread(partitions int, start Start) {
	s.spread.id, s.spread.start = rand.Uint64()|1, start
	s.spread.legs = slices.Grow(s.spread.legs[:0], partitions+1)[:partitions+1]
}

// planSpread prepares s for the partitioned relations that it names. It returns the partitions in which it must start at
// once, to see them at one cut.
func (s *Statement) planSpread(needs *Needs) (aligned []int) {
	t := s.txn
	if t.Router == nil || needs.Catalog.Partitions() == 0 {
		return nil
	}
	elsewhere := func(id catalog.ID) bool { return t.spreads(needs.Catalog.Relation(id)) }
	start := Start{Single: needs.Single, Writes: slices.ContainsFunc(needs.Writes, elsewhere), Reveals: needs.Reveals, Stamp: needs.Stamp}
	start.Local = needs.Local && !start.Writes && t.Isolation == ReadCommitted
	for _, id := range needs.Reads {
		if elsewhere(id) {
			start.Reads = append(start.Reads, id)
		}
	}
	partitions, shares := needs.Catalog.Partitions(), needs.Shares
	switch {
	case t.Isolation != ReadCommitted && t.snapshot == nil && !needs.Prelude:
		aligned = scatter.All(partitions)
	case len(start.Reads) > 0 && !needs.Single:
		aligned = shares.Reads(partitions)
		if len(aligned) == 1 && shares.Sole() && len(start.Reads) == len(needs.Reads) && !needs.Cursor {
			aligned = nil // there is nothing for it to agree with
		}
	}
	if aligned != nil || start.Writes || len(start.Reads) > 0 {
		s.beginSpread(partitions, start)
		s.spread.scattering.Run = shares
	}
	return aligned
}

// align starts the statement in some partitions, as they were at a cut.
func (s *Statement) align(partitions []int, cut engine.Cut) error {
	calls := make([]Call, len(partitions))
	for i, partition := range partitions {
		calls[i] = s.call(partition, OpNone)
		start := s.spread.start
		start.Aligned, start.Followed = true, cut.Of(partition)
		calls[i].Start = &start
	}
	return firstError(s.ask(calls))
}

// call returns the statement's next call to a partition.
func (s *Statement) call(partition int, op Op) Call {
	l := &s.spread.legs[partition]
	call := Call{Op: op, Partition: partition, Node: l.node, Terms: s.txn.terms(), Statement: s.spread.id, Version: s.catalog.Version()}
	if !l.open {
		call.Start = &s.spread.start
	}
	if op != OpGet && op != OpScan && op != OpPage {
		call.Writes, l.writes = l.writes, nil
	}
	return call
}

func (s *Statement) ask(calls []Call) []Answer {
	answers := s.txn.Router.Ask(s.Context, calls)
	for i := range calls {
		l := &s.spread.legs[calls[i].Partition]
		l.node, l.open = answers[i].Node, !calls[i].Last && answers[i].Node != ""
	}
	return answers
}

// askAbout makes a call to the partition of a row, and returns the row that it answers with.
func (s *Statement) askAbout(r *catalog.Relation, op Op, fill func(*Call), row value.Row) (found value.Row, own bool, err error) {
	if s.spread.failure != nil {
		return "", false, s.spread.failure
	}
	calls := []Call{s.call(r.Partitioning.Of(s.catalog.Partitions(), row), op)}
	calls[0].Table, calls[0].Row = r.ID, row
	fill(&calls[0])
	answer := &s.ask(calls)[0]
	if err := answer.Err(); err != nil {
		return "", false, err
	}
	return answer.Rows[0], answer.Own, nil
}

// spreadRelation returns a relation if the statement reaches it by calls, and else nil.
func (s *Statement) spreadRelation(id catalog.ID) *catalog.Relation {
	if s.spread.id != 0 {
		if r := s.catalog.Relation(id); s.txn.spreads(r) {
			return r
		}
	}
	return nil
}

// writeSpread moves a row to another partition if its key says so.
func (s *Statement) writeSpread(r *catalog.Relation, before, after value.Row) error {
	if err := s.checkTime(r, after); err != nil {
		return err
	}
	partitions := s.catalog.Partitions()
	from := r.Partitioning.Of(partitions, cmp.Or(before, after))
	to := from
	if before != "" && after != "" {
		to = r.Partitioning.Of(partitions, after)
	}
	legs := s.spread.legs
	if from != to {
		legs[from].writes, before = append(legs[from].writes, Write{Table: r.ID, Before: before}), ""
	}
	write := Write{Table: r.ID, Before: before, After: after}
	if r.Kind == catalog.Stream {
		write.Number = s.txn.numberEvent()
	}
	if waiting := legs[to].writes; len(waiting) == cap(waiting) && len(waiting) >= firstPageRows {
		legs[to].writes = slices.Grow(waiting, 3*len(waiting)) // it is a load, and append would copy it many times over
	}
	legs[to].writes = append(legs[to].writes, write)
	if s.spread.waiting += len(before) + len(after); s.spread.waiting < pageBytes*partitions/2 {
		return nil
	}
	return s.flush(false)
}

// Flush makes the writes that are waiting, for a statement within this one to see.
func (s *Statement) Flush() error { return s.flush(false) }

// flush is Flush, and may end the statement in the partitions that it calls.
func (s *Statement) flush(last bool) error {
	if s.spread.failure != nil {
		return s.spread.failure
	}
	var calls []Call
	for partition, l := range s.spread.legs {
		if len(l.writes) > 0 {
			calls = append(calls, s.call(partition, OpNone))
			calls[len(calls)-1].Last = last
		}
	}
	if s.spread.waiting = 0; calls == nil {
		return nil
	}
	return firstError(s.ask(calls))
}

func (s *Statement) endSpread() {
	s.spread.scattering.here.close()
	var calls []Call
	for partition, l := range s.spread.legs {
		if l.open {
			calls = append(calls, Call{Partition: partition, Node: l.node, Statement: s.spread.id, Last: true})
		}
	}
	if calls != nil {
		s.txn.Router.Tell(calls)
	}
	clear(s.spread.legs)
	s.spread = spread{legs: s.spread.legs[:0]}
}

// Guard returns yield, but for failing once a read has: the rows that follow would be wrong. It may be given nil.
func (s *Statement) Guard(yield func([]value.Value) error) func([]value.Value) error {
	if s.spread.id == 0 || yield == nil {
		return yield
	}
	return func(row []value.Value) error {
		if s.spread.failure != nil {
			return s.spread.failure
		}
		return yield(row)
	}
}

// emptySpread is Empty for a partitioned table. If its rows cannot be read, the next statement to finish fails.
func (t *Txn) emptySpread(ctx context.Context, r *catalog.Relation) (table.Reader, error) {
	s := &Statement{Context: ctx, txn: t, catalog: t.catalog}
	s.beginSpread(t.catalog.Partitions(), Start{})
	t.emptied = s
	err := firstError(s.ask(t.everywhere(Call{Op: OpEmpty, Table: r.ID, Statement: s.spread.id})))
	return &spreadTable{Statement: s, relation: r}, err
}
