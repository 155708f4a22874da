package session

import (
	"context"
	"errors"
	"io"

	"github.com/heddledb/heddle/internal/archive"
)

// loneCaptures is how often a lone node tries to capture its partitions, one of which may be busy with a long commit.
// In a cluster the whole statement is tried again.
const loneCaptures = 30

// backup sends the whole state of the database as the data of a COPY.
func (s *Session) backup(client Client) (Outcome, error) {
	if err := s.RequireSuperuser("take a backup"); err != nil {
		return Outcome{}, err
	}
	ctx, release := context.WithCancel(s.ctx)
	defer release()
	state, err := s.tenure.capture(ctx)
	for tries := 1; s.db.cluster == nil && errors.Is(err, errMoved) && tries < loneCaptures; tries++ {
		state, err = s.tenure.capture(ctx)
	}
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
