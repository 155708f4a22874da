package pattern

import (
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// endless is why an operand that needs neither an event nor time is not started again.
func endless(operator string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "%s has stopped, as its operand was decided as soon as it began",
		operator).WithHint("Give it something to wait for, as in every (timer:interval(1 min) and not A).")
}

// again starts the operand of an Every. One that is decided at once would be so for ever, and is dropped.
func (m *machine) again(in *instance) {
	in.starting = true
	var operand *instance
	if in.first == nil {
		operand = m.start(in, 0)
	} else {
		operand = m.startBranch(in, 0, in.tags)
	}
	if in.starting = false; operand.ended {
		m.fine(endless("every"))
	}
}

func (m *machine) everyMatched(in, from *instance, tags *binding) {
	if in.starting {
		m.end(from)
		return
	}
	fresh := in.keys == nil || m.firstSight(in, tags)
	if from.Op != Event {
		m.again(in)
	}
	if fresh {
		m.match(in, tags, false)
	}
}

// everyFailed starts afresh: as in Esper, every-distinct forgets its keys.
func (m *machine) everyFailed(in *instance) {
	if in.starting {
		return
	}
	if in.memory != nil {
		m.charge(in, -len(in.memory.seen.queue))
		m.timers.cancel(in)
		in.memory = nil
	}
	m.again(in)
}

// keySet is the keys that every-distinct has seen.
type keySet struct {
	has   map[string]struct{}
	queue []sighting // the oldest first
}

type sighting struct {
	key string
	at  int64
}

func (s *keySet) add(key string, at int64) {
	if s.has == nil {
		s.has = map[string]struct{}{}
	}
	s.has[key] = struct{}{}
	s.queue = append(s.queue, sighting{key, at})
}

// firstSight reports whether the key of a match is new, and remembers it.
func (m *machine) firstSight(in *instance, tags *binding) bool {
	m.key = m.key[:0]
	for _, part := range in.keys {
		v, ok := m.value(part, tags)
		if !ok {
			return false
		}
		m.key = value.AppendKey(m.key, v)
	}
	seen := &in.remember().seen
	if in.place != 0 && in.key <= m.now {
		m.forget(in) // its timer is due at this instant, but is behind the one that caused the match
	}
	if _, known := seen.has[string(m.key)]; known {
		return false
	}
	seen.add(string(m.key), m.now)
	m.charge(in, 1)
	if in.place == 0 {
		m.timers.set(in, in.expiry())
	}
	return true
}

// forget drops the keys whose time is up.
func (m *machine) forget(in *instance) {
	seen := &in.memory.seen
	for in.expiry() <= m.now {
		delete(seen.has, seen.queue[0].key)
		seen.queue[0] = sighting{}
		seen.queue = seen.queue[1:]
		m.charge(in, -1)
	}
	m.timers.cancel(in)
	m.timers.set(in, in.expiry())
}

// expiry returns when an Every is to forget its oldest key.
func (in *instance) expiry() int64 {
	if in.Period == nil || in.memory == nil || len(in.memory.seen.queue) == 0 {
		return temporal.Never
	}
	period, _ := in.period(nil) // a constant, which New has checked
	return in.memory.seen.queue[0].at + period
}
