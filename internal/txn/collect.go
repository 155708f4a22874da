package txn

import (
	"context"

	"github.com/heddledb/heddle/internal/engine"
)

// Haste is how soon a collection is wanted, and how much of what it causes. Its values are part of the protocol.
type Haste uint8

// The degrees of haste.
const (
	InTurn  Haste = 0 // nobody is waiting for it
	AtOnce  Haste = 1 // it must have all that has been acknowledged
	Through Haste = 2 // and rules must have written its events
)

// collect serves the calls that make an engine.Collection. It leaves any transaction of the branch as it is.
func (b *branch) collect(ctx context.Context, call *Call, answer *Answer) error {
	site, err := b.host.Enter(ctx, b.partition, false, false)
	if err != nil {
		return err
	}
	m := site.Manager()
	if site.Leave(); call.Op == OpCollect { // a handover need not wait, as the next owner can be asked
		if err = site.Collect(ctx, call.Haste); err == nil {
			answer.Position = m.engine.Position()
		}
	} else if err = catchUpFor(ctx, site, call); err == nil {
		answer.Haul = new(m.engine.Take(call.After, call.Followed))
	}
	if m.Superseded() {
		return ErrMoved
	}
	return err
}

// catchUpFor returns once a partition has all that is wanted of it.
func catchUpFor(ctx context.Context, site Site, call *Call) error {
	if call.Haste != InTurn {
		if err := site.Confirm(ctx); err != nil {
			return err
		}
	}
	return site.Manager().awaitCut(ctx, call.Followed, false)
}

// Collect asks every partition for its part of a round. It returns nil if there is nothing to log.
func Collect(ctx context.Context, router Router, partitions int, round *engine.Round, haste Haste) (*engine.Collection, error) {
	calls := make([]Call, partitions)
	for i := range calls {
		calls[i] = Call{Op: OpTake, Partition: i + 1, Haste: haste, After: round.From.Of(i + 1), Followed: round.Cut.Of(i + 1)}
	}
	answers := router.Ask(ctx, calls)
	if err := firstError(answers); err != nil {
		return nil, err
	}
	hauls := make([]engine.Haul, partitions)
	for i := range answers {
		hauls[i] = *answers[i].Haul
	}
	return round.Finish(hauls), nil
}

// awaitAdoption precedes a change of the catalog, since the merges can be only one behind.
func (t *Txn) awaitAdoption(ctx context.Context) error {
	if !t.Engine().Adopting() {
		return nil
	}
	if err := firstError(t.Router.Ask(ctx, []Call{{Op: OpCollect, Haste: AtOnce}})); err != nil || !t.Engine().Adopting() {
		return err
	}
	return ErrMoved
}

// numberEvent returns the place of the transaction's next event among those that it has in all partitions.
func (t *Txn) numberEvent() uint32 {
	if t.Catalog().Partitions() > 0 {
		t.numbered++
	}
	return t.numbered
}
