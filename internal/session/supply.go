package session

import (
	"io"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// Supply runs a COPY FROM within Transact, on the rows that next fills until it returns false.
func (s *Session) Supply(p *Prepared, next func(row []value.Value) bool) error {
	if err := s.ready(p, nil); err != nil {
		return err
	}
	_, err := s.finishRun(p.planned, nil, func(row []value.Value) error {
		if !next(row) {
			return io.EOF
		}
		return nil
	}, nil)
	return err
}

// Feed makes the session a source of a stream with event time, within Transact, as writing it would.
func (s *Session) Feed(id catalog.ID) error { return s.feed(id) }

// StopFeeding has the session count as disconnected from the streams that it has written, until it next does.
func (s *Session) StopFeeding() { s.stopFeeding() }
