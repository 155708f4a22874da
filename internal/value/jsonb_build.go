package value

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// maxJSONDepth bounds the recursion of everything that walks a document.
	maxJSONDepth = 10_000
	// maxDocBytes is PostgreSQL's limit on a jsonb, and keeps its offsets within four bytes.
	maxDocBytes = 1<<28 - 1
)

var (
	errJSONDepth = sqlerr.New(sqlerr.StatementTooComplex, "JSON is nested more than %d levels deep", maxJSONDepth)
	errDocSize   = sqlerr.New(sqlerr.ProgramLimitExceeded, "jsonb exceeds the maximum of %d bytes", maxDocBytes)
)

// DocBuilder writes one Doc from left to right. An object is given its keys and values in turn, in any order;
// of equal keys the last wins. The zero DocBuilder is ready for use.
type DocBuilder struct {
	data     []byte
	ends     []uint32 // of the children of the open containers
	open     []openContainer
	unsorted bool // some object's keys are out of order, which Doc mends for all at once
	err      error
}

type openContainer struct {
	kind            JSONKind
	start, firstEnd int // in data and in ends
	height          int // of its tallest child
}

// Add writes a whole value, and nothing for no value.
func (b *DocBuilder) Add(d Doc) {
	if d != "" {
		b.data = append(b.data, d...)
		b.endChild(d.height())
	}
}

// AddMember writes what Doc.Children yields: a value, after its key if it has one.
func (b *DocBuilder) AddMember(key, child Doc) {
	b.Add(key)
	b.Add(child)
}

// AddString writes a string or a key.
func (b *DocBuilder) AddString(s string) {
	b.data = append(b.data, s...)
	b.endScalar(JSONString)
}

func (b *DocBuilder) addNumber(n Value) {
	from := len(b.data)
	b.data = append(append(b.data, make([]byte, n.Size())...), byte(n.kind))
	n.put(b.data[from:])
	b.endScalar(JSONNumber)
}

func (b *DocBuilder) endScalar(k JSONKind) {
	b.data = append(b.data, byte(k))
	b.endChild(0)
}

func (b *DocBuilder) endChild(height int) {
	switch {
	case height > maxJSONDepth:
		b.err = errJSONDepth
	case len(b.data) > maxDocBytes:
		b.err = errDocSize
	case len(b.open) > 0:
		parent := &b.open[len(b.open)-1]
		parent.height = max(parent.height, height)
		b.ends = append(b.ends, uint32(len(b.data)-parent.start))
	}
}

// Open starts an array or an object.
func (b *DocBuilder) Open(k JSONKind) {
	b.open = append(b.open, openContainer{kind: k, start: len(b.data), firstEnd: len(b.ends)})
}

// Close ends the container that was opened last.
func (b *DocBuilder) Close() {
	c := b.open[len(b.open)-1]
	ends := b.ends[c.firstEnd:]
	width := 4
	if size := len(b.data) - c.start; size <= math.MaxUint8 {
		width = 1
	} else if size <= math.MaxUint16 {
		width = 2
	}
	for _, n := range append(ends, uint32(len(ends))) {
		b.data = binary.LittleEndian.AppendUint32(b.data, n)[:len(b.data)+width]
	}
	b.data = append(b.data, byte(width), byte(c.height+1), byte((c.height+1)>>8), byte(c.kind))
	if c.kind == JSONObject && !b.unsorted && b.err == nil {
		children := b.written()[c.start:].children()
		for i := 2; i < children.count && !b.unsorted; i += 2 {
			b.unsorted = compareJSONKeys(children.at(i-2).str(), children.at(i).str()) >= 0
		}
	}
	b.open, b.ends = b.open[:len(b.open)-1], b.ends[:c.firstEnd]
	b.endChild(c.height + 1)
}

// written is safe because data is only ever appended to.
func (b *DocBuilder) written() Doc { return Doc(unsafe.String(unsafe.SliceData(b.data), len(b.data))) }

// Value returns the finished jsonb.
func (b *DocBuilder) Value() (Value, error) {
	if b.err != nil {
		return Null, b.err
	}
	d := b.written()
	if b.unsorted {
		b.data = make([]byte, 0, len(d))
		b.addSorted(d, make([]keyPlace, 0, 32))
	}
	return b.written().Value(), nil
}

// addSorted copies d with the keys of every object in order. It keeps its places in scratch's spare capacity.
func (b *DocBuilder) addSorted(d Doc, scratch []keyPlace) {
	if d.Kind().Scalar() {
		b.Add(d)
		return
	}
	b.Open(d.Kind())
	defer b.Close()
	c := d.children()
	if d.Kind() == JSONArray {
		for i := range c.count {
			b.addSorted(c.at(i), scratch)
		}
		return
	}
	keys := scratch
	for i := 0; i < c.count; i += 2 {
		var start [8]byte
		copy(start[:], c.at(i))
		keys = append(keys, keyPlace{binary.BigEndian.Uint64(start[:]), int32(len(c.at(i))), int32(i)})
	}
	order := func(a, b keyPlace) int {
		if a.length != b.length || a.start != b.start {
			return cmp.Or(cmp.Compare(a.length, b.length), cmp.Compare(a.start, b.start))
		}
		return cmp.Compare(c.at(int(a.place)), c.at(int(b.place)))
	}
	slices.SortFunc(keys, func(a, b keyPlace) int { return cmp.Or(order(a, b), int(b.place-a.place)) })
	for _, key := range slices.CompactFunc(keys, func(a, b keyPlace) bool { return order(a, b) == 0 }) {
		b.Add(c.at(int(key.place)))
		b.addSorted(c.at(int(key.place)+1), keys[len(keys):])
	}
}

// keyPlace holds enough of a key that sorting a large object seldom has to look into the document.
type keyPlace struct {
	start         uint64
	length, place int32
}
