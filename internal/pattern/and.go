package pattern

// andMatched pairs a match with all that the other operands have matched, and remembers it if they may match again.
// A Not matches once, as it starts, and adds no tag: it is counted but not remembered.
func (m *machine) andMatched(in, from *instance, tags *binding) {
	if !from.spoken {
		from.spoken = true
		in.count++
	}
	complete, others := in.count == int64(len(in.operands)), in.hopes(from)
	if from.Op != Not && (!complete || others) {
		in.keep(from.side, tags)
		m.charge(in, m.weigh(tags, in.tags))
	}
	if complete {
		m.combine(in, from.side, 0, tags, !others && (from.ended || from.Op == Not))
	}
}

// hopes reports whether any operand of an And but one can still match.
func (in *instance) hopes(but *instance) bool {
	for operand := in.first; operand != nil; operand = operand.older {
		if operand != but && operand.Op != Not {
			return true
		}
	}
	return false
}

func (in *instance) keep(side int, tags *binding) {
	memory := in.remember()
	if memory.matches == nil {
		memory.matches = make([][]*binding, len(in.operands))
	}
	memory.matches[side] = append(memory.matches[side], tags)
}

// combine matches with some tags and one match of each operand from side on, but the one that the tags came from.
func (m *machine) combine(in *instance, from, side int, tags *binding, last bool) {
	for side < len(in.operands) && (side == from || in.operands[side].Op == Not) {
		side++
	}
	if side == len(in.operands) {
		m.match(in, tags, last)
		return
	}
	matches := in.memory.matches[side]
	for i := 0; i < len(matches) && !in.ended && !m.halted(); i++ {
		if i > 0 {
			m.countMatch()
		}
		m.combine(in, from, side+1, tags.plus(matches[i], in.tags), last && i == len(matches)-1)
	}
}
