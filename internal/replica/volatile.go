package replica

import (
	"bufio"
	"io"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"
)

// A node of a cluster that has no directory runs on a file system in memory, and so by the same code as any other. But
// entries and checkpoints are nearly all of its bytes, and files would copy each a dozen times. So those are just held.

// heldEntries is the entries of such a node's log. Its zero value is ready.
type heldEntries struct {
	mu      sync.Mutex
	entries map[uint64]heldEntry
}

type heldEntry struct {
	term uint64
	kind raft.LogType
	data []byte
}

func (h *heldEntries) get(index uint64) (raft.Log, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e, found := h.entries[index]
	if !found {
		return raft.Log{}, pebble.ErrNotFound
	}
	return raft.Log{Index: index, Term: e.term, Type: e.kind, Data: e.data}, nil
}

func (h *heldEntries) add(entry *raft.Log) {
	data := entry.Data
	if entry.Extensions != nil { // it is inFlight, in a buffer that the proposer will fill again
		data = slices.Clone(data)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.entries == nil {
		h.entries = map[uint64]heldEntry{}
	}
	h.entries[entry.Index] = heldEntry{entry.Term, entry.Type, data}
}

func (h *heldEntries) drop(first, last uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.entries, func(index uint64, _ heldEntry) bool { return first <= index && index <= last })
}

// maxGuesses is how many checkpoints in a row may be left unwritten. Only writing one shows its size, which says how long the
// log may grow.
const maxGuesses = 7

// heldCheckpoint stands for the sealed file of such a node's checkpoint. Only a node that is behind ever reads one, so most
// stay as the machine captured them, sharing their rows with it.
type heldCheckpoint struct {
	store *checkpointStore
	parts net.Buffers
	bytes int64

	guesses int          // in a row, up to this one
	finish  func() error // writes what was put off, once; may be nil
}

// putOff reports whether a checkpoint will do without write until it is read. It then has the size of the last.
func (k *checkpointSink) putOff(write func(io.Writer) error) bool {
	last := k.store.held.Load()
	if last == nil || last.guesses == maxGuesses {
		return false
	}
	h := k.file.(*heldCheckpoint)
	h.guesses, h.finish, k.meta.Size = last.guesses+1, sync.OnceValue(func() error { return write(h) }), k.store.newest().Size
	return true
}

func (h *heldCheckpoint) Write(p []byte) (int, error) {
	h.parts, h.bytes = append(h.parts, slices.Clone(p)), h.bytes+int64(len(p))
	return len(p), nil
}

func (h *heldCheckpoint) commit() error {
	h.store.held.Store(h)
	return nil
}

func (*heldCheckpoint) discard() {}

func (h *heldCheckpoint) open() (*sealedReader, error) {
	if h.finish != nil {
		if err := h.finish(); err != nil {
			return nil, err
		}
	}
	unread := slices.Clone(h.parts)
	return &sealedReader{bufio.NewReader(&unread), io.NopCloser(nil), h.bytes}, nil
}
