package shelf

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// mapDisk is a Disk that counts its work.
type mapDisk struct {
	sync.Mutex
	values        map[uint64]string
	reads, writes int
	failure       error
}

func (d *mapDisk) Write(first uint64, values []string) error {
	d.Lock()
	defer d.Unlock()
	for i := 0; i < len(values) && d.failure == nil; i++ {
		d.values[first+uint64(i)] = values[i]
		d.writes++
	}
	return d.failure
}

func (d *mapDisk) Read(key uint64) (string, error) {
	d.Lock()
	defer d.Unlock()
	d.reads++
	return d.values[key], d.failure
}

func (d *mapDisk) Free(p Place) {
	d.Lock()
	defer d.Unlock()
	delete(d.values, p.Key)
}

const itemBytes = 200

func text(n int) string { return fmt.Sprintf("%0*d", itemBytes, n) }

// newShelf returns one with room in memory for so many items.
func newShelf(room int) (*Shelf, *mapDisk) {
	disk, held := &mapDisk{values: map[uint64]string{}}, 0
	excess := func(gained int) int {
		held += gained
		return held - room*(itemBytes+warmBytes)
	}
	return New(disk, Config{Excess: excess, StepBytes: 1, LeastBytes: 100}), disk
}

func putAll(s *Shelf, count int) (items []Item) {
	for n := range count {
		items = append(items, s.Put(text(n)))
	}
	return items
}

func TestWhatIsSmallOrOnNoShelfIsItself(t *testing.T) {
	s, _ := newShelf(0)
	if item := s.Put("small"); item != "small" {
		t.Errorf("a small item is %q", item)
	}
	if item := (*Shelf)(nil).Put(text(1)); string(item) != text(1) {
		t.Errorf("an item on no shelf is %q", item)
	}
}

func TestItemsInUseStayInMemory(t *testing.T) {
	s, disk := newShelf(10)
	hot, items := s.Put(strings.Repeat("h", itemBytes)), []Item{}
	for n := range 100 {
		items = append(items, s.Put(text(n)))
		hot.Get()
	}
	for n, item := range items {
		if item.Len() != itemBytes || item.Peek() != text(n) {
			t.Fatalf("item %d is %q", n, item.Peek())
		}
	}
	if hot.Get(); disk.reads != 91 {
		t.Errorf("there were %d reads, want one for each of the 91 that did not fit", disk.reads)
	}
}

func TestAnItemIsWrittenOnce(t *testing.T) {
	s, disk := newShelf(0)
	items := putAll(s, 10)
	for n := range 30 {
		if got := items[n%10].Get(); got != text(n%10) {
			t.Fatalf("item %d is %q", n%10, got)
		}
	}
	if disk.reads != 30 || disk.writes != 10 {
		t.Errorf("there were %d reads and %d writes", disk.reads, disk.writes)
	}
}

func TestSpaceIsFreedWithTheLastReference(t *testing.T) {
	s, disk := newShelf(0)
	kept := putAll(s, 50)[7]
	for start := time.Now(); s.OutsideBytes() > cleanupBytes; time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Since(start) > time.Minute {
			t.Fatalf("%d items are still on disk", s.OutsideBytes()/cleanupBytes)
		}
	}
	if len(disk.values) != 1 || kept.Peek() != text(7) {
		t.Errorf("the disk has %d items, and the one that is kept is %q", len(disk.values), kept.Peek())
	}
}

func TestAFailingDisk(t *testing.T) {
	s, disk := newShelf(0)
	disk.failure = errors.New("broken")
	items := putAll(s, 5)
	if shed, err := s.Shed(); shed || !errors.Is(err, disk.failure) || items[0].Get() != text(0) {
		t.Fatalf("Shed gave %t, %v", shed, err)
	}
	disk.failure = nil
	if shed, err := s.Shed(); !shed || err != nil || s.WarmBytes() != 0 {
		t.Fatalf("once the disk worked, Shed gave %t, %v and left %d bytes", shed, err, s.WarmBytes())
	}
	disk.failure = errors.New("broken again")
	read := func() (_ string, err error) {
		defer Catch(&err)
		return items[3].Get(), nil
	}
	if got, err := read(); err == nil || !strings.Contains(err.Error(), "broken again") {
		t.Errorf("a read gave %q, %v", got, err)
	}
}

func TestReadersAndWritersAtOnce(t *testing.T) {
	s, _ := newShelf(20)
	items := putAll(s, 60)
	var all sync.WaitGroup
	for stride := range 4 {
		all.Go(func() {
			for i := range 2000 {
				n := i * (stride + 1) % len(items)
				if own := s.Put(text(i)); items[n].Get() != text(n) || own.Peek() != text(i) {
					t.Errorf("item %d or %d has changed", n, i)
					return
				}
			}
		})
	}
	all.Wait()
}
