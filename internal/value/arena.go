package value

// arenaChunkBytes is enough to make allocation rare, and bounds what a row that is held for long keeps alive.
const arenaChunkBytes = 2 << 10

// Arena holds short-lived rows side by side, so that most need no allocation. It never writes over one, so they are as
// immutable as any. The zero Arena is ready for one goroutine at a time.
type Arena struct {
	chunk *[arenaChunkBytes]byte
	used  int
}

// take returns so many bytes, which are zero.
func (a *Arena) take(size int) []byte {
	if size > arenaChunkBytes/4 {
		return make([]byte, size)
	} else if a.chunk == nil || a.used+size > arenaChunkBytes {
		a.chunk, a.used = new([arenaChunkBytes]byte), 0
	}
	a.used += size
	return a.chunk[a.used-size : a.used]
}
