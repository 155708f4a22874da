package function

import "github.com/heddledb/heddle/internal/value"

// multiset holds values in order, and finds one by its rank. It is an AVL tree with a node for each
// value, so its size does not grow with repeats. Equal values that are written differently stay apart,
// in a fixed order. A nil multiset is empty.
type multiset struct {
	value         value.Value
	children      [2]*multiset // the lesser and the greater values
	copies, total int          // of this value, and of all in this subtree
	height        int
}

func (m *multiset) measure() (total, height int) {
	if m == nil {
		return 0, 0
	}
	return m.total, m.height
}

func (m *multiset) size() int {
	total, _ := m.measure()
	return total
}

// at returns the value that has the given number of others before it.
func (m *multiset) at(rank int) value.Value {
	for m != nil {
		switch lesser := m.children[0].size(); {
		case rank < lesser:
			m = m.children[0]
		case rank < lesser+m.copies:
			return m.value
		default:
			m, rank = m.children[1], rank-lesser-m.copies
		}
	}
	return value.Null
}

// each passes f each value, in order.
func (m *multiset) each(f func(v value.Value, copies int)) {
	if m != nil {
		m.children[0].each(f)
		f(m.value, m.copies)
		m.children[1].each(f)
	}
}

func compareWithForms(a, b value.Value) int {
	if order := value.Compare(a, b); order != 0 {
		return order
	}
	return value.CompareForms(a, b)
}

// with adds copies of v, or takes them away, and returns the new root.
func (m *multiset) with(v value.Value, copies int) *multiset {
	if m == nil {
		return &multiset{value: v, copies: copies, total: copies, height: 1}
	}
	switch order := compareWithForms(v, m.value); {
	case order != 0:
		side := max(order, 0)
		m.children[side] = m.children[side].with(v, copies)
	case m.copies+copies != 0:
		m.copies += copies
	case m.children[1] == nil:
		return m.children[0]
	default:
		next, greater := m.children[1].cutLeast()
		m, next.children = next, [2]*multiset{m.children[0], greater}
	}
	return m.balanced()
}

func (m *multiset) cutLeast() (least, rest *multiset) {
	if m.children[0] == nil {
		return m, m.children[1]
	}
	least, m.children[0] = m.children[0].cutLeast()
	return least, m.balanced()
}

// recount brings m's measures up to date, and returns how much taller its greater side is.
func (m *multiset) recount() (lean int) {
	lesser, lesserHeight := m.children[0].measure()
	greater, greaterHeight := m.children[1].measure()
	m.total, m.height = lesser+m.copies+greater, 1+max(lesserHeight, greaterHeight)
	return greaterHeight - lesserHeight
}

func (m *multiset) balanced() *multiset {
	lean := m.recount()
	if -1 <= lean && lean <= 1 {
		return m
	}
	tall := max(lean, 0) / 2
	if child := m.children[tall]; child.recount()*lean < 0 {
		m.children[tall] = child.raise(1 - tall)
	}
	return m.raise(tall)
}

// raise rotates the child on the given side into m's place.
func (m *multiset) raise(side int) *multiset {
	child := m.children[side]
	m.children[side], child.children[1-side] = child.children[1-side], m
	m.recount()
	child.recount()
	return child
}
