package session

import (
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
)

// sources counts the open sessions that have written to each stream with event time. The silence of a stream that has
// lost them all says nothing about what has happened, so the log is told, and its time stands still.
type sources struct {
	mu     sync.Mutex // held until that is in the log, so that it precedes the events of any new source
	counts map[catalog.ID]int
}

// feed notes that the session is about to write such a stream.
func (s *Session) feed(id catalog.ID) {
	if slices.Contains(s.feeds, id) {
		return
	}
	all := &s.db.sources
	all.mu.Lock()
	defer all.mu.Unlock()
	all.counts[id]++
	s.feeds = append(s.feeds, id)
}

// stopFeeding undoes each call of feed.
func (s *Session) stopFeeding() {
	if len(s.feeds) == 0 {
		return
	}
	all := &s.db.sources
	all.mu.Lock()
	defer all.mu.Unlock()
	lost := slices.DeleteFunc(s.feeds, func(id catalog.ID) bool {
		all.counts[id]--
		return all.counts[id] > 0
	})
	for _, id := range lost {
		delete(all.counts, id)
	}
	s.feeds = nil
	_ = s.db.cutOff(lost) // if the log takes nothing, no time passes in it either, and the next start does this
}

func (db *Database) cutOff(streams []catalog.ID) error {
	t := db.manager.New()
	for _, id := range streams {
		t.Record(engine.Step{Table: id, CutOff: true})
	}
	return t.Commit()
}
