package session

import (
	"context"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/feed"
)

// Queue makes a post's session the reader of its relation's queue, with markers. It goes on from the last position
// acknowledged, or starts afresh with a reset and the whole result as it is now.
func (s *Session) Queue(ctx context.Context, r *catalog.Relation, afresh bool) (*Subscription, error) {
	if s.ctx = ctx; r.Merged {
		if err := s.freshenMerges(); err != nil {
			return nil, err
		}
	}
	var after *feed.Position
	if afresh {
		after = &feed.Position{} // of no feed
	}
	reader, err := s.db.engine.Read(r.ID, feed.Options{Markers: true, Delivered: &s.db.meters.RowsDelivered}, after, s.id)
	if err != nil {
		return nil, err
	}
	return &Subscription{Fields: columnsOf(r), reader: reader, durable: true, merged: r.Merged}, nil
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

func (s *Session) acknowledgement(r *catalog.Relation, text string) (*engine.Step, error) {
	position, err := feed.ParsePosition(text)
	if err != nil {
		return nil, err
	}
	return s.db.engine.Acknowledgement(r, position)
}
