package session

import (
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
	return time.Now()
}

func (s *Session) advanceClock(statement *sql.AdvanceClock) error {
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
	from, target := s.now(), statement.To
	if s.began = from; target == nil {
		target = &sql.Binary{Node: statement.Node, Op: "+", Left: &sql.Call{Name: "now"}, Right: statement.By}
	}
	to, err := s.evaluate(target, value.TimestampTZ.Type())
	if err != nil {
		return err
	}
	if to.IsNull() || to.Instant().Year() > maxClockYear {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the clock must be set to a time up to the year %d", maxClockYear)
	}
	if to.Instant().Before(from) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the clock cannot go back").
			WithDetail("It is at %s.", value.AppendText(nil, value.Instant(from), value.TimestampTZ.Type(), s.Zone()))
	}
	s.began = to.Instant()
	s.txn.SetClock(s.began.UnixMicro())
	return nil
}

// maxClockYear keeps the clock, and any deadline counted from it, far from overflow.
const maxClockYear = 9999
