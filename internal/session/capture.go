package session

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle/internal/archive"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// The checkpoints of all partitions fit together if partition 0's log stands still while they are captured: each then
// has followed just the decisions that partition 0 has made, and has kept whatever partition 0 is yet to take from it.
// Capturing takes a few round trips. Writing them out, which takes long, holds up nobody.

const (
	captureService = "capture"
	// capturePatience is the longest that partition 0's log stands still.
	capturePatience = time.Second
)

// captureRequest is a line of JSON. The answer is a backup of that partition, whose head shows that it has been captured.
type captureRequest struct {
	Partition int
	Followed  uint64
}

// captured is the checkpoint of each partition, in order.
type captured []io.WriterTo

func (c captured) WriteTo(w io.Writer) (total int64, err error) {
	for i, part := range c {
		if i > 0 {
			if _, err := io.WriteString(w, engine.CheckpointEnd); err != nil {
				return total, err
			}
			total += int64(len(engine.CheckpointEnd))
		}
		n, err := part.WriteTo(w)
		if total += n; err != nil {
			return total, err
		}
	}
	return total, nil
}

// capture returns the state of the whole database, which can be written until ctx ends. With partitions, it is for the
// owner of partition 0, and fails with errMoved if it may be tried again.
func (t *tenure) capture(ctx context.Context) (io.WriterTo, error) {
	db, layout := t.db, t.db.partitions.layout()
	if layout == nil {
		state, err := db.engine.Checkpoint()
		if db.partitions.layout() != nil {
			return nil, errMoved
		}
		return state, err
	}
	defer t.manager.Hold()()
	brief, cancel := context.WithTimeoutCause(ctx, capturePatience, errMoved)
	defer cancel()
	parts, cut := make(captured, 1+len(layout.Partitions)), db.engine.Cut()
	var capturing errgroup.Group
	for n := range parts {
		capturing.Go(func() (err error) {
			if request := (captureRequest{n, cut.Of(n)}); db.partition(n) != nil {
				parts[n], err = db.captureHere(brief, request)
			} else {
				parts[n], err = db.captureAway(ctx, brief, request)
			}
			return err
		})
	}
	err := capturing.Wait()
	if err == nil {
		err = db.confirm(brief)
	}
	if t.manager.Superseded() {
		return nil, errMoved
	}
	return parts, moved(err)
}

func (db *Database) captureHere(ctx context.Context, request captureRequest) (io.WriterTo, error) {
	held := db.partition(request.Partition)
	if held == nil {
		return nil, errMoved
	}
	if err := held.confirm(ctx); err != nil {
		return nil, err
	}
	if err := held.awaitFollowed(ctx, request.Followed); err != nil {
		return nil, err
	}
	return held.engine.Checkpoint()
}

// awaitFollowed returns once a partition has followed so many decisions.
func (db *Database) awaitFollowed(ctx context.Context, decisions uint64) error {
	for changed := db.engine.CutChanged(); db.engine.Cut().Of(db.number) < decisions; changed = db.engine.CutChanged() {
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// captureAway has a partition's owner capture it before brief ends, and keep it until ctx does.
func (db *Database) captureAway(ctx, brief context.Context, request captureRequest) (io.WriterTo, error) {
	owner := db.ownerOf(request.Partition)
	conn, err := db.replica.DialNode(brief, owner, captureService)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.Close() }
	keep, forget := context.AfterFunc(brief, hangUp), context.AfterFunc(db.cluster.while(fact{node: owner}), hangUp)
	context.AfterFunc(ctx, func() {
		forget()
		hangUp()
	})
	_ = json.NewEncoder(conn).Encode(request) // then there is no answer
	contents, err := archive.NewReader(conn)
	if !keep() || err != nil {
		return nil, errMoved
	}
	return distantPart{contents, owner}, nil
}

// distantPart is a checkpoint that another node sends.
type distantPart struct {
	contents io.Reader
	node     string
}

func (d distantPart) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, struct{ io.Reader }{d}) }

func (d distantPart) Read(p []byte) (int, error) {
	n, err := d.contents.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = sqlerr.New(sqlerr.ConnectionFailure, "node %q was lost during the backup", d.node).WithHint("Take it again.")
	}
	return n, err
}

// serveCaptures answers captureAway.
func (db *Database) serveCaptures() {
	var serving sync.WaitGroup
	defer serving.Wait()
	listener := db.replica.Listen(captureService)
	context.AfterFunc(db.life, func() { _ = listener.Close() })
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		serving.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(db.life, func() { _ = conn.Close() })()
			var request captureRequest
			if json.NewDecoder(conn).Decode(&request) != nil {
				return
			}
			brief, cancel := context.WithTimeout(db.life, capturePatience)
			defer cancel()
			if state, err := db.captureHere(brief, request); err == nil {
				_, _ = archive.Write(conn, state) // the other end sees that it is not whole
			}
		})
	}
}
