package flow

import "hash/maphash"

// counts has a count for each of some integers. The zero value is empty.
//
// An aggregate has one for each group and call, so most are out of the processor's cache. A map would wait for memory
// three times on the way to a count. This is one array, probed in order.
type counts struct {
	seats []counted // a power of two, of which at most three quarters are taken
	taken int
}

type counted struct {
	n      int64
	copies int // 0 if the seat is free
}

func (c *counts) wrap(i uint64) uint64 { return i & uint64(len(c.seats)-1) }

func (c *counts) home(n int64) uint64 { return c.wrap(maphash.Comparable(hashSeed, n)) }

// seatOf returns the seat of an integer, or the one that it would take.
func (c *counts) seatOf(n int64) uint64 {
	i := c.home(n)
	for c.seats[i].copies != 0 && c.seats[i].n != n {
		i = c.wrap(i + 1)
	}
	return i
}

// add returns the count afterwards.
func (c *counts) add(n int64, copies int) int {
	if c.taken >= len(c.seats)/4*3 {
		c.resize(max(2*len(c.seats), leastSeats))
	}
	i := c.seatOf(n)
	if c.seats[i].copies == 0 {
		c.taken++
	}
	after := c.seats[i].copies + copies
	if c.seats[i] = (counted{n, after}); after == 0 {
		c.vacate(i)
	}
	return after
}

// vacate moves up those that a search would no longer reach.
func (c *counts) vacate(gap uint64) {
	for i := c.wrap(gap + 1); c.seats[i].copies != 0; i = c.wrap(i + 1) {
		if c.wrap(i-c.home(c.seats[i].n)) >= c.wrap(i-gap) {
			c.seats[gap], gap = c.seats[i], i
		}
	}
	c.seats[gap] = counted{}
	if c.taken--; c.taken < len(c.seats)/16 {
		c.resize(len(c.seats) / 4)
	}
}

func (c *counts) resize(seats int) {
	old := c.seats
	c.seats = make([]counted, seats)
	for _, s := range old {
		if s.copies != 0 {
			c.seats[c.seatOf(s.n)] = s
		}
	}
}
