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
	if l.Fetch(); !slices.Equal(l.places[:l.count], want) {
		t.Errorf("it has %x, not %x", l.places[:l.count], want)
	}
	for range maxPlaces {
		l.Add(root)
	}
	if l.FetchTexts(); l.count != maxPlaces || l.texts[maxTexts-1] != &root.name {
		t.Errorf("a full list has %d places, and the texts %v", l.count, l.texts)
	}
}
