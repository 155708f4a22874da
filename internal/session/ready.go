package session

import (
	"cmp"
	"context"
)

// Ready returns nil if this node can serve, and else why not. It waits, as long as ctx allows, for the node to catch up
// with its cluster for the first time.
func (db *Database) Ready(ctx context.Context) error {
	if db.replica == nil {
		return db.Err()
	}
	_ = db.replica.AwaitReady(ctx) // Ready gives the better reason
	if err := cmp.Or(db.Err(), db.replica.Ready()); err != nil {
		return err
	}
	return db.partitions.awaitReady(ctx)
}
