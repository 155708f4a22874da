package table

import "github.com/heddledb/heddle/internal/value"

// Net sums changes, so that what cancels out takes no space. The zero Net is empty.
type Net struct {
	changes []Change
	place   map[value.Row]int // in changes
	bytes   int
}

// Add takes in changes, each in constant time.
func (n *Net) Add(changes ...Change) {
	if n.place == nil {
		n.place = make(map[value.Row]int, len(changes))
	}
	for _, c := range changes {
		i, ok := n.place[c.Row]
		if !ok {
			n.place[c.Row] = len(n.changes)
			n.changes = append(n.changes, c)
			n.bytes += len(c.Row)
		} else if n.changes[i].Weight += c.Weight; n.changes[i].Weight == 0 {
			n.remove(i)
		}
	}
}

func (n *Net) remove(i int) {
	last := len(n.changes) - 1
	gone := n.changes[i].Row
	n.changes[i] = n.changes[last]
	n.place[n.changes[i].Row] = i
	n.changes[last] = Change{}
	n.changes = n.changes[:last]
	n.bytes -= len(gone)
	delete(n.place, gone)
}

// Changes returns the sum: each row once, with no weight of zero. It is valid until the next Add.
func (n *Net) Changes() []Change { return n.changes }

// Bytes is the size of the rows in the sum.
func (n *Net) Bytes() int { return n.bytes }
