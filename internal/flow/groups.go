package flow

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/heddledb/heddle/internal/prefetch"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// groups finds a group by the hash of its key, which spares it a copy of that. The zero value is empty.
//
// A map would wait for memory four times on the way to a group's row. This is one array, probed in order, whose seats
// know where their rows are, and so waits twice.
type groups struct {
	only  group  // if there is no GROUP BY
	seats []seat // a power of two, of which at most three quarters are taken
	count int
}

type seat struct {
	hash  uint64
	group *group
	row   prefetch.Place
}

const leastSeats = 4

var hashSeed = maphash.MakeSeed()

func hashOf(key []byte) uint64 { return maphash.Bytes(hashSeed, key) }

func appendKeys(key []byte, values []value.Value) []byte {
	for _, v := range values {
		key = value.AppendKey(key, v)
	}
	return key
}

func (all *groups) wrap(i uint64) uint64 { return i & uint64(len(all.seats)-1) }

// find also reports whether the group's row spells its keys alike.
func (all *groups) find(hash uint64, key []byte, spelling []value.Value) (_ *group, alike bool) {
	for i := all.wrap(hash); all.count > 0 && all.seats[i].group != nil; i = all.wrap(i + 1) {
		if s := &all.seats[i]; s.hash == hash {
			s.row.Fetch()
			if alike = s.group.spells(spelling); alike || bytes.Equal(key, appendKeys(nil, s.group.spelling(nil, len(spelling)-1))) {
				return s.group, alike
			}
		}
	}
	return nil, false
}

// seatOf returns the seat of a group, or for nil the first that is free.
func (all *groups) seatOf(hash uint64, g *group) uint64 {
	i := all.wrap(hash)
	for all.seats[i].group != g {
		i = all.wrap(i + 1)
	}
	return i
}

func (all *groups) insert(hash uint64, g *group) {
	if all.count++; all.count > len(all.seats)/4*3 {
		all.resize(max(2*len(all.seats), leastSeats))
	}
	all.seats[all.seatOf(hash, nil)] = seat{hash, g, prefetch.PlaceOf(string(g.row))}
}

// renewed notes that a group has another row.
func (all *groups) renewed(hash uint64, g *group) {
	all.seats[all.seatOf(hash, g)].row = prefetch.PlaceOf(string(g.row))
}

// remove moves up those that a search would no longer reach.
func (all *groups) remove(hash uint64, g *group) {
	gap := all.seatOf(hash, g)
	for i := all.wrap(gap + 1); all.seats[i].group != nil; i = all.wrap(i + 1) {
		if all.wrap(i-all.seats[i].hash) >= all.wrap(i-gap) {
			all.seats[gap], gap = all.seats[i], i
		}
	}
	all.seats[gap] = seat{}
	if all.count--; all.count < len(all.seats)/16 {
		all.resize(len(all.seats) / 4)
	}
}

func (all *groups) resize(seats int) {
	old := all.seats
	all.seats = make([]seat, seats)
	for _, s := range old {
		if s.group != nil {
			all.seats[all.seatOf(s.hash, nil)] = s
		}
	}
}

// list returns a copy of their rows, in an order that does not depend on the hashes.
func (all *groups) list() listed {
	if all.only.row != "" {
		return listed{{Row: all.only.row, Weight: 1}}
	}
	rows := make(listed, 0, all.count)
	for _, s := range all.seats {
		if s.group != nil {
			rows = append(rows, table.Change{Row: s.group.row, Weight: 1})
		}
	}
	slices.SortFunc(rows, func(a, b table.Change) int { return value.Compare(value.List(a.Row), value.List(b.Row)) })
	return rows
}
