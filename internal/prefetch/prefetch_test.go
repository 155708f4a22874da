package prefetch

import (
	"slices"
	"testing"
	"unsafe"
)

type tree struct {
	name   string
	branch *[3 * lineBytes]byte
	_      [2*lineBytes - 24]byte
}

func (t *tree) Parts(l *List) {
	l.Fields(&t.name, &t.branch)
	l.Text(&t.name)
	l.Add(t.branch)
}

var (
	root = &tree{}
	long = make([]byte, 100*lineBytes)
)

func TestAListHasTheLinesOfObjectsAndOfTheirParts(t *testing.T) {
	root = &tree{branch: new([3 * lineBytes]byte)} // on the heap, where sizes like these are aligned
	var l List
	l.Add(root, nil, (*int)(nil), []int{}, long[:0])
	want := []Place{
		Place(unsafe.Pointer(root)) + 1, Place(unsafe.Pointer(root.branch)) + 3, Place(unsafe.Pointer(&long[0]))&^(lineBytes-1) + maxLines,
	}
	if l.Start(); !slices.Equal(l.near[:], append(want, 0, 0, 0)) {
		t.Errorf("it has %x, not %x", l.near, want)
	}
	for range farPlaces {
		l.Add(root)
	}
	if l.Finish(); slices.Contains(l.far.places[:], 0) || l.far.texts[maxTexts-1] != &root.name {
		t.Errorf("a full list has %v", l.far)
	}
}
