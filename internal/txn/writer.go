package txn

import (
	"cmp"
	"context"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// A writer is locked and handed over like a key, whose row is its sequence number and name. So its commits share an fsync.

func writerLock(w *engine.Writer) resource {
	return resource{index: catalog.ID(w.Role), key: w.Identity()}
}

// Number makes this a writer's transaction, unless it is one already. It fails unless the sequence number follows the
// writer's last. The name must not be empty.
func (t *Txn) Number(ctx context.Context, role catalog.RoleID, name string, sequence int64) error {
	if t.writer != nil {
		return nil
	}
	w, awaited := &engine.Writer{Role: role, Name: name, Sequence: sequence}, t.awaited
	ahead, err := t.lock(ctx, writerLock(w), exclusive, plan.Block)
	if err != nil {
		return err
	}
	known := t.manager.engine.Remembered(w)
	if ahead.commit != nil {
		known.Sequence, known.Name = ahead.row.Get(0).Int(), ahead.row.Get(1).Str()
	}
	switch last := known.Sequence; {
	case last > 0 && known.Name != name:
		err = sqlerr.New(sqlerr.ObjectInUse, "the idempotency key has been used for another request").
			WithHint("Repeat a request exactly, or give it a new key.")
	case sequence <= last:
		err = sqlerr.New(sqlerr.AlreadyCommitted, "writer %q has already committed sequence number %d", name, sequence).
			WithHint("Go on from %d.", last+1)
	case sequence > last+1:
		err = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "writer %q must commit sequence number %d before %d", name, last+1, sequence).
			WithHint("Send again from there.")
	default:
		t.writer, t.awaited = w, awaited // it need not wait for the last, which it follows in the log
		t.Record(engine.Step{Writer: w})
		return nil
	}
	return cmp.Or(t.Settle(ctx), err)
}

// sequenceAt returns the row that the transaction leaves at a lock, if that is its writer's.
func (t *Txn) sequenceAt(r resource) (value.Row, bool) {
	if t.writer == nil || r != writerLock(t.writer) {
		return "", false
	}
	return value.Pack(value.Int(t.writer.Sequence), value.String(t.writer.Name)), true
}
