package pattern

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/temporal"
)

// Held lists the partial matches, the oldest first. A pattern that waits only for its first event has none.
func (m *machine) Held() (items []temporal.Item) {
	for _, in := range m.instances() {
		if !in.branch && in != m.root {
			continue
		}
		s := survey{deadline: temporal.Never}
		awaits := s.describe(in, false)
		if s.progress == nil && (in.branch || s.deadline != temporal.Never) {
			s.progress = []*binding{in.tags}
		}
		for i := 0; i < len(s.progress) && awaits != ""; i++ {
			row := m.row(s.progress[i])
			items = append(items, temporal.Item{Awaits: awaits, Row: row, Since: in.since, Deadline: s.deadline})
		}
	}
	return items
}

// survey is what is known of an instance and its operands, apart from those that are partial matches of their own.
type survey struct {
	deadline int64
	progress []*binding // that and and until remember
}

// describe returns what an instance still waits for, or nothing. It is in parentheses if it needs them as an operand.
func (s *survey) describe(in *instance, nested bool) string {
	if in.place != 0 && in.Op != Every {
		s.deadline = min(s.deadline, in.key)
	}
	if in.Op == Repeat && in.count > 0 {
		s.progress = append(s.progress, in.remember().gathered)
	} else if in.Op == And && in.memory != nil {
		s.progress = append(s.progress, slices.Concat(in.memory.matches...)...)
	}
	var operands []string
	for _, operand := range in.ownOperands() {
		passedThrough := in.Op == Every || in.Op == Sequence
		if text := s.describe(operand, nested || !passedThrough); text != "" {
			operands = append(operands, text)
		}
	}
	switch {
	case in.Op == Event || in.Op == Timer:
		return in.Text
	case operands == nil:
		return ""
	case in.Op == Not:
		return "not " + operands[0]
	case in.Op == Guard:
		return operands[0] + " " + in.Text
	}
	text := strings.Join(operands, separators[in.Op])
	if nested && len(operands) > 1 {
		return "(" + text + ")"
	}
	return text
}

var separators = map[Op]string{And: " and ", Or: " or ", Repeat: " until "}

// ownOperands returns the live operands that are not branches, in the order of the text.
func (in *instance) ownOperands() (own []*instance) {
	for operand := in.first; operand != nil; operand = operand.older {
		if !operand.branch {
			own = append(own, operand)
		}
	}
	slices.SortFunc(own, func(a, b *instance) int { return a.side - b.side })
	return own
}
