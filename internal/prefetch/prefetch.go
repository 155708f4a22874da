// Package prefetch owns asking for memory before it is needed. A step of one query among thousands follows a chain of
// pointers, each to a place that has left the processor's cache. Listed beforehand, those are fetched side by side.
//
// It only gives hints, so one that is out of date does no harm.
package prefetch

import (
	"reflect"
	"slices"
	"unsafe"
)

const (
	lineBytes = 64
	// maxLines is how much of one object is fetched. What a step reads is put first.
	maxLines = 4
	// nearPlaces are enough for a filter and its listener, and the others for a window and an aggregate between them.
	nearPlaces, farPlaces, maxTexts = 6, 13, 3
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
	near [nearPlaces]Place
	far  *far
}

// far is the rest of a long list, apart so that a short one is small.
type far struct {
	places [farPlaces]Place
	texts  [maxTexts]*string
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
	if address == 0 || bytes == 0 {
		return
	}
	places := l.near[:]
	if !slices.Contains(places, 0) {
		places = l.rest().places[:]
	}
	if free := slices.Index(places, 0); free >= 0 {
		places[free] = placeAt(address, bytes)
	}
}

func (l *List) rest() *far {
	if l.far == nil {
		l.far = new(far)
	}
	return l.far
}

// Text lists a variable, which Finish will read.
func (l *List) Text(variable *string) {
	texts := l.rest().texts[:]
	if free := slices.Index(texts, nil); free >= 0 {
		texts[free] = variable
	}
}

// Start asks for the first objects, and does not wait.
func (l *List) Start() {
	if l.far != nil {
		placeAt(uintptr(unsafe.Pointer(l.far)), unsafe.Sizeof(*l.far)).Fetch()
	}
	fetch(l.near[:])
}

// Finish asks for the others, and for the texts. It waits to learn where they are, and so is best called a while after Start.
func (l *List) Finish() {
	if l.far == nil {
		return
	}
	fetch(l.far.places[:])
	for _, text := range &l.far.texts {
		if text != nil {
			PlaceOf(*text).Fetch()
		}
	}
}
