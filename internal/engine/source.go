package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Silence moves a stream's time only while its sources could be heard. The log says when they could not.

// link is whether clients write a stream that has a time column. Its values are stored.
type link uint8

const (
	unlinked     link = iota // none ever has
	connected                // one that has is still there
	disconnected             // they have all gone
)

// noteOutages comes before a commit moves the clock, or the time since the last one would count as silence.
func (e *Engine) noteOutages(c *Commit) {
	for _, step := range c.Steps {
		if s := e.streams[step.Table]; step.CutOff && s != nil && s.link == connected {
			e.relink(s, disconnected)
		}
		for i := 0; step.Outage && i < len(e.ranked); i++ {
			if s := e.ranked[i]; s.relation.Timing.Slot != 0 {
				s.hear(e.clock)
				s.heard = max(e.clock, c.Clock)
				e.noteHearing(true)
			}
		}
	}
}

func (e *Engine) relink(s *stream, to link) {
	if s != nil && s.relation.Timing.Slot != 0 && s.link != to {
		s.link = to
		e.spreadCutOffs()
	}
}

// spreadCutOffs works out which streams are cut off. Each that changes counts its silence afresh.
func (e *Engine) spreadCutOffs() {
	for _, s := range e.ranked {
		cutOff := s.link == disconnected || slices.ContainsFunc(s.feeders, func(f *stream) bool { return f.cutOff })
		if cutOff != s.cutOff && s.relation.Timing.Slot != 0 {
			s.hear(e.graph.Clock.Now())
			e.noteHearing(false)
		}
		s.cutOff = cutOff
	}
}

// rankStreams notes which streams feed which, and puts them and the timelines after those that they depend on.
func (e *Engine) rankStreams() {
	e.ranked = nil
	for _, id := range slices.Sorted(maps.Keys(e.streams)) {
		s := e.streams[id]
		s.feeders, s.depth, e.ranked = nil, 0, append(e.ranked, s)
	}
	feed := func(id catalog.ID, sources []flow.Source) {
		for _, source := range sources {
			if target, feeder := e.streams[id], e.streams[source.Stream]; target != nil && feeder != nil { // see adoptChange
				target.feeders = append(target.feeders, feeder)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(e.rules)) {
		feed(e.rules[id].relation.Feeds(), e.rules[id].sources)
	}
	for _, in := range e.intakes() {
		feed(in.relation.ID, in.share.Query.Sources())
	}
	slices.SortStableFunc(e.ranked, func(a, b *stream) int { return cmp.Compare(a.rank(), b.rank()) })
	slices.SortStableFunc(e.timelines, func(a, b *timeline) int { return cmp.Compare(depthOf(a.streams), depthOf(b.streams)) })
	e.spreadCutOffs()
}

func (s *stream) rank() int {
	if s.depth == 0 {
		s.depth = depthOf(s.feeders) + 1
	}
	return s.depth
}

func depthOf(streams []*stream) (depth int) {
	for _, s := range streams {
		depth = max(depth, s.rank())
	}
	return depth
}

// upstream reports whether a stream is another, or feeds it by way of any rules.
func (s *stream) upstream(of *stream, seen map[*stream]bool) bool {
	if s == of || seen[of] {
		return s == of
	}
	seen[of] = true
	return slices.ContainsFunc(of.feeders, func(f *stream) bool { return s.upstream(f, seen) })
}

// Admit is asked before a client writes a stream that has a time column. It reports whether the log already says that
// the stream has a source, and fails while too many of its events wait for a slower stream.
func (e *Engine) Admit(id catalog.ID) (linked bool, err error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.admit(id)
}

func (e *Engine) admit(id catalog.ID) (linked bool, err error) {
	s := e.streams[id]
	if s == nil { // the caller's transaction has made it
		return false, nil
	}
	for _, t := range e.timelines {
		if ahead := t.overfull(e.clock); t.logged && ahead != nil && s.upstream(ahead, map[*stream]bool{}) {
			return false, t.errOverfull(ahead, e.clock)
		}
	}
	return s.link == connected, nil
}

// overfull returns a stream that is ahead of t by more than its max_queue, or nil. The slowest never is, since
// only more of its events can empty the queue.
func (t *timeline) overfull(clock int64) *stream {
	for i, s := range t.streams {
		if limit := cmp.Or(s.relation.Timing.MaxBytes, catalog.DefaultMaxHeld); t.bytes[i] > limit {
			if watermark, _ := s.progress(clock); watermark > t.Now() {
				return s
			}
		}
	}
	return nil
}

func (t *timeline) errOverfull(ahead *stream, clock int64) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "too many events of stream %q are waiting for stream %q",
		ahead.relation.Name, t.slowest(clock).Str()).
		WithHint("Send that stream's events first, or raise max_queue. See heddle.streams and heddle.rules.")
}

// shed ends the plain subscriptions for which too many events are waiting, as they may not hold up writers.
func (e *Engine) shed() {
	for _, t := range e.timelines {
		if ahead := t.overfull(e.clock); !t.logged && ahead != nil {
			for _, s := range e.subscriptions {
				if s.kept != nil && s.kept.Timeline() == t.Timeline {
					plain{s}.GiveUp(t.errOverfull(ahead, e.clock))
				}
			}
		}
	}
}

// Restarted returns the steps which tell a log that has just been opened that nobody could be heard meanwhile.
func (e *Engine) Restarted() (steps []Step) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, s := range e.ranked {
		if s.relation.Timing.Slot != 0 && steps == nil {
			steps = append(steps, Step{Outage: true})
		}
		if s.link == connected {
			steps = append(steps, Step{Table: s.relation.ID, CutOff: true})
		}
	}
	return steps
}
