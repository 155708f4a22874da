package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// MaxWriters is how many writers of one role are remembered. One more takes the place of the longest silent.
const MaxWriters = 10_000

// Writer is a client that numbers its transactions, and the last of them that was committed.
type Writer struct {
	Role     catalog.RoleID
	Name     string
	Sequence int64

	First, Last uint64 // the positions of its commits; in a step, only that of a checkpoint has them
}

// writerColumns are those of heddle.writers.
var writerColumns = []catalog.Column{
	column("id", value.Int8), column("role", value.Text), column("name", value.Text), column("sequence", value.Int8),
	audienceColumn,
}

// Sequence returns the number of a writer's last commit, or 0 if none is remembered.
func (e *Engine) Sequence(role catalog.RoleID, name string) int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.writers[role][name].Sequence
}

func (e *Engine) noteWriter(w Writer) {
	known := e.writers[w.Role]
	if known == nil {
		known = map[string]Writer{}
		e.writers[w.Role] = known
	}
	w.First, w.Last = cmp.Or(w.First, known[w.Name].First, e.position), cmp.Or(w.Last, e.position)
	if known[w.Name] = w; len(known) > MaxWriters {
		for _, other := range known {
			if other.Last < w.Last {
				w = other
			}
		}
		delete(known, w.Name)
	}
}

// allWriters returns them oldest first.
func (e *Engine) allWriters() (all []Writer) {
	for _, known := range e.writers {
		all = slices.AppendSeq(all, maps.Values(known))
	}
	slices.SortFunc(all, func(a, b Writer) int { return cmp.Compare(a.First, b.First) })
	return all
}

func (e *Engine) writerRows() (rows []value.Row) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, w := range e.allWriters() {
		role := value.Null
		if r := e.Catalog().Role(w.Role); r != nil {
			role = value.String(r.Name)
		}
		rows = append(rows, value.Pack(value.Int(int64(w.First)), role, value.String(w.Name), value.Int(w.Sequence),
			catalog.RoleList(w.Role)))
	}
	return rows
}
