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
//	position | clock in microseconds | flags | width | slots in the key, or -1 | those slots | (weight, length, row)...
type records []byte

const (
	flagFailing = 1 << iota
	flagReset
)

func (r records) append(c commit) records {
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
	return append(binary.AppendVarint(r, int64(len(b))), b...)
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

// head returns the first commit without its shape and changes, the rest of it, and the commits after it.
func (r records) head() (c commit, body, rest records) {
	body = r.cut()
	c.position, c.arrived = uint64(body.next()), time.UnixMicro(body.next())
	flags := body.next()
	c.failing, c.reset = flags&flagFailing != 0, flags&flagReset != 0
	return c, body, r
}

// first returns the first commit and those after it.
func (r records) first() (commit, records) {
	c, body, rest := r.head()
	c.shape = &Shape{Width: int(body.next())}
	if keyLength := body.next(); keyLength >= 0 {
		c.shape.Key = make([]int, keyLength)
	}
	for i := range c.shape.Key {
		c.shape.Key[i] = int(body.next())
	}
	for len(body) > 0 {
		weight := int(body.next())
		c.changes = append(c.changes, table.Change{Row: value.Row(body.cut()), Weight: weight})
	}
	return c, rest
}

// after returns the commits that come after a position.
func (r records) after(position uint64) records {
	for len(r) > 0 {
		c, _, rest := r.head()
		if c.position > position {
			break
		}
		r = rest
	}
	return r
}
