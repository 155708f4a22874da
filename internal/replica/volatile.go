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

// heldCheckpoint stands for the sealed file of such a node's checkpoint.
type heldCheckpoint struct {
	store *checkpointStore
	parts net.Buffers
	bytes int64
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

func (h *heldCheckpoint) open() *sealedReader {
	unread := slices.Clone(h.parts)
	return &sealedReader{bufio.NewReader(&unread), io.NopCloser(nil), h.bytes}
}
