package session

import "github.com/heddledb/heddle/internal/overflow"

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
