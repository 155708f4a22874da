// Package prefetch owns asking for memory before it is needed. A step of one query among thousands follows a chain of
// pointers, each to a place that has left the processor's cache. Listed beforehand, those are fetched side by side.
//
// It only gives hints, so one that is out of date does no harm.
package prefetch

import (
	"reflect"
	"unsafe"
)

const (
	lineBytes = 64
	// maxLines is how much of one object is fetched. What a step reads is put first.
	maxLines = 4
	// A list has room for a filter, a window, an aggregate and a listener.
	maxPlaces, maxTexts = 20, 3
)

// Place is the address of a line of the cache, plus the number of lines from there. It keeps nothing alive.
type Place uintptr

func placeAt(address, bytes uintptr) Place {
	first := address &^ (lineBytes - 1)
	return Place(first + min((address+bytes-first+lineBytes-1)/lineBytes, maxLines))
}

// PlaceOf returns where a text begins.
func PlaceOf(text string) Place { return placeAt(uintptr(unsafe.Pointer(unsafe.StringData(text))), 1) }

// Fetch starts bringing it into the cache, and does not wait.
func (p Place) Fetch() { fetch([]Place{p}) }

// List is some objects, and the texts that they have at the time. The zero List is empty.
type List struct {
	texts  [maxTexts]*string
	count  int
	places [maxPlaces]Place
}

// Whole is an object that points to others, which are visited whenever it is.
type Whole interface {
	// Parts adds to a list what is visited of it and of those.
	Parts(*List)
}

// Add lists the parts of each Whole, and what any other pointer, slice or function refers to, for as long as there is room.
func (l *List) Add(references ...any) {
	for _, reference := range references {
		if whole, ok := reference.(Whole); ok {
			whole.Parts(l)
			continue
		}
		switch v := reflect.ValueOf(reference); v.Kind() {
		case reflect.Pointer:
			l.Fields(reference, reference)
		case reflect.Slice:
			l.add(v.Pointer(), v.Type().Elem().Size()*uintptr(v.Cap()))
		case reflect.Func: // reflect would give its code, and not its variables
			l.add((*[2]uintptr)(unsafe.Pointer(&reference))[1], 1)
		}
	}
}

// Fields lists a struct from one field to another, given pointers to them.
func (l *List) Fields(first, last any) {
	from, to := reflect.ValueOf(first).Pointer(), reflect.ValueOf(last)
	l.add(from, to.Pointer()+to.Type().Elem().Size()-from)
}

func (l *List) add(address, bytes uintptr) {
	if address != 0 && bytes != 0 && l.count < maxPlaces {
		l.places[l.count] = placeAt(address, bytes)
		l.count++
	}
}

// Text lists a variable, which FetchTexts will read.
func (l *List) Text(variable *string) {
	copy(l.texts[1:], l.texts[:])
	l.texts[0] = variable
}

// Fetch starts bringing the objects into the cache.
func (l *List) Fetch() { fetch(l.places[:l.count]) }

// FetchTexts does so for the texts. It waits for their variables, and so is best called a while after Fetch.
func (l *List) FetchTexts() {
	var places [maxTexts]Place
	count := 0
	for ; count < maxTexts && l.texts[count] != nil; count++ {
		places[count] = PlaceOf(*l.texts[count])
	}
	fetch(places[:count])
}
