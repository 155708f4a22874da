package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// MaxWriters is how many writers of one role are remembered, and besides them how many keys. One more takes the place of
// the longest silent.
const MaxWriters = 10_000

// KeyPrefix begins the name of a writer that stands for an idempotency key, and so commits once. The rest is the key, a
// slash, and a digest of what it was used for.
const KeyPrefix = "idempotency key "

// writerPool is the writers that compete to be remembered.
type writerPool struct {
	role catalog.RoleID
	keys bool
}

// Writer is a client that numbers its transactions, and the last of them that was committed.
type Writer struct {
	Role     catalog.RoleID
	Name     string
	Sequence int64

	First, Last uint64 // the positions of its commits; in a step, only that of a checkpoint has them
}

func (w *Writer) pool() writerPool { return writerPool{w.Role, strings.HasPrefix(w.Name, KeyPrefix)} }

// Identity tells the writers of a role apart. It is the name, less any digest.
func (w *Writer) Identity() string {
	if key, _, _ := strings.Cut(w.Name, "/"); w.pool().keys {
		return key
	}
	return w.Name
}

// writerColumns are those of heddle.writers.
var writerColumns = []catalog.Column{
	column("id", value.Int8), column("role", value.Text), column("name", value.Text), column("sequence", value.Int8),
	audienceColumn,
}

// Remembered returns a writer as of its last commit, or the zero Writer.
func (e *Engine) Remembered(w *Writer) Writer {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.writers[w.pool()][w.Identity()]
}

func (e *Engine) noteWriter(w Writer) {
	known := e.writers[w.pool()]
	if known == nil {
		known = map[string]Writer{}
		e.writers[w.pool()] = known
	}
	w.First, w.Last = cmp.Or(w.First, known[w.Identity()].First, e.position), cmp.Or(w.Last, e.position)
	if known[w.Identity()] = w; len(known) > MaxWriters {
		for _, other := range known {
			if other.Last < w.Last {
				w = other
			}
		}
		delete(known, w.Identity())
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
