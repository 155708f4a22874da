package session

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/heddledb/heddle/internal/archive"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/overflow"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/spill"
)

// backup sends the engine's checkpoint, which is this node's whole state between two commits, as the data of a COPY.
func (s *Session) backup(client Client) (Outcome, error) {
	if err := s.RequireSuperuser("take a backup"); err != nil {
		return Outcome{}, err
	}
	state, err := s.db.engine.Checkpoint()
	if err != nil {
		return Outcome{}, err
	}
	output, err := client.CopyOut(true, 1)
	if err != nil {
		return Outcome{}, err
	}
	size, err := archive.Write(cancellable{s.ctx, output}, state)
	return Outcome{Command: "COPY", Counted: true, Rows: size}, err // drivers take no other tag after such data
}

// cancellable is a writer that fails once a context has ended.
type cancellable struct {
	ctx context.Context
	io.Writer
}

func (c cancellable) Write(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.Writer.Write(p)
}

// A restore has no limit on memory, and keeps little there of the relations that overflow.
const restoreWarmBytes, restoreBufferBytes = 32 << 20, 4 << 20

// Restore makes a new directory into that of a lone node which holds a backup. The backup is loaded as it would be at a
// start, so one that this release cannot run is refused. No time passes: timers that are due fire once it is opened.
func Restore(dir string, backup io.Reader) (err error) {
	contents, err := archive.NewReader(backup)
	if err != nil {
		return err
	}
	scratch := spill.In(dir)
	defer func() { err = cmp.Or(err, scratch.Close()) }()
	store := overflow.New(overflow.Config{Dir: dir, BufferBytes: restoreBufferBytes})
	defer func() { err = cmp.Or(err, store.Close()) }()
	e := engine.New(engine.Config{Now: time.Now, Spill: scratch, Shelf: memory.FixedShelf(store, restoreWarmBytes)})
	r, err := replica.Open(replica.Config{Dir: dir}, machine{e, func() {}})
	if err != nil {
		return err
	}
	if err = e.Restore(contents); err == nil {
		err = r.Checkpoint()
	}
	return cmp.Or(err, r.Close())
}
