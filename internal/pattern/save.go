package pattern

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// The kinds of saved row, which are its first slot. This is a stored format.
//
// Bindings are numbered from 1 in the order of their rows, and 0 is none. An instance is known by its serial, and its
// step by its place in the pattern's text. A row refers only to rows before it. Deadlines and indexes are not saved:
// they follow from an instance's tags and from when it began.
const (
	savedClock    = 0 // time, last serial; the last row
	savedBinding  = 1 // previous binding, tag, event
	savedInstance = 2 // serial, parent, step, binding, since, count, weight, branch, spoken
	savedMatch    = 3 // instance, operand, binding
	savedGathered = 4 // instance, binding
	savedKey      = 5 // instance, time, key
)

// instances returns all that are live, the oldest first, and so each after its parent.
func (m *machine) instances() []*instance {
	all := make([]*instance, 0, m.live)
	if m.root != nil {
		all = append(all, m.root)
	}
	for i := 0; i < len(all); i++ {
		for operand := all[i].first; operand != nil; operand = operand.older {
			all = append(all, operand)
		}
	}
	slices.SortFunc(all, func(a, b *instance) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

func (m *machine) Save() []value.Row {
	s := saver{numbers: map[*binding]int{}}
	for _, in := range m.instances() {
		s.instance(in)
	}
	s.add(savedClock, value.Int(m.now), number(m.serial))
	return s.rows
}

type saver struct {
	rows    []value.Row
	numbers map[*binding]int
}

func number[N int | int32 | uint64](n N) value.Value { return value.Int(int64(n)) }

func (s *saver) add(kind int, values ...value.Value) {
	s.rows = append(s.rows, value.Pack(append([]value.Value{number(kind)}, values...)...))
}

// binding saves as much of a list as is new, and returns its number.
func (s *saver) binding(list *binding) value.Value {
	var unsaved []*binding
	for b := list; b != nil && s.numbers[b] == 0; b = b.previous {
		unsaved = append(unsaved, b)
	}
	for _, b := range slices.Backward(unsaved) {
		s.add(savedBinding, number(s.numbers[b.previous]), number(b.tag), value.List(b.event))
		s.numbers[b] = len(s.numbers) + 1
	}
	return number(s.numbers[list])
}

func (s *saver) instance(in *instance) {
	serial, parent := number(in.serial), value.Null
	if in.parent != nil {
		parent = number(in.parent.serial)
	}
	s.add(savedInstance, serial, parent, number(in.number), s.binding(in.tags), value.Int(in.since),
		value.Int(in.count), number(in.weight), value.Boolean(in.branch), value.Boolean(in.spoken))
	if in.memory == nil {
		return
	}
	for side, matches := range in.memory.matches {
		for _, match := range matches {
			s.add(savedMatch, serial, number(side), s.binding(match))
		}
	}
	if in.memory.gathered != in.tags {
		s.add(savedGathered, serial, s.binding(in.memory.gathered))
	}
	for _, seen := range in.memory.seen.queue {
		s.add(savedKey, serial, value.Int(seen.at), value.String(seen.key))
	}
}

func (m *machine) restore(saved []value.Row) {
	m.reported = true // what fails now was reported when it first did
	bindings, instances := []*binding{nil}, map[int64]*instance{}
	for _, row := range saved {
		at := func(slot int) int64 { return row.Get(slot).Int() }
		switch at(0) {
		case savedClock:
			m.now, m.serial = at(1), uint64(at(2))
		case savedBinding:
			bindings = append(bindings, bindings[at(1)].with(int(at(2)), m.own(row.Get(3).List())))
		case savedInstance:
			in := m.create(m.steps[at(3)], instances[at(2)], bindings[at(4)])
			in.serial, in.since, in.count, in.branch, in.spoken = uint64(at(1)), at(5), at(6), at(8) != 0, at(9) != 0
			m.charge(in, int(at(7)))
			instances[at(1)], m.root = in, cmp.Or(m.root, in)
		case savedMatch:
			instances[at(1)].keep(int(at(2)), bindings[at(3)])
		case savedGathered:
			instances[at(1)].remember().gathered = bindings[at(2)]
		case savedKey:
			instances[at(1)].remember().seen.add(row.Get(3).Str(), at(2))
		}
	}
	for _, in := range m.instances() {
		m.resume(in)
	}
	m.settle()
}

// resume makes a restored instance wait again.
func (m *machine) resume(in *instance) {
	switch in.Op {
	case Event:
		m.await(in)
	case Every:
		m.timers.set(in, in.expiry())
	case Timer, Guard:
		if due, ok := m.deadline(in); ok {
			m.timers.set(in, due)
		}
	default:
	}
}
