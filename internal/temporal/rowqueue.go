package temporal

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/heddledb/heddle/internal/value"
)

const (
	// A new chunk is an eighth of what the queue holds, so that little lies unused at its two ends. The chunks of a
	// short queue double up to smallChunkBytes as it is used, so that even that seldom allocates.
	chunksPerQueue  = 8
	smallChunkBytes = 256
	// maxChunkBytes is the largest size that the allocator serves from its classes.
	maxChunkBytes = 32 << 10
)

// rowQueue holds rows and their times, first in, first out, in chunks that the collector need not look into. An entry
// is the time since the entry before, the length of the row, and the row. A chunk is never written over, so the rows
// that the queue hands out are parts of it. The zero rowQueue is empty.
type rowQueue struct {
	head, tail     *rowChunk
	offset         int   // in head, of the length of the oldest row
	oldest, newest int64 // the times of the rows at its ends
	rows, bytes    int
}

type rowChunk struct {
	strings.Builder
	next *rowChunk
}

func (q *rowQueue) size() (rows, bytes int) { return q.rows, q.bytes }

// push adds a row that is no older than the others, and returns its copy.
func (q *rowQueue) push(at int64, row value.Row) value.Row {
	var buffer [2 * binary.MaxVarintLen64]byte
	header := buffer[:0]
	if q.rows == 0 {
		q.oldest = at
	} else {
		header = binary.AppendUvarint(header, uint64(at-q.newest))
	}
	header = binary.AppendUvarint(header, uint64(len(row)))
	if need := len(header) + len(row); q.tail == nil || q.tail.Cap()-q.tail.Len() < need {
		q.grow(need)
	}
	for _, b := range header {
		q.tail.WriteByte(b)
	}
	q.tail.WriteString(string(row))
	q.newest = at
	q.rows++
	return value.Row(q.tail.String()[q.tail.Len()-len(row):])
}

func (q *rowQueue) grow(need int) {
	chunk, size := new(rowChunk), min(q.bytes/chunksPerQueue, maxChunkBytes)
	if q.tail != nil {
		size, q.tail.next = max(size, min(2*q.tail.Cap(), smallChunkBytes)), chunk
	}
	chunk.Grow(max(size, need))
	if q.rows == 0 {
		q.head, q.offset, q.bytes = chunk, 0, 0
	}
	q.tail = chunk
	q.bytes += chunk.Cap()
}

// front returns the oldest row, of which there must be one, and its time.
func (q *rowQueue) front() (int64, value.Row) {
	length, start := q.number()
	return q.oldest, value.Row(q.head.String()[start : start+int(length)])
}

// number returns the number at the offset, and where it ends.
func (q *rowQueue) number() (n uint64, end int) {
	n, width := binary.Uvarint([]byte(q.head.String()[q.offset:]))
	return n, q.offset + width
}

// pop removes and returns the oldest row.
func (q *rowQueue) pop() value.Row {
	length, start := q.number()
	q.offset = start + int(length)
	row := value.Row(q.head.String()[start:q.offset])
	if q.rows--; q.rows == 0 {
		return row
	}
	if q.offset == q.head.Len() {
		q.bytes -= q.head.Cap()
		q.head, q.offset = q.head.next, 0
	}
	gap, end := q.number()
	q.oldest, q.offset = q.oldest+int64(gap), end
	return row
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
