package shelf

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Item is immutable bytes that may be on a shelf. It is either those bytes themselves, so that what is on no shelf costs
// nothing, or a stub: a string of one byte, which is the first of a cell and keeps that alive. So the bytes must not be
// just one, which no row is, and items cannot be compared. The zero Item has no bytes.
type Item string

// cell is all that stays in memory of an item on disk. Every index and snapshot that has the item shares it.
type cell struct {
	stub  byte
	size  uint32
	key   uint64               // on disk, or 0; it is set once, before body is first taken away
	body  atomic.Pointer[body] // nil while the bytes are only on disk
	shelf *Shelf
}

// body is the bytes of a cell that are in memory.
type body struct {
	data string
	cell *cell
	used atomic.Bool // since the shelf last thought of shedding it
}

func (i Item) cell() *cell { return (*cell)(unsafe.Pointer(unsafe.StringData(string(i)))) }

// Len is the number of bytes in i, wherever they are.
func (i Item) Len() int {
	if len(i) != 1 {
		return len(i)
	}
	return int(i.cell().size)
}

// Get returns the bytes, and keeps them in memory for a while. If the disk cannot give them, it panics with a Fault.
func (i Item) Get() string {
	if len(i) != 1 {
		return string(i)
	}
	return i.get()
}

// Peek is Get for a reader that is only passing, and should not push out what is in use.
func (i Item) Peek() string {
	if len(i) != 1 {
		return string(i)
	}
	return i.peek()
}

func (i Item) get() string {
	c := i.cell()
	if b := c.body.Load(); b != nil {
		b.used.Store(true)
		return b.data
	}
	b := &body{data: c.read(), cell: c}
	if c.body.CompareAndSwap(nil, b) {
		c.shelf.admit(b)
	}
	return b.data
}

func (i Item) peek() string {
	c := i.cell()
	if b := c.body.Load(); b != nil {
		return b.data
	}
	return c.read()
}

func (c *cell) read() string {
	data, err := c.shelf.disk.Read(c.key)
	runtime.KeepAlive(c) // or its space could be freed under the read
	if err != nil {
		panic(Fault{sqlerr.From(err)})
	}
	return data
}

// Fault is the panic of an item that cannot be read. Rows are read in too many places for each to pass an error on, and
// none of them could go on without the row.
type Fault struct{ Err *sqlerr.Error }

// Catch makes a Fault the error of the function that defers it. Any other panic goes on.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case Fault:
		*err = caught.Err
	default:
		panic(caught)
	}
}
