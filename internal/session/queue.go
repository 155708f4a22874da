package session

import (
	"context"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/txn"
)

// Queue makes a post's session the reader of its relation's queue, with markers. It goes on from the last position
// acknowledged, or starts afresh with a reset and the whole result as it is now.
func (s *Session) Queue(ctx context.Context, r *catalog.Relation, afresh bool) (*Subscription, error) {
	s.ctx = ctx
	var after *feed.Position
	if afresh {
		after = &feed.Position{} // of no feed
	}
	reader, err := s.readQueue(ctx, r, after, feed.Options{Markers: true, Delivered: &s.db.meters.RowsDelivered})
	if err != nil {
		return nil, err
	}
	return &Subscription{Fields: columnsOf(r), reader: reader, durable: true, merged: r.Merged}, nil
}

// ReadOutbox is Queue for a link, which takes rows as they are packed and counts them itself.
func (s *Session) ReadOutbox(ctx context.Context, outbox *catalog.Relation) (*engine.Reader, error) {
	return s.readQueue(ctx, outbox, nil, feed.Options{Markers: true})
}

// readQueue takes a queue from any other reader.
func (s *Session) readQueue(ctx context.Context, r *catalog.Relation, after *feed.Position, options feed.Options) (*engine.Reader, error) {
	if err := s.Collect(ctx, r); err != nil {
		return nil, err
	}
	return s.db.engine.Read(r.ID, options, after, s.id)
}

// Collect returns once a relation's queue has all that has been committed in any partition.
func (s *Session) Collect(ctx context.Context, r *catalog.Relation) error {
	if !r.Merged {
		return nil
	}
	return s.collect(ctx, txn.AtOnce)
}

// Reaches reports whether a position is one of a relation's queue, now or earlier.
func (s *Session) Reaches(r *catalog.Relation, position string) bool {
	_, err := s.acknowledgement(r, position)
	return err == nil
}

// Acknowledge acknowledges a position of a relation's queue, within Transact.
func (s *Session) Acknowledge(r *catalog.Relation, position string) error {
	step, err := s.acknowledgement(r, position)
	if step != nil {
		s.txn.Record(*step)
	}
	return err
}

// AcknowledgeOutbox is Acknowledge for a link, whose positions have come from its own reader and so need no check.
func (s *Session) AcknowledgeOutbox(id catalog.ID, position uint64) {
	s.txn.Record(engine.Step{Table: id, Acknowledge: position})
}

func (s *Session) acknowledgement(r *catalog.Relation, text string) (*engine.Step, error) {
	position, err := feed.ParsePosition(text)
	if err != nil {
		return nil, err
	}
	return s.db.engine.Acknowledgement(r, position)
}
