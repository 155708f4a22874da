package link

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/session"
)

// phase is how far a lane has got. A link is as far as its slowest.
type phase int

const (
	down phase = iota
	comparing
	catchingUp
	up
)

var phaseNames = [...]string{down: "down", comparing: "comparing", catchingUp: "catching up", up: engine.LinkUp}

// clockNote keeps the hybrid clock from going back at a restart.
const clockNote = "clock"

// How often a link's figures are noted while nothing else changes. A site may have accepted thousands.
const (
	creatorPeriod  = 5 * time.Second
	acceptorPeriod = time.Minute
)

// status is what the lanes of a link have to show in heddle.links.
type status struct {
	traffic
	changed chan struct{}

	mu      sync.Mutex
	phases  map[int]phase     // by priority
	current map[int]time.Time // when each last heard from the other end while it was up
	peer    string
}

func newStatus() *status {
	return &status{changed: make(chan struct{}, 1), phases: map[int]phase{}, current: map[int]time.Time{}}
}

func (s *status) set(priority int, p phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p == up {
		s.current[priority] = time.Now()
	}
	if s.phases[priority] != p {
		s.phases[priority] = p
		bell.Ring(s.changed)
	}
}

func (s *status) heard(priority int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phases[priority] == up {
		s.current[priority] = time.Now()
	}
}

func (s *status) meet(peer string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peer = peer
}

// notes returns what is to be noted of a link that has some lanes.
func (s *status) notes(lanes []int) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	slowest, notes := up, map[string]string{}
	var times []time.Time
	for _, priority := range lanes {
		slowest, times = min(slowest, s.phases[priority]), append(times, s.current[priority])
	}
	if oldest := slices.MinFunc(times, time.Time.Compare); !oldest.IsZero() {
		notes[catalog.CurrentNote] = strconv.FormatInt(oldest.UnixMicro(), 10)
	}
	if notes[catalog.StateNote] = phaseNames[slowest]; s.peer != "" {
		notes[catalog.PeerNote] = s.peer
	}
	return notes
}

// publish keeps a link's notes up to date until ctx ends, and then once more.
func (s *status) publish(ctx context.Context, p *session.Post, period time.Duration) {
	own := p.Session()
	defer own.Close()
	clock, _ := strconv.ParseInt(p.Notes()[clockNote], 10, 64) // it is 0 at first
	own.Witness(clock)
	for last := false; !last; {
		last = ctx.Err() != nil
		was, notes := p.Notes(), s.notes(p.Relation.Link.Lanes())
		for name, count := range map[string]int64{catalog.SentNote: s.sent.Swap(0), catalog.ReceivedNote: s.received.Swap(0)} {
			if before, _ := strconv.ParseInt(was[name], 10, 64); count > 0 { // as above
				notes[name], notes[clockNote] = strconv.FormatInt(before+count, 10), strconv.FormatInt(own.Tick(), 10)
			}
		}
		if notes[catalog.StateNote] == phaseNames[down] && was[catalog.StateNote] == catalog.Failing { // so that an outage writes nothing
			delete(notes, catalog.StateNote)
		}
		if maps.DeleteFunc(notes, func(name, text string) bool { return was[name] == text }); len(notes) > 0 {
			p.Note(notes)
		}
		select {
		case <-s.changed:
		case <-time.After(period):
		case <-ctx.Done():
		}
	}
}
