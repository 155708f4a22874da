// Package shelf owns bytes that may leave memory: the rows of tables and the contents of windows that overflow. It
// chooses which leave, and brings them back when they are read, so nothing that holds an Item can tell where it is.
// It is given its disk, and is told how much memory to give up.
//
// An item is never changed or deleted. Its space, in memory and on disk, is freed once the collector finds that no
// table, window or snapshot refers to it.
package shelf

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"
)

// Disk keeps bytes under numbers. It is safe for concurrent use.
type Disk interface {
	// Write stores values under the keys from first on. After an error it has stored none.
	Write(first uint64, values []string) error
	Read(key uint64) (string, error)
	// Free says that a value will not be read again. It does not wait.
	Free(Place)
}

// Place is a value on a Disk.
type Place struct {
	Key   uint64
	Bytes int
}

// Config says how a shelf behaves.
type Config struct {
	// Excess is told how many bytes the shelf has gained in memory, or lost, and returns how many it should give up.
	Excess func(gained int) int
	// StepBytes is how much it gains between two such questions, and about the size of a write.
	StepBytes int
	// LeastBytes is the size of the smallest item that is worth a cell.
	LeastBytes int
}

// Shelf is safe for concurrent use, and any number of engines may share one. A nil Shelf leaves everything in memory.
type Shelf struct {
	config Config
	disk   Disk
	free   func(Place)  // made once, for all the cells
	onDisk atomic.Int64 // items

	shedding sync.Mutex // is taken before mu, and also guards the setting of keys
	lastKey  uint64
	failure  error // of the last write

	mu     sync.Mutex
	warm   []weak.Pointer[body] // the next to go is first
	tidyAt int                  // the length of warm at which to drop those that have been collected
	gained int                  // and not yet told to Excess
}

const (
	// warmBytes is about what an item takes while it is in memory, besides its bytes.
	warmBytes = 128
	// cleanupBytes is what the runtime takes outside the heap to watch an item on disk.
	cleanupBytes = 56
	// warmSamples is enough for an error of a few percent, in a fraction of a millisecond.
	warmSamples = 2048
)

// New returns an empty shelf.
func New(disk Disk, config Config) *Shelf {
	s := &Shelf{config: config, disk: disk}
	s.free = func(p Place) {
		disk.Free(p)
		s.onDisk.Add(-1)
	}
	return s
}

// Put returns an item for some bytes. It may first wait for others to be written out, and cannot fail: what the disk
// does not take stays in memory.
func (s *Shelf) Put(data string) Item {
	if s == nil {
		return Item(data)
	}
	return s.put(data)
}

func (s *Shelf) put(data string) Item {
	if len(data) < max(s.config.LeastBytes, 1) {
		return Item(data)
	}
	c := &cell{size: uint32(len(data)), shelf: s}
	b := &body{data: data, cell: c}
	c.body.Store(b)
	s.admit(b)
	return Item(unsafe.String(&c.stub, 1))
}

// admit puts a body last in line, and makes room for it.
func (s *Shelf) admit(b *body) {
	if gained := s.enqueue(b); gained > 0 {
		s.shedding.Lock()
		defer s.shedding.Unlock()
		s.shed(s.config.Excess(gained))
	}
}

// enqueue returns what the shelf has gained, once that is a step.
func (s *Shelf) enqueue(b *body) (gained int) {
	pointer := weak.Make(b)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.warm = append(s.warm, pointer); len(s.warm) > s.tidyAt {
		s.warm = slices.DeleteFunc(s.warm, func(p weak.Pointer[body]) bool { return p.Value() == nil })
		s.tidyAt = 2 * len(s.warm)
	}
	if s.gained += len(b.data) + warmBytes; s.gained >= s.config.StepBytes {
		gained, s.gained = s.gained, 0
	}
	return gained
}

// Shed gives up what is now in excess. It reports whether that was anything, and the error that the disk last gave,
// unless it has taken a write since.
func (s *Shelf) Shed() (bool, error) {
	s.shedding.Lock()
	defer s.shedding.Unlock()
	return s.shed(s.config.Excess(0)) > 0, s.failure
}

func (s *Shelf) shed(bytes int) (shed int) {
	for shed < bytes {
		coldest, size := s.takeColdest()
		if size == 0 {
			break
		}
		if !s.store(coldest) {
			s.putBack(coldest)
			break
		}
		for _, b := range coldest {
			b.cell.body.Store(nil)
		}
		shed += size
	}
	if shed > 0 {
		s.config.Excess(-shed)
	}
	return shed
}

// takeColdest takes about a step from the front of the line. One that has been used goes to the back instead, once.
func (s *Shelf) takeColdest() (coldest []*body, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for chances := len(s.warm); len(s.warm) > 0 && size <= s.config.StepBytes; chances-- {
		first := s.warm[0]
		s.warm[0], s.warm = weak.Pointer[body]{}, s.warm[1:]
		switch b := first.Value(); {
		case b == nil:
		case b.used.Swap(false) && chances > 0:
			s.warm = append(s.warm, first)
		default:
			coldest, size = append(coldest, b), size+len(b.data)+warmBytes
		}
	}
	return coldest, size
}

func (s *Shelf) putBack(bodies []*body) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range bodies {
		s.warm = append(s.warm, weak.Make(b))
	}
}

// store reports whether the disk has all of some bodies, having written those that it lacked.
func (s *Shelf) store(bodies []*body) bool {
	values := make([]string, 0, len(bodies))
	for _, b := range bodies {
		if b.cell.key == 0 {
			values = append(values, b.data)
		}
	}
	if len(values) == 0 {
		return true
	}
	if s.failure = s.disk.Write(s.lastKey+1, values); s.failure != nil {
		return false
	}
	for _, b := range bodies {
		if c := b.cell; c.key == 0 {
			s.lastKey++
			c.key = s.lastKey
			runtime.AddCleanup(c, s.free, Place{c.key, len(b.data)})
		}
	}
	s.onDisk.Add(int64(len(values)))
	return true
}

// WarmBytes estimates the memory that the shelf could give up.
func (s *Shelf) WarmBytes() (bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stride := len(s.warm)/warmSamples + 1
	for i := 0; i < len(s.warm); i += stride {
		if b := s.warm[i].Value(); b != nil {
			bytes += stride * (len(b.data) + warmBytes)
		}
	}
	return bytes
}

// OutsideBytes is the memory that the shelf takes outside the heap.
func (s *Shelf) OutsideBytes() int { return int(s.onDisk.Load()) * cleanupBytes }
