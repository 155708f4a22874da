package temporal

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"unsafe"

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
// that the queue hands out are parts of it. The zero rowQueue is empty.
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
	data []byte // its length is kept up only once it is full
	next *rowChunk
}

func (q *rowQueue) size() (rows, bytes int) { return q.rows, q.bytes }

// frozen returns bytes that are never written again as a string.
func frozen(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// push adds a row that is no older than the others, and returns its copy.
func (q *rowQueue) push(at int64, row value.Row) value.Row {
	gap := uint64(at - q.newest)
	if q.rows == 0 {
		gap = 0
	}
	if need := numberBytes(gap) + numberBytes(uint64(len(row))) + len(row); cap(q.writing)-len(q.writing) < need {
		q.grow(need)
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

func (q *rowQueue) grow(need int) {
	size := max(need, min(q.bytes/chunksPerQueue, maxChunkBytes), min(2*cap(q.writing), smallChunkBytes))
	chunk := &rowChunk{data: slices.Grow([]byte(nil), size)}
	if q.tail != nil {
		q.tail.data, q.tail.next = q.writing, chunk
	}
	q.tail, q.writing = chunk, chunk.data
	q.bytes += cap(chunk.data)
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
	if q.head != q.tail && q.read == len(q.head.data) {
		q.bytes -= cap(q.head.data)
		q.head, q.read = q.head.next, 0
	}
	data := q.head.data
	if q.head == q.tail {
		data = q.writing
	}
	q.reading, q.read = frozen(data[q.read:]), len(data)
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
