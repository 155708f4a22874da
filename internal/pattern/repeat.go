package pattern

// The operands of a Repeat.
const (
	repeated = iota
	until
)

// beginRepeat starts until first, so that an event which fits both operands equally ends the repeat.
func (m *machine) beginRepeat(in *instance) {
	if _, _, err := in.bounds(in.tags); !m.fine(err) {
		m.fail(in)
		return
	}
	if len(in.operands) > until {
		m.start(in, until)
	}
	m.repeat(in)
}

// repeat starts the repeated operand, and again for as long as it matches at once and there is a bound to reach.
func (m *machine) repeat(in *instance) {
	most, _ := in.most(in.tags) // which was fine when it began
	in.starting = true
	for !in.ended && in.count < most && !m.halted() && m.start(in, repeated).ended {
		if most == unlimited && !in.ended {
			m.fine(endless("until"))
			break
		}
		m.countMatch()
	}
	in.starting = false
}

func (m *machine) repeatMatched(in, from *instance, tags *binding) {
	least, most, _ := in.bounds(in.tags)
	memory := in.remember()
	if from.side == until {
		if in.count < least {
			m.fail(in)
		} else {
			m.match(in, memory.gathered.plus(tags, in.tags), true)
		}
		return
	}
	memory.gathered = memory.gathered.plus(tags, in.tags)
	if in.count++; in.count == 1 || tags != in.tags {
		m.charge(in, m.weigh(tags, in.tags))
	}
	switch {
	case in.count == most && least == most:
		m.match(in, memory.gathered, true)
	case in.count == most:
		m.end(from)
	case from.ended && !in.starting:
		m.repeat(in)
	}
}
