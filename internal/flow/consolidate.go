package flow

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/heddledb/heddle/internal/table"
)

// maxComparedChanges is how many changes are quicker compared with each other than hashed.
const maxComparedChanges = 24

// consolidate sums the weights of each row, in the place of its first change, and drops those that come to nothing. It
// overwrites changes.
func consolidate(changes []table.Change) []table.Change {
	if len(changes) == 2 && changes[0].Row != changes[1].Row && changes[0].Weight*changes[1].Weight != 0 {
		return changes
	}
	sums := changes[:0]
	if len(changes) > maxComparedChanges {
		sums = sumByHash(changes)
	} else {
		for _, c := range changes {
			if i := slices.IndexFunc(sums, func(sum table.Change) bool { return sum.Row == c.Row }); i >= 0 {
				sums[i].Weight += c.Weight
			} else {
				sums = append(sums, c)
			}
		}
	}
	return slices.DeleteFunc(sums, func(sum table.Change) bool { return sum.Weight == 0 })
}

// sumByHash uses a table that is far smaller than a map, and that the collector need not look into.
func sumByHash(changes []table.Change) []table.Change {
	type slot struct{ hash, place uint32 } // among the sums, from 1
	sums, slots := changes[:0], make([]slot, 1<<bits.Len(uint(len(changes)*3/2)))
	mask := uint32(len(slots) - 1)
	for _, c := range changes {
		hash := uint32(maphash.String(hashSeed, string(c.Row)))
		at := hash & mask
		for slots[at].place != 0 && (slots[at].hash != hash || sums[slots[at].place-1].Row != c.Row) {
			at = (at + 1) & mask
		}
		if slots[at].place == 0 {
			sums = append(sums, c)
			slots[at] = slot{hash, uint32(len(sums))}
		} else {
			sums[slots[at].place-1].Weight += c.Weight
		}
	}
	return sums
}
