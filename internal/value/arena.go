package value

// arenaChunkBytes is enough to make allocation rare, and bounds what a row that is held for long keeps alive.
const arenaChunkBytes = 2 << 10

// Arena packs short-lived rows side by side, so that most need no allocation. It never writes over one, so they are as
// immutable as any. The zero Arena is ready for one goroutine at a time.
type Arena struct{ free []byte }

// Pack is the function Pack.
func (a *Arena) Pack(values ...Value) Row {
	width, size := measure(values)
	if size > len(a.free) {
		if size > arenaChunkBytes/4 {
			return packInto(make([]byte, size), width, values)
		}
		a.free = make([]byte, arenaChunkBytes)
	}
	b := a.free[:size:size]
	a.free = a.free[size:]
	return packInto(b, width, values)
}
