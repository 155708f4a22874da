// Package prefetch owns asking for memory before it is needed. A step of one query among thousands follows a chain of
// pointers, each to a place that has left the processor's cache. Listed beforehand, those are fetched side by side.
//
// It only gives hints: it reads nothing and keeps nothing alive, so a list that is out of date does no harm.
package prefetch

import (
	"reflect"
	"unsafe"
)

const (
	lineBytes = 64
	// maxLines is how much of one object is fetched. What a step reads is put first.
	maxLines = 4
	// maxObjects covers a filter, a window, an aggregate and a listener.
	maxObjects = 23
)

// List is some objects. The zero List is empty.
type List struct {
	count  int
	places [maxObjects]uintptr // the address of a first line, plus the number of lines
}

// Whole is an object that points to others, which are visited whenever it is.
type Whole interface {
	// Parts adds those to a list.
	Parts(*List)
}

// Add lists what some pointers, slices and functions refer to, and the parts of those, for as long as there is room.
func (l *List) Add(references ...any) {
	for _, reference := range references {
		switch v := reflect.ValueOf(reference); v.Kind() {
		case reflect.Pointer:
			l.add(v.Pointer(), v.Type().Elem().Size())
		case reflect.Slice:
			l.add(v.Pointer(), v.Type().Elem().Size()*uintptr(v.Cap()))
		case reflect.Func: // reflect would give its code, and not its variables
			l.add((*[2]uintptr)(unsafe.Pointer(&reference))[1], 1)
		}
		if whole, ok := reference.(Whole); ok {
			whole.Parts(l)
		}
	}
}

func (l *List) add(address, size uintptr) {
	if address != 0 && size != 0 && l.count < maxObjects {
		first := address &^ (lineBytes - 1)
		l.places[l.count] = first + min((address+size-1-first)/lineBytes+1, maxLines)
		l.count++
	}
}

// Fetch starts bringing the objects into the cache, and does not wait.
func (l *List) Fetch() { fetch(l.places[:l.count]) }
