package session

import (
	"context"
	"time"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// now is the time as SQL sees it.
func (s *Session) now() time.Time {
	if s.db.config.ManualClock {
		return time.UnixMicro(max(s.db.engine.Clock(), s.txn.Clock()))
	}
	now := s.db.skewed(time.Now())
	if s.db.cluster != nil { // the last owner's clock may have been ahead of this node's
		return time.UnixMicro(max(now.UnixMicro(), s.db.engine.Clock()))
	}
	return now
}

// Deadline returns the next time, in microseconds since 1970, at which a timer may fire or a row expire. It is
// temporal.Never if there is none.
func (db *Database) Deadline() int64 { return min(db.engine.Wake(), db.nextExpiry()) }

// SetClock is ADVANCE CLOCK TO, without a statement to plan. Sync commits it.
func (s *Session) SetClock(ctx context.Context, to time.Time) (err error) {
	defer s.contain(&err)
	s.ctx = ctx
	if err := s.admit((*sql.AdvanceClock)(nil)); err != nil {
		return err
	}
	if err := s.seizeClock(); err != nil {
		return err
	}
	return s.moveClock(value.Instant(to))
}

func (s *Session) advanceClock(statement *sql.AdvanceClock) error {
	if err := s.seizeClock(); err != nil {
		return err
	}
	target := statement.To
	if target == nil {
		target = &sql.Binary{Node: statement.Node, Op: "+", Left: &sql.Call{Name: "now"}, Right: statement.By}
	}
	to, err := s.evaluate(target, value.TimestampTZ.Type())
	if err != nil {
		return err
	}
	return s.moveClock(to)
}

// seizeClock makes the clock this transaction's to move, from s.began.
func (s *Session) seizeClock() error {
	if !s.db.config.ManualClock {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the clock is the wall clock, and cannot be advanced").
			WithHint("Start the server with --clock manual.")
	}
	if err := s.checkWritable("ADVANCE CLOCK"); err != nil {
		return err
	}
	// The catalog's lock makes advances take turns, so that each starts from where the last one ended.
	if err := s.txn.LockCatalog(s.ctx); err != nil {
		return err
	}
	s.began = s.now()
	return nil
}

func (s *Session) moveClock(to value.Value) error {
	if to.IsNull() || to.Instant().Year() > maxClockYear {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the clock must be set to a time up to the year %d", maxClockYear)
	}
	if to.Instant().Before(s.began) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the clock cannot go back").
			WithDetail("It is at %s.", value.AppendText(nil, value.Instant(s.began), value.TimestampTZ.Type(), s.Zone()))
	}
	s.began = to.Instant()
	return s.txn.SetClock(s.ctx, s.began.UnixMicro())
}

// maxClockYear keeps the clock, and any deadline counted from it, far from overflow.
const maxClockYear = 9999
