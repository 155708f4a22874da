package engine

import (
	"fmt"
	"testing"
)

func TestKeysMakeRoomOnlyAmongThemselves(t *testing.T) {
	e := &Engine{writers: map[writerPool]map[string]Writer{}}
	key := func(n int) *Writer { return &Writer{Name: fmt.Sprint(KeyPrefix, n, "/digest"), Sequence: 1} }
	feed := &Writer{Name: "feed/1", Sequence: 7}
	e.position++
	e.noteWriter(*feed)
	for n := range MaxWriters + 1 {
		e.position++
		e.noteWriter(*key(n))
	}
	for w, want := range map[*Writer]int64{feed: 7, {Name: "feed/2"}: 0, key(0): 0, key(1): 1, key(MaxWriters): 1} {
		if got := e.Remembered(w).Sequence; got != want {
			t.Errorf("%s is at %d, want %d", w.Name, got, want)
		}
	}
}
