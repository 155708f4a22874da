package kafkasource

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ledger"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/target"
)

// write commits some messages with the offsets that follow them.
func (s *source) write(ctx context.Context, batch []*message) error {
	err := s.session.Transact(ctx, func() error {
		if !s.Current() {
			return errRestart
		} else if err := s.apply(batch); err != nil {
			return err
		}
		return s.account(batch)
	})
	if err != nil || slices.ContainsFunc(batch, (*message).effective) {
		return err
	}
	return s.vouch(ctx, s.caughtUp()) // a backlog of dead letters is no silence
}

// apply writes messages, and finds the faults of those that the target refuses. A statement cannot say which of its rows is
// at fault, so what fails is halved.
func (s *source) apply(batch []*message) error {
	err := s.session.Attempt(func() error { return s.change(batch) })
	switch {
	case err == nil || !ofTheData(err):
		return err
	case len(batch) == 1:
		batch[0].fault = err
		return nil
	}
	if err := s.apply(batch[:len(batch)/2]); err != nil {
		return err
	}
	return s.apply(batch[len(batch)/2:])
}

func (s *source) change(batch []*message) (err error) {
	var rows []target.Row
	for i := 0; i < len(batch) && err == nil; i++ {
		switch m := batch[i]; {
		case !m.effective():
		case s.Key == nil:
			rows = append(rows, m.row)
		case m.Value == nil:
			err = s.Delete(s.KeyOf(m.row.Values))
		default:
			err = s.Upsert(m.row)
		}
	}
	if err != nil {
		return err
	}
	return s.Insert(rows...)
}

// ofTheData reports whether a message has caused an error, and not the server, a definition, another transaction, a stream
// that is full or the source of a foreign table. Those would refuse the next message too.
func ofTheData(err error) bool {
	return !session.Passing(err) && !slices.Contains([]sqlerr.Code{"08", "25", "42", "54", "55", "HD", "XX"}, sqlerr.From(err).Code[:2])
}

// account writes the dead letters of a batch, and its offsets.
func (s *source) account(batch []*message) error {
	var letters []ledger.Letter
	rows, reached := 0, make([]position, len(s.partitions))
	for _, m := range batch {
		if reached[m.Partition] = (position{m.Offset + 1, m.LeaderEpoch}); m.effective() {
			rows++
		} else if m.fault != nil {
			letters = append(letters, s.letter(m))
		}
	}
	var err error
	var lag time.Duration
	for number, p := range s.partitions {
		if to := reached[number]; to.offset > 0 {
			err = errors.Join(err, s.advance(p, to))
		}
	}
	if !s.caughtUp() {
		lag = max(time.Since(batch[len(batch)-1].Timestamp), 0)
	}
	r := s.post.Relation
	if err == nil {
		err = s.session.SetNote(r.ID, catalog.LagNote, strconv.FormatInt(lag.Microseconds(), 10))
	}
	if err == nil {
		err = ledger.Bury(s.session, r, letters...)
	}
	if err != nil {
		return err
	}
	return ledger.Advance(s.session, r, rows, s.progress())
}

func (s *source) letter(m *message) ledger.Letter {
	cause := sqlerr.From(m.fault)
	reason := strings.Replace(strings.Replace(m.fault.Error(), cause.Error(), cause.Message, 1), "line 1: ", "", 1)
	return ledger.Letter{Code: string(cause.Code), Error: reason, Origin: s.origin(m.Partition, m.Offset), Key: m.Key, Message: m.Value}
}
