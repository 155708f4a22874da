package prefetch

import (
	"slices"
	"testing"
	"unsafe"
)

type tree struct {
	_      [lineBytes - 8]byte
	branch *[3 * lineBytes]byte
}

func (t *tree) Parts(l *List) { l.Add(t.branch) }

var (
	root = &tree{}
	long = make([]byte, 100*lineBytes)
)

func TestAListHasTheLinesOfObjectsAndOfTheirParts(t *testing.T) {
	root = &tree{branch: new([3 * lineBytes]byte)} // on the heap, where sizes like these are aligned
	var l List
	l.Add(root, nil, (*int)(nil), []int{}, long[:0])
	want := []uintptr{
		uintptr(unsafe.Pointer(root)) + 1, uintptr(unsafe.Pointer(root.branch)) + 3, uintptr(unsafe.Pointer(&long[0]))&^(lineBytes-1) + maxLines,
	}
	if l.Fetch(); !slices.Equal(l.places[:l.count], want) {
		t.Errorf("it has %x, not %x", l.places[:l.count], want)
	}
	for range maxObjects {
		l.Add(root)
	}
	if l.Fetch(); l.count != maxObjects {
		t.Errorf("a full list has %d objects", l.count)
	}
}
