package value

import "unsafe"

// arenaChunkBytes is enough to make allocation rare, and bounds what a row that is held for long keeps alive.
const arenaChunkBytes = 2 << 10

// Arena packs short-lived rows side by side, so that most need no allocation. It never writes over one, so they are as
// immutable as any. The zero Arena is ready for one goroutine at a time.
type Arena struct{ free []byte }

// Pack is the function Pack.
func (a *Arena) Pack(values ...Value) Row {
	size := packNarrow(a.free, values)
	if size == 0 {
		var width int
		if width, size = measure(values); size > arenaChunkBytes/4 {
			return packInto(make([]byte, size), width, values)
		} else if size > len(a.free) {
			a.free = make([]byte, arenaChunkBytes)
		}
		packInto(a.free[:size], width, values)
	}
	row := Row(unsafe.String(unsafe.SliceData(a.free), size))
	a.free = a.free[size:]
	return row
}
