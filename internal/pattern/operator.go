package pattern

// An instance can match or fail while it begins, and any word to its parent may end it. So whoever goes on with an
// instance after either looks first at whether it has ended.

// start starts an operand of an instance, with the same tags.
func (m *machine) start(parent *instance, side int) *instance {
	in := m.create(parent.operands[side], parent, parent.tags)
	m.begin(in)
	return in
}

// startBranch starts an operand as a partial match of its own.
func (m *machine) startBranch(parent *instance, side int, tags *binding) *instance {
	in := m.create(parent.operands[side], parent, tags)
	in.branch = true
	m.charge(in, m.weigh(tags, parent.tags))
	m.begin(in)
	return in
}

func (m *machine) begin(in *instance) {
	switch in.Op {
	case Event:
		m.await(in)
	case Timer:
		if due, ok := m.deadline(in); !ok {
			m.fail(in)
		} else if due <= m.now {
			m.match(in, in.tags, true)
		} else {
			m.timers.set(in, due)
		}
	case Guard:
		if due, ok := m.deadline(in); !ok || due <= m.now {
			m.fail(in)
		} else {
			m.timers.set(in, due)
			m.start(in, 0)
		}
	case Every:
		m.again(in)
	case Not:
		if m.start(in, 0); !in.ended {
			m.match(in, in.tags, false)
		}
	case Sequence:
		m.start(in, 0)
	case And, Or:
		for side := 0; side < len(in.operands) && !in.ended; side++ {
			m.start(in, side)
		}
	case Repeat:
		m.beginRepeat(in)
	}
}

func (m *machine) await(in *instance) {
	in.waiting++
	in.index.add(m, in)
}

// match tells an instance's parent of a match, which may be its last.
func (m *machine) match(from *instance, tags *binding, last bool) {
	if last {
		m.end(from)
	}
	in := from.parent
	if in == nil {
		m.out.Add(m.row(tags), 1)
		m.countMatch()
		return
	}
	switch in.Op {
	case Every:
		m.everyMatched(in, from, tags)
	case Not:
		if last {
			m.fail(in)
		}
	case Sequence:
		if next := from.side + 1; next < len(in.operands) {
			m.startBranch(in, next, tags)
		} else {
			m.match(in, tags, in.first == nil)
		}
	case And:
		m.andMatched(in, from, tags)
	case Or:
		m.match(in, tags, last)
	case Repeat:
		m.repeatMatched(in, from, tags)
	case Guard:
		m.guardMatched(in, tags, last)
	case Event, Timer: // have no operands
	}
}

// fail ends an instance that can match no more, and tells its parent.
func (m *machine) fail(from *instance) {
	m.end(from)
	in := from.parent
	if in == nil {
		return
	}
	switch in.Op {
	case Every:
		m.everyFailed(in)
	case Sequence:
		if in.first == nil {
			m.fail(in)
		}
	case Or:
		if in.count++; in.count == int64(len(in.operands)) {
			m.fail(in)
		}
	case And, Repeat, Guard:
		m.fail(in)
	case Not, Event, Timer: // Not stays true for good
	}
}

// guardMatched passes a match on if the guard still holds. A test that is NULL only drops the match.
func (m *machine) guardMatched(in *instance, tags *binding, last bool) {
	most, err := in.most(in.tags)
	if in.count++; !m.fine(err) || in.count > most {
		m.fail(in)
		return
	}
	known, holds := true, true
	if in.test != nil {
		v, ok := m.value(in.test, tags)
		known, holds = ok && !v.IsNull(), ok && v.Bool()
	}
	if holds {
		m.match(in, tags, last)
	} else if known || last {
		m.fail(in)
	}
}
