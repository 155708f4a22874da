package feed

import (
	"encoding/binary"
	"time"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// records is commits one after another, as a durable queue holds them and a checkpoint stores them. Each
// is its length and then, all as signed varints but for the rows' own bytes:
//
//	position | clock in microseconds | flags | width | slots in the key, or -1 | those slots |
//	(weight, length, row)...
type records []byte

const (
	flagFailing = 1 << iota
	flagReset
)

// header is what the start of a record says.
type header struct {
	position       uint64
	arrived        time.Time
	failing, reset bool
	bytes          int // of the whole record
}

func (h header) commit(deferred contents) commit {
	return commit{position: h.position, arrived: h.arrived, failing: h.failing, reset: h.reset, deferred: deferred}
}

func (c *commit) record() records {
	flags, keyLength := 0, len(c.shape.Key)
	if c.failing {
		flags |= flagFailing
	}
	if c.reset {
		flags |= flagReset
	}
	if c.shape.Key == nil {
		keyLength = -1
	}
	b := binary.AppendVarint(make([]byte, 0, c.size()), int64(c.position))
	b = binary.AppendVarint(b, c.arrived.UnixMicro())
	for _, n := range append([]int{flags, c.shape.Width, keyLength}, c.shape.Key...) {
		b = binary.AppendVarint(b, int64(n))
	}
	for _, change := range c.changes {
		b = binary.AppendVarint(binary.AppendVarint(b, int64(change.Weight)), int64(len(change.Row)))
		b = append(b, change.Row...)
	}
	return append(binary.AppendVarint(make([]byte, 0, binary.MaxVarintLen64+len(b)), int64(len(b))), b...)
}

// next consumes a number.
func (r *records) next() int64 {
	n, size := binary.Varint(*r)
	*r = (*r)[size:]
	return n
}

// cut consumes a length and so many bytes.
func (r *records) cut() records {
	size := r.next()
	part := (*r)[:size]
	*r = (*r)[size:]
	return part
}

// head returns the first commit's header and the rest of its record, and the commits after it.
func (r records) head() (h header, body, rest records) {
	rest = r
	body = rest.cut()
	h.position, h.arrived, h.bytes = uint64(body.next()), time.UnixMicro(body.next()), len(r)-len(rest)
	flags := body.next()
	h.failing, h.reset = flags&flagFailing != 0, flags&flagReset != 0
	return h, body, rest
}

// contents decodes the rest of a record.
func (r records) contents() (shape *Shape, changes []table.Change, _ error) {
	shape = &Shape{Width: int(r.next())}
	if keyLength := r.next(); keyLength >= 0 {
		shape.Key = make([]int, keyLength)
	}
	for i := range shape.Key {
		shape.Key[i] = int(r.next())
	}
	for len(r) > 0 {
		weight := int(r.next())
		changes = append(changes, table.Change{Row: value.Row(r.cut()), Weight: weight})
	}
	return shape, changes, nil
}

// after returns the commits that come after a position.
func (r records) after(position uint64) records {
	for len(r) > 0 {
		h, _, rest := r.head()
		if h.position > position {
			break
		}
		r = rest
	}
	return r
}
