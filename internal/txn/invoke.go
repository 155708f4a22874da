package txn

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A procedure is sent to a partition, and runs there on the branch's own Txn. So its statements make no calls, and find
// only that partition's rows. They read what is not partitioned from the node's copy of partition 0, and cannot write it.

// Invocation is the calls of a procedure in one partition.
type Invocation struct {
	Procedure catalog.ID
	Calls     []value.Row // the arguments of each

	Began, Now time.Time // of the transaction and the statement
	ReadOnly   bool
	Written    []catalog.ID // what the transaction has changed in partition 0, or may have
}

// Guest runs procedures in the branches of one partition, for the session that they belong to.
type Guest interface {
	// Home returns a transaction of partition 0 that has done nothing.
	Home() *Txn
	// Invoke returns the result of each call.
	Invoke(ctx context.Context, branch *Txn, in *Invocation) ([]value.Row, error)
}

// Invoke makes some calls in each partition, side by side, and returns their results. Both are indexed by partition. If
// there are several, each is read as it was at one cut.
func (t *Txn) Invoke(ctx context.Context, in Invocation, calls [][]value.Row) ([][]value.Row, error) {
	for id := range t.drafts {
		in.Written = append(in.Written, id)
	}
	var sent []Call
	for partition, own := range calls {
		if in.Calls = own; own != nil {
			sent = append(sent, Call{Op: OpInvoke, Partition: partition, Terms: t.terms(), Version: t.Catalog().Version(), Invocation: new(in)})
		}
	}
	results, cut := make([][]value.Row, len(calls)), t.Engine().Cut()
	if sent == nil {
		return results, nil
	}
	for i := range sent {
		sent[i].Start = &Start{Writes: true, Aligned: len(sent) > 1, Followed: cut.Of(sent[i].Partition)}
	}
	answers := t.Router.Ask(ctx, sent)
	for i := range answers {
		results[sent[i].Partition] = answers[i].Rows
	}
	return results, firstError(answers)
}

// visit is a branch while a procedure runs in it.
type visit struct {
	*branch
	ctx     context.Context
	home    *Txn
	written []catalog.ID
	pinned  *engine.Snapshot // that all statements read; may be nil
	current bool             // partition 0's copy has been confirmed
	strayed error            // see fencedTable
}

func (b *branch) invoke(ctx context.Context, call *Call, answer *Answer) error {
	t, guest := b.txn, b.host.Guest(b.partition)
	pinned, err := b.view(ctx, call)
	if err != nil {
		return err
	}
	t.visit = &visit{branch: b, ctx: ctx, home: guest.Home(), written: call.Invocation.Written, pinned: pinned}
	defer func() { t.visit = nil }()
	answer.Rows, err = guest.Invoke(ctx, t, call.Invocation)
	if err = cmp.Or(t.visit.strayed, err); err != nil {
		return err
	}
	return t.Settle(ctx)
}

// Visiting returns the partition in which a procedure is running on the transaction, or 0.
func (t *Txn) Visiting() int {
	if t.visit == nil {
		return 0
	}
	return t.visit.partition
}

// Confined returns the error for something that a procedure cannot do in a partition.
func Confined(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "a procedure that is called in a partition cannot "+format, args...).
		WithHint("Without ON, a procedure reaches everything.")
}

// admit checks what a statement needs, and waits for all that it must see.
func (v *visit) admit(ctx context.Context, needs *Needs) error {
	for _, id := range needs.Writes {
		if r := needs.Catalog.Relation(id); !r.Partitioned() {
			return Confined("write %s %q, which is not partitioned", r.Noun(), r.Name)
		}
	}
	if v.txn.snapshot == nil {
		needs.snapshot = v.pinned
	}
	if v.pinned == nil && v.txn.snapshot == nil && v.txn.manager.mayHaveDecided(needs.Reads) {
		return v.catchUp(ctx)
	}
	return nil
}

// open returns the committed rows of a relation that is not partitioned, if those are what the transaction is to see.
func (v *visit) open(ctx context.Context, r *catalog.Relation) (s source) {
	switch {
	case v.txn.Isolation != ReadCommitted:
		return source{failure: Confined("read %s %q, which is not partitioned, above READ COMMITTED", r.Noun(), r.Name)}
	case v.txn.Defining() || slices.Contains(v.written, r.ID):
		return source{failure: Confined("read %s %q, which its transaction may have changed", r.Noun(), r.Name)}
	}
	if s.failure = v.confirmHome(ctx); s.failure == nil {
		s.reader, s.failure = v.host.Home().Snapshot([]catalog.ID{r.ID}).Table(r)
	}
	return s
}

func (v *visit) confirmHome(ctx context.Context) (err error) {
	if !v.current {
		err = v.host.ConfirmHome(ctx)
		v.current = err == nil
	}
	return err
}

// checkPlace refuses a row, which may be none, if it belongs in another partition. It may be called on nil.
func (v *visit) checkPlace(r *catalog.Relation, row value.Row) error {
	if v != nil && row != "" && r.Partitioning.Of(v.txn.Catalog().Partitions(), row) != v.partition {
		return Confined("write a row of %q that belongs in another", r.Name)
	}
	return nil
}

// next returns a number from partition 0: one of the node's lease, or else one that is drawn for the purpose.
func (v *visit) next(sequence *catalog.Relation, leased bool) (number int64, err error) {
	t := v.txn
	if t.Defining() {
		return 0, Confined("draw numbers once its transaction has changed definitions")
	}
	if v.home.Catalog().Version() < t.Catalog().Version() {
		if err := v.confirmHome(v.ctx); err != nil {
			return 0, err
		}
	}
	if leased {
		number, err = v.home.leased(v.ctx, sequence)
	} else {
		answer := v.home.Router.Ask(v.ctx, []Call{{Op: OpDraw, Table: sequence.ID, Version: t.Catalog().Version(), Limit: 1}})[0]
		if err = answer.Err(); err == nil {
			number = answer.Numbers[0]
		}
	}
	if err == nil {
		t.noteDrawn(sequence, number)
	}
	return number, err
}

// fencedTable fails a visit that looks for rows which another partition may have.
type fencedTable struct {
	table.Reader
	relation *catalog.Relation
	visit    *visit
}

func (v *visit) fence(s *Statement) {
	for i, id := range s.ids {
		if r := s.catalog.Relation(id); r.Partitioned() && s.tables[i].failure == nil {
			s.tables[i].reader = &fencedTable{s.tables[i].reader, r, v}
		}
	}
}

func (f *fencedTable) Get(index int, key []byte) value.Row {
	partition, _ := f.relation.Locate(f.visit.txn.Catalog().Partitions(), index, string(key), true)
	f.check(partition)
	return f.Reader.Get(index, key)
}

func (f *fencedTable) Scan(index int, span table.Span, reverse bool, yield func(value.Row) bool) {
	f.check(locateSpan(f.relation, f.visit.txn.Catalog().Partitions(), index, span))
	f.Reader.Scan(index, span, reverse, yield)
}

func (f *fencedTable) check(partition int) {
	if v := f.visit; partition != v.partition && v.strayed == nil {
		v.strayed = Confined("fire a trigger that reads %q other than by a key of that partition", f.relation.Name)
	}
}
