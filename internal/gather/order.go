package gather

import (
	"time"

	"github.com/heddledb/heddle/internal/engine"
)

// Frames are merged in the order in which they arrive, or in which this node acknowledges their commits if that comes
// first. Two things go before that: each partition's own order, and the cut. The frame in which partition 0 decides a
// transaction is merged together with those in which the other partitions follow it. So the merge is always at one cut.

// arrival is a frame, the end of a line, or else the acknowledgement of a position.
type arrival struct {
	line  *line
	frame *engine.Frame
	end   error

	partition int
	position  uint64
}

// turn is how far a line must have been merged before anything later is.
type turn struct {
	line     *line
	frames   uint64
	position uint64
}

// queue is the order of the merge's work.
type queue struct {
	turns  []turn
	passed uint64     // so many before those
	cut    engine.Cut // of the merge

	awaited *line     // that holds up the first turn; nil if there is none
	blocked time.Time // since when

	arrivals []arrival       // scratch
	joint    []*engine.Frame // likewise
}

// advance takes as many turns as it can, and reports whether anything has happened.
func (g *Gatherer) advance() (moved bool) {
	g.arrivals = g.inbox.take(g.arrivals)
	for _, a := range g.arrivals {
		g.admit(a)
	}
	was, waited := g.passed, g.awaited
	for g.awaited = nil; len(g.turns) > 0 && g.awaited == nil; {
		if t := g.turns[0]; t.line.closed || t.line.merged >= t.frames && t.line.position >= t.position {
			g.turns[0], g.turns, g.passed = turn{}, g.turns[1:], g.passed+1
		} else {
			g.awaited = g.step(t.line)
		}
	}
	if g.awaited != nil && (waited == nil || g.passed != was) {
		g.blocked = time.Now()
	}
	return len(g.arrivals) > 0 || g.passed != was
}

func (g *Gatherer) admit(a arrival) {
	switch l := a.line; {
	case l == nil:
		if l = g.lines[a.partition]; l != nil && l.joined { // see join
			g.turns = append(g.turns, turn{line: l, position: a.position})
		}
	case l.closed:
		l.discard(a.frame)
	default:
		if l.ended = a.end; a.frame != nil {
			l.frames = append(l.frames, a.frame)
		}
		l.arrived++
		g.turns = append(g.turns, turn{line: l, frames: l.arrived})
	}
}

// step merges a line's next frame, or something that must come before it. If it cannot, it returns the line that it needs
// to hear from.
func (g *Gatherer) step(l *line) (awaited *line) {
	switch {
	case len(l.frames) == 0 && l.ended == nil:
		return l
	case len(l.frames) == 0:
		g.lose(l)
	case l.partition == 0:
		return g.stepHome(l)
	case l.frames[0].Cut.Of(l.partition) > g.cut.Of(l.partition):
		return g.step(g.lines[0])
	default:
		g.mergeNext(l)
	}
	return nil
}

// stepHome is step for partition 0. A line that has yet to answer holds up nothing, but one that has is waited for even if
// it began at an earlier cut, or it might never catch up.
func (g *Gatherer) stepHome(home *line) (awaited *line) {
	next, joint := home.frames[0].Cut, append(make([]*line, 0, 8), home)
	for partition := 1; partition < len(next) && home.merged > 0; partition++ {
		l, was := g.lines[partition], g.cut.Of(partition)
		switch {
		case l == nil || l.arrived == 0 || next[partition] == was:
		case len(l.frames) == 0 || l.frames[0].Cut.Of(partition) <= was:
			return g.step(l)
		case l.frames[0].Cut.Of(partition) == next[partition]:
			joint = append(joint, l)
		}
	}
	g.cut = next
	g.mergeNext(joint...)
	return nil
}

// mergeNext makes one commit of the next frame of each line.
func (g *Gatherer) mergeNext(lines ...*line) {
	for _, l := range lines {
		f := l.frames[0]
		l.discard(f)
		l.frames[0], l.frames, l.merged, l.position = nil, l.frames[1:], l.merged+1, f.Position
		if f.Load(); f.Parcels != nil || l.partition == 0 {
			g.joint = append(g.joint, f)
		}
		if !l.joined && f.Cut.Of(l.partition) == g.cut.Of(l.partition) {
			g.join(l)
		}
	}
	if len(g.joint) > 0 {
		g.apply(g.joint, 0)
	}
	clear(g.joint)
	g.joint = g.joint[:0]
}

// join lets a line that has reached the merge's cut start shares. Their first results come after all that was acknowledged.
func (g *Gatherer) join(l *line) {
	l.joined = true
	g.turns = append(g.turns, turn{line: l, position: g.acknowledged[l.partition].Load()})
	l.orders.put(l.withheld...)
	l.withheld = nil
}

// lose deals with a line that has ended. Without partition 0 there is no cut, so all the others go with that.
func (g *Gatherer) lose(lost *line) {
	var partitions []int
	for _, l := range g.lines {
		if l == lost || l != nil && lost.partition == 0 {
			partitions = append(partitions, l.partition)
			g.close(l)
		}
	}
	if g.life.Err() == nil { // else Close says why
		_ = g.merge.Lose(partitions, lost.ended) // as in apply
	}
}
