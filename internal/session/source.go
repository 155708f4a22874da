package session

import (
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
)

// sources counts the open sessions that have written to each stream with event time. The silence of a stream that has
// lost them all says nothing about what has happened, so the log is told, and its time stands still.
type sources struct {
	mu     baton.Mutex // held until that is in the log, so that it precedes the events of any new source
	counts map[catalog.ID]int
}

// feed notes that the session is about to write such a stream. That makes it a source, even if it writes no event.
func (s *Session) feed(id catalog.ID) error {
	if all := &s.tenure.sources; !slices.Contains(s.feeds, id) {
		all.mu.Lock()
		all.counts[id]++
		all.mu.Unlock()
		s.feeds, s.txn.Present = append(s.feeds, id), s.present
	}
	linked, err := s.db.engine.Admit(id)
	if err == nil && !linked {
		s.txn.Record(engine.Step{Table: id, Connected: true})
	}
	return err
}

// present is what an event's time may not be far ahead of. A manual clock may lag the real events that it is given.
func (db *Database) present(manualClock func() int64) int64 {
	wall := db.skewed(time.Now()).UnixMicro()
	if db.config.ManualClock {
		return max(wall, manualClock())
	}
	return wall
}

func (s *Session) present() int64 { return s.db.present(func() int64 { return s.now().UnixMicro() }) }

// stopFeeding undoes each call of feed.
func (s *Session) stopFeeding() {
	if len(s.feeds) == 0 {
		return
	}
	all := &s.tenure.sources
	all.mu.Lock()
	defer all.mu.Unlock()
	var lost []engine.Step
	for _, id := range s.feeds {
		if all.counts[id]--; all.counts[id] == 0 {
			delete(all.counts, id)
			lost = append(lost, engine.Step{Table: id, CutOff: true})
		}
	}
	s.feeds = nil
	s.tenure.tell(lost)
}

// tell commits steps about sources. If the log refuses them, they go with its next commit.
func (t *tenure) tell(steps []engine.Step) {
	if len(steps) > 0 {
		t.untold.add(steps...)
		_ = t.record(engine.Step{})
	}
}

// untold is the steps about sources that must be in the log before its clock moves again.
type untold struct {
	mu    sync.Mutex
	steps []engine.Step
}

func (u *untold) add(steps ...engine.Step) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, step := range steps {
		if !slices.ContainsFunc(u.steps, func(have engine.Step) bool { return have.Table == step.Table }) {
			u.steps = append(u.steps, step)
		}
	}
}

func (u *untold) waiting() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.steps != nil
}

func (u *untold) take() (steps []engine.Step) {
	u.mu.Lock()
	defer u.mu.Unlock()
	steps, u.steps = u.steps, nil
	return steps
}
