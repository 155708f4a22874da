package txn

import (
	"context"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// reading is a statement's part in one partition.
type reading struct {
	Statement
	bound   bool // it ends with its transaction
	reveals bool

	pagers pagers
	sole   bool // it ends with the last page of its share

	keyed  *catalog.Relation // that was scanned last
	layout table.Layout
	keyer  table.Keyer
}

func (r *reading) end() {
	r.pagers.close()
	r.End()
}

// pageBytes is about the most that one call writes or scans.
const pageBytes = 256 << 10

// work does a call of a statement.
func (b *branch) work(ctx context.Context, call *Call, answer *Answer) (err error) {
	if call.Start != nil {
		if err := b.start(ctx, call); err != nil {
			return err
		}
	}
	r := b.readings[call.Statement]
	if r == nil {
		return ErrMoved
	}
	r.Context = ctx
	for _, w := range call.Writes {
		if err := r.share(w.Table); err != nil {
			return err
		}
		if w.Number > r.txn.numbered {
			r.txn.numbered = w.Number - 1
		}
		if err := r.Write(w.Table, w.Before, w.After); err != nil {
			return err
		}
	}
	switch call.Op {
	case OpGet, OpScan:
		return r.read(call, answer)
	case OpLock, OpConflict:
		return r.lock(call, answer)
	case OpPage, OpApply:
		return b.page(r, call, answer)
	}
	return nil
}

// view returns once the partition is as a statement must find it, with the snapshot to read if that is not the latest.
func (b *branch) view(ctx context.Context, call *Call) (*engine.Snapshot, error) {
	t, start := b.txn, call.Start
	b.held = b.held || start.Writes || t.Isolation != ReadCommitted
	if t.snapshot == nil {
		if err := b.freshen(ctx, start); err != nil {
			return nil, err
		}
	}
	if err := b.reach(ctx, call.Version); err != nil || !start.Aligned || t.snapshot != nil {
		return nil, err
	}
	if err := t.Settle(ctx); err != nil {
		return nil, err
	}
	// The manager knows nothing of the writes before its time, and so could not validate against them.
	snapshot := t.Engine().SnapshotAt(start.Followed)
	if snapshot == nil || t.Isolation == Serializable && snapshot.Position < t.manager.firstPosition {
		return nil, ErrOutdated
	}
	return snapshot, nil
}

func (b *branch) start(ctx context.Context, call *Call) (err error) {
	t, start := b.txn, call.Start
	needs := Needs{Reads: start.Reads, Single: start.Single, Stamp: start.Stamp}
	if needs.snapshot, err = b.view(ctx, call); err != nil {
		return err
	}
	r := b.spare
	if b.spare = nil; r == nil {
		r = new(reading)
	}
	r.bound, r.reveals, needs.Catalog = start.Writes, start.Reveals, t.Catalog()
	if err := t.Begin(ctx, &r.Statement, needs); err != nil {
		return err
	}
	b.readings[call.Statement] = r
	return nil
}

// freshen returns once the partition has all that a statement must see. A write that stays in it leaves the proof of
// ownership to its commit.
func (b *branch) freshen(ctx context.Context, start *Start) error {
	m := b.txn.manager
	if start.Writes && !start.Aligned {
		b.unsure = true
	} else if !start.Local {
		if err := b.confirm(ctx); err != nil {
			return err
		}
	}
	switch {
	case start.Aligned:
		return m.awaitCut(ctx, start.Followed, b.anyCopy)
	case !start.Local && m.mayHaveDecided(start.Reads):
		return b.catchUp(ctx)
	}
	return nil
}

// share locks a table at the statement's first write to it here.
func (r *reading) share(id catalog.ID) error {
	if r.txn.drafts[id] != nil {
		return nil
	}
	if err := r.txn.ShareTable(r.Context, id, plan.Block); err != nil {
		return err
	}
	if r.txn.drafts[id].relation != r.catalog.Relation(id) {
		return ErrOutdated
	}
	return nil
}

func (r *reading) lock(call *Call, answer *Answer) (err error) {
	if err := r.share(call.Table); err != nil {
		return err
	}
	var row value.Row
	if call.Op == OpLock {
		row, err = r.Lock(call.Table, call.Row, call.Wait)
	} else {
		row, answer.Own, err = r.Conflict(call.Table, call.Index, call.Row)
	}
	if answer.Rows = []value.Row{row}; err == nil && r.reveals {
		return r.txn.Settle(r.Context)
	}
	return err
}

func (r *reading) read(call *Call, answer *Answer) error {
	rows, err := r.Table(call.Table)
	if err != nil {
		return err
	}
	if call.Op == OpGet {
		answer.Rows = []value.Row{rows.Get(call.Index, []byte(call.Key))}
		return r.live.err
	}
	if relation := r.catalog.Relation(call.Table); relation != r.keyed {
		if r.layout, err = engine.LayoutOf(r.catalog, relation); err != nil {
			return err
		}
		r.keyed = relation
	}
	bytes := 0
	rows.Scan(call.Index, call.Span, call.Reverse, func(row value.Row) bool {
		if answer.More = len(answer.Rows) == call.Limit || bytes >= pageBytes; answer.More {
			return false
		}
		var key table.Key
		if key, err = r.keyer.Key(r.layout, 0, row, ""); err == nil && call.Index > 0 {
			key, err = r.keyer.Key(r.layout, call.Index, row, key.Bytes)
		}
		answer.Rows, answer.Keys, bytes = append(answer.Rows, row), append(answer.Keys, key.Bytes), bytes+len(row)
		return err == nil
	})
	return err
}
