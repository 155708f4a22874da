package temporal

import (
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Vast is a machine that may hold more than fits in memory, and so passes its rows one at a time. What it yields is as of
// the call, and can be read again, by any goroutine, while the machine goes on.
type Vast interface {
	// State is Save.
	State() iter.Seq[value.Row]
	// Resume is Start, for a machine whose input is events and that gives none as it starts.
	Resume(now int64, saved iter.Seq[value.Row])
}

// StateOf is Vast.State for any machine.
func StateOf(m Machine) iter.Seq[value.Row] {
	if vast, ok := m.(Vast); ok {
		return vast.State()
	}
	return slices.Values(m.Save())
}

// RelationOf is Machine.Rows, one at a time and as of the call.
func RelationOf(m Machine) iter.Seq[table.Change] {
	if window, ok := m.(*windowMachine); ok {
		return window.relation()
	}
	return slices.Values(m.Rows())
}

// maxShownBytes is how much of a window on a shelf is brought into memory for people to look at.
const maxShownBytes = 4 << 20

// showing counts the rows that Held has given.
type showing struct {
	shelf *shelf.Shelf
	bytes int
}

func (s *showing) fits(row value.Row) bool {
	s.bytes += len(row)
	return s.shelf == nil || s.bytes <= maxShownBytes
}
