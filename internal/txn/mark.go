package txn

import (
	"context"

	"github.com/heddledb/heddle/internal/engine"
)

// mark answers with a position that includes all that has been acknowledged. It leaves any transaction of the branch as it
// is. With a Clock, whatever its value, it first commits the owner's time.
func (b *branch) mark(ctx context.Context, call *Call, answer *Answer) error {
	site, err := b.host.Enter(ctx, b.partition, false, false)
	if err != nil {
		return err
	}
	defer site.Leave()
	m := site.Manager()
	if call.Clock == 0 {
		err = site.Confirm(ctx)
	} else {
		own := m.New()
		own.Record(engine.Step{})
		if err = own.Commit(); err == nil {
			site.Committed(own.Logged())
		}
	}
	if m.Superseded() {
		return ErrMoved
	} else if err == nil {
		answer.Position = m.engine.Position()
	}
	return err
}
