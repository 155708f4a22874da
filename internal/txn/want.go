package txn

import (
	"context"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// Want tells the owner of partition 0 that some keys of a cached table are in use. It fetches those that are not current.
type Want struct {
	Table catalog.ID
	Keys  []value.Row
	Hold  time.Duration // for which they must not be evicted, and are to be kept current
	// Wait asks for an answer once each has been tried: for each key its row of the roster, and then that of the table.
	Wait bool
}

// want leaves any transaction of the branch as it is.
func (b *branch) want(ctx context.Context, call *Call, answer *Answer) error {
	site, err := b.host.Enter(ctx, b.partition, false, false)
	if err != nil {
		return err
	}
	site.Leave() // a handover need not wait, as the next owner can be asked
	answer.Rows, err = site.Want(ctx, call.Want)
	return err
}
