package session

import (
	"context"
	"time"

	"github.com/heddledb/heddle/internal/overflow"
)

// The buffer of the store that rows overflow to is a share of the limit on memory, within bounds.
const (
	bufferShare                    = 64
	minBufferBytes, maxBufferBytes = 512 << 10, 64 << 20
)

// openShelf makes the one shelf that all the database's engines share.
func (db *Database) openShelf() {
	storage := db.config.Storage
	db.overflow = overflow.New(overflow.Config{
		Dir: storage.Dir, FS: storage.FS, Logger: db.config.Logger,
		BufferBytes: int(min(max(db.config.MaxMemory/bufferShare, minBufferBytes), maxBufferBytes)),
	})
	if db.config.Shelf != nil {
		db.shelf = db.config.Shelf(db.overflow)
	} else {
		db.shelf = db.memory.Shelve(db.overflow)
	}
}

// reliefPatience is how long a write that would be refused waits for partitions to follow what has been decided.
const reliefPatience = 3 * time.Second

// relieve frees the rows that transactions across partitions have deleted, which would otherwise outlast them by seconds.
func (ps *partitions) relieve() bool {
	ctx, cancel := context.WithTimeout(ps.db.life, reliefPatience)
	defer cancel()
	cut := ps.db.engine.Cut()
	for _, child := range ps.held() {
		if child.tenure.Load().owned { // another copy may be far behind
			_ = child.awaitFollowed(ctx, cut.Of(child.number)) // the rest can be freed all the same
		}
		child.engine.ForgetPast()
	}
	return len(cut) > 0
}
