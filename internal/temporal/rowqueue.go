package temporal

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// A new chunk is a sixteenth of what the queue holds, so that little lies unused at its two ends. The chunks of a
	// short queue double up to smallChunkBytes as it is used, so that even that seldom allocates.
	chunksPerQueue  = 16
	smallChunkBytes = 256
	// maxChunkBytes is the largest size that the allocator serves from its classes.
	maxChunkBytes = 32 << 10
)

// rowQueue holds rows and their times, first in, first out, in chunks that the collector need not look into. An entry
// is the time since the entry before, the length of the row, and the row. A chunk is never written over, so the rows
// that the queue hands out are parts of it. A full one may go to a shelf. The zero rowQueue is empty.
type rowQueue struct {
	// The chunks at its ends are at hand, so that only their contents need be fetched.
	reading string // what was left of head when it was last looked at, from the length of the oldest row
	writing []byte // what tail has so far

	oldest, newest int64 // the times of the rows at its ends
	rows, bytes    int
	head, tail     *rowChunk
	read           int // where in head reading ends
}

type rowChunk struct {
	data shelf.Item // set once it is full
	size int        // that it was made with
	next *rowChunk
}

func (q *rowQueue) size() (rows, bytes int) { return q.rows, q.bytes }

// frozen returns bytes that are never written again as a string.
func frozen(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// push adds a row that is no older than the others, and returns its copy.
func (q *rowQueue) push(full *shelf.Shelf, at int64, row value.Row) value.Row {
	gap := uint64(at - q.newest)
	if q.rows == 0 {
		gap = 0
	}
	if need := numberBytes(gap) + numberBytes(uint64(len(row))) + len(row); cap(q.writing)-len(q.writing) < need {
		q.grow(full, need)
	}
	q.writing = binary.AppendUvarint(q.writing, gap)
	from := len(q.writing)
	q.writing = append(binary.AppendUvarint(q.writing, uint64(len(row))), row...)
	if q.rows == 0 {
		q.head, q.oldest, q.bytes = q.tail, at, cap(q.writing)
		q.reading, q.read = frozen(q.writing[from:]), len(q.writing)
	}
	q.newest = at
	q.rows++
	return value.Row(frozen(q.writing[len(q.writing)-len(row):]))
}

func numberBytes(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

func (q *rowQueue) grow(full *shelf.Shelf, need int) {
	size := max(need, min(q.bytes/chunksPerQueue, maxChunkBytes), min(2*cap(q.writing), smallChunkBytes))
	space := slices.Grow([]byte(nil), size)
	chunk := &rowChunk{size: cap(space)}
	if q.tail != nil {
		q.tail.data, q.tail.next = full.Put(frozen(q.writing)), chunk
	}
	q.tail, q.writing = chunk, space
	q.bytes += chunk.size
}

// front returns the oldest row, of which there must be one, and its time.
func (q *rowQueue) front() (int64, value.Row) {
	length, width := binary.Uvarint([]byte(q.reading))
	return q.oldest, value.Row(q.reading[width : width+int(length)])
}

// pop removes and returns the oldest row.
func (q *rowQueue) pop() value.Row {
	length, width := binary.Uvarint([]byte(q.reading))
	row := value.Row(q.reading[width : width+int(length)])
	if q.rows--; q.rows == 0 {
		return row
	}
	if q.reading = q.reading[width+len(row):]; q.reading == "" {
		q.readOn()
	}
	gap, width := binary.Uvarint([]byte(q.reading))
	q.oldest, q.reading = q.oldest+int64(gap), q.reading[width:]
	return row
}

// readOn takes in hand what head has gained, or else the next chunk. There must be more rows.
func (q *rowQueue) readOn() {
	if q.head != q.tail && q.read == q.head.data.Len() {
		q.bytes -= q.head.size
		q.head, q.read = q.head.next, 0
	}
	data := frozen(q.writing)
	if q.head != q.tail {
		data = q.head.data.Peek()
	}
	q.reading, q.read = data[q.read:], len(data)
}

// snapshot returns a queue of the present rows that can be read while q changes, and keeps none of its later ones alive.
// It copies the links between chunks, and no row.
func (q *rowQueue) snapshot() *rowQueue {
	c := *q
	for link := &c.head; q.rows > 0; link = &(*link).next {
		from := *link
		*link = &rowChunk{from.data, from.size, from.next}
		if from == q.tail {
			c.tail = *link
			return &c
		}
	}
	return new(rowQueue)
}

// all yields the rows and their times, oldest first.
func (q *rowQueue) all() iter.Seq2[int64, value.Row] {
	return func(yield func(int64, value.Row) bool) {
		for rest := *q; rest.rows > 0; {
			if at := rest.oldest; !yield(at, rest.pop()) {
				return
			}
		}
	}
}
