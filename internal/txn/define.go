package txn

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
)

// LockCatalog makes this the only transaction that may change definitions, until it ends.
func (t *Txn) LockCatalog(ctx context.Context) error {
	if t.catalog != nil {
		return nil
	}
	if _, err := t.lock(ctx, resource{}, exclusive, plan.Block); err != nil {
		return err
	}
	t.manager.engine.Bar(1)
	t.catalog = t.manager.engine.Catalog()
	return nil
}

// LockTable makes this the only transaction that may write a table, until it ends. Readers go on.
// It returns catalog.ErrStale if the table was dropped meanwhile.
func (t *Txn) LockTable(ctx context.Context, id catalog.ID, wait plan.Wait) error {
	return t.lockEverywhere(ctx, id, exclusive, wait)
}

// ShareTable keeps others from locking a table exclusively, as writing it does.
func (t *Txn) ShareTable(ctx context.Context, id catalog.ID, wait plan.Wait) error {
	return t.lockEverywhere(ctx, id, shared, wait)
}

func (t *Txn) lockEverywhere(ctx context.Context, id catalog.ID, m mode, wait plan.Wait) error {
	if err := t.lockTable(ctx, id, m, wait); err != nil || !t.spreads(t.drafts[id].relation) {
		return err
	}
	return t.mirror(ctx, Call{Op: OpLockTable, Table: id, Exclusive: m == exclusive, Wait: wait})
}

// mirror has every partition do what the transaction has just done in partition 0.
func (t *Txn) mirror(ctx context.Context, call Call) error {
	if t.Router == nil || t.Catalog().Partitions() == 0 {
		return nil
	}
	return firstError(t.Router.Ask(ctx, t.everywhere(call)))
}

// lockTable opens a draft. A commit keeps its table locks until it has been applied, so nothing is ahead
// of the log in a table that is locked exclusively, and a locked table's definition cannot change.
func (t *Txn) lockTable(ctx context.Context, id catalog.ID, m mode, wait plan.Wait) error {
	d := t.drafts[id]
	if d != nil && (d.exclusive || m == shared) {
		return nil
	}
	if _, err := t.lock(ctx, resource{table: id}, m, wait); err != nil {
		return err
	}
	if d == nil {
		relation, layout := t.manager.engine.Layout(id)
		if relation == nil {
			return catalog.ErrStale
		}
		d = &draft{relation: relation, layout: layout, buffer: table.NewBuffer(layout)}
		t.drafts[id] = d
	}
	d.exclusive = m == exclusive
	return nil
}

// Define changes the catalog, which must be locked. It builds any new index, and fails if the rows do
// not fit it.
func (t *Txn) Define(ctx context.Context, change *catalog.Change) error {
	if err := t.awaitAdoption(ctx); err != nil {
		return err
	}
	first := t.catalog.Partitions() == 0
	change.Version = t.catalog.Version() + 1
	if err := t.define(ctx, change); err != nil || t.catalog.Partitions() == 0 {
		return err
	}
	if first { // the partitions are new, and have all to catch up on
		change = t.catalog.Contents()
		if err := t.mirror(ctx, Call{Op: OpSetClock, Clock: max(t.clock, t.Engine().Clock())}); err != nil {
			return err
		}
	}
	text, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return t.mirror(ctx, Call{Op: OpDefine, Change: text})
}

func (t *Txn) define(ctx context.Context, change *catalog.Change) error {
	for _, id := range change.Drop {
		if t.catalog.Relation(id).Stored() {
			if err := t.lockTable(ctx, id, exclusive, plan.Block); err != nil {
				return err
			}
			delete(t.drafts, id)
		}
	}
	for _, r := range change.Put {
		if r.Stored() {
			if err := t.reshape(ctx, r); err != nil {
				return err
			}
		}
	}
	t.statements++
	t.steps = append(t.steps, engine.Step{Catalog: change})
	t.catalog = t.catalog.With(change)
	return nil
}

// reshape does to a private copy of a table just what the engine will do to the table: it applies the
// writes so far, and then the new layout.
func (t *Txn) reshape(ctx context.Context, r *catalog.Relation) error {
	layout, err := engine.LayoutOf(t.catalog, r)
	if err != nil {
		return err
	}
	private := table.New(layout)
	if t.catalog.Relation(r.ID) != nil {
		if private, err = t.flush(ctx, r.ID); err != nil {
			return err
		}
		if err := t.checkRecall(t.catalog.Relation(r.ID), r, private); err != nil {
			return err
		}
		err = private.Reshape(layout)
	}
	if dup, ok := errors.AsType[*table.DuplicateError](err); ok {
		return duplicate(r, layout, dup.Index, dup.Row, "could not create unique index %q", "Key (%s)=(%s) is duplicated.")
	} else if err != nil {
		return err
	}
	t.drafts[r.ID] = &draft{relation: r, layout: layout, buffer: table.NewBuffer(layout), exclusive: true, private: private}
	return t.manager.memory.Work()
}

// flush turns a table's buffered writes into a step, and returns a copy of the table that shows them.
func (t *Txn) flush(ctx context.Context, id catalog.ID) (*table.Table, error) {
	if err := t.lockTable(ctx, id, exclusive, plan.Block); err != nil {
		return nil, err
	}
	d := t.drafts[id]
	var private *table.Table
	if d.private != nil {
		private = d.private.Fork()
	} else {
		private = t.manager.engine.Fork(id)
	}
	writes := d.buffer.Writes()
	for _, w := range writes {
		if _, err := private.Apply(w); err != nil {
			return nil, err
		}
	}
	if len(writes) > 0 {
		t.steps = append(t.steps, engine.Step{Table: id, Writes: writes})
	}
	return private, nil
}

// Empty deletes every row of a table, whatever this transaction's snapshot shows of it, and returns the
// table as it was. The catalog must be locked.
func (t *Txn) Empty(ctx context.Context, id catalog.ID) (table.Reader, error) {
	was, err := t.flush(ctx, id)
	if err != nil {
		return nil, err
	}
	d := t.drafts[id]
	if d.relation.Overflow {
		if err := t.displace(id, was.Bytes()); err != nil {
			return nil, err
		}
	}
	d.buffer, d.private = table.NewBuffer(d.layout), table.New(d.layout)
	t.statements++
	t.steps = append(t.steps, engine.Step{Table: id, Empty: true})
	if t.spreads(d.relation) {
		return t.emptySpread(ctx, d.relation)
	}
	return was, nil
}
