package pattern

// instance is one attempt to match a step.
type instance struct {
	*step
	parent, first  *instance // first is the youngest of its operands that have not ended
	younger, older *instance // its siblings
	before, after  *instance // its neighbours in a hashIndex, or in the pool

	tags   *binding // that it was started with
	memory *memory  // made on demand
	serial uint64   // in order of starting
	since  int64
	key    int64 // its hash in a hashIndex, or its deadline among the timers

	// count is of the operands that have matched, for And, or failed, for Or; of matches, for Repeat and Guard.
	count  int64
	place  int32 // among the timers, from 1; 0 if it is not there
	weight int32 // the partial matches that it counts as

	branch   bool // it began a partial match of its own
	spoken   bool // it has matched, as an operand of And
	starting bool // it is an Every or a Repeat that is in the middle of starting its operand
	ended    bool
}

// memory is what only some instances need.
type memory struct {
	matches  [][]*binding // And: of each operand
	gathered *binding     // Repeat: its tags, and all that its operand has matched
	seen     keySet       // Every
	starts   []string     // Event: of its span in each part of a rangeIndex
}

func (in *instance) remember() *memory {
	if in.memory == nil {
		in.memory = &memory{gathered: in.tags}
	}
	return in.memory
}

// stays reports whether an Event goes on waiting after a match, which spares its parent starting another.
func (in *instance) stays() bool {
	return in.parent != nil && (in.parent.Op == Every || in.parent.Op == Repeat)
}

// maxSpare is how many ended instances a machine keeps for reuse: enough for the ebb and flow of a steady load.
const maxSpare = 1024

// pool makes instances. One that has ended stays as it is until the work on the event is over, since callers up the
// stack may still ask it whether it has.
type pool struct {
	live, spares int
	serial       uint64
	spent, spare *instance // lists by after
}

func (p *pool) recycle() {
	for p.spent != nil {
		in := p.spent
		if p.spent = in.after; p.spares < maxSpare {
			*in = instance{after: p.spare}
			p.spare = in
			p.spares++
		}
	}
}

// create returns an instance that has not begun. The root has no parent.
func (m *machine) create(s *step, parent *instance, tags *binding) *instance {
	in := m.spare
	if in == nil {
		in = new(instance)
	} else {
		m.spare, in.after = in.after, nil
		m.spares--
	}
	m.serial++
	m.live++
	in.step, in.parent, in.tags, in.serial, in.since = s, parent, tags, m.serial, m.now
	if parent != nil {
		if in.older = parent.first; in.older != nil {
			in.older.younger = in
		}
		parent.first = in
	}
	m.checkState()
	return in
}

// charge adds to the partial matches that an instance counts as.
func (m *machine) charge(in *instance, weight int) {
	in.weight += int32(weight)
	m.partial += weight
	m.checkState()
}

// weigh returns what a match counts as while it is kept: one, unless it has an array of events.
func (m *machine) weigh(match, base *binding) int {
	return 1 + max(match.len()-base.len()-len(m.tags), 0)
}

// end stops an instance and its operands, and tells nobody.
func (m *machine) end(in *instance) {
	if in.ended {
		return
	}
	for in.first != nil {
		m.end(in.first)
	}
	if in.Op == Event {
		in.waiting--
		in.index.remove(in)
	}
	m.timers.cancel(in)
	switch {
	case in.parent == nil:
		m.root = nil
	case in.younger == nil:
		in.parent.first = in.older
	default:
		in.younger.older = in.older
	}
	if in.older != nil {
		in.older.younger = in.younger
	}
	m.live--
	m.partial -= int(in.weight)
	in.ended, in.after, m.spent = true, m.spent, in
}
