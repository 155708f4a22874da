package link

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/value"
)

// Two sites find the rows that differ by the sums of their marks, over buckets of the hashes of their keys. They split each
// bucket whose sums differ until it is small, so the cost follows the differences. Marks are salted anew each time.
const (
	splitBits = 3
	leafRows  = 6
	markBytes = 6
)

// entry stands for a row.
type entry struct {
	hash uint64 // of its key
	mark uint64 // of its key, its write and its values
}

// bucket is the entries whose hashes start with the same bits.
type bucket struct {
	entries []entry
	bits    int
}

func (b bucket) sum() (sum uint64) {
	for _, e := range b.entries {
		sum ^= e.mark
	}
	return sum
}

func (b bucket) divisible() bool { return b.bits+splitBits <= 64 }

func (b bucket) appendParts(parts []bucket) []bucket {
	rest := b.entries
	for digit := range uint64(1) << splitBits {
		end, _ := slices.BinarySearchFunc(rest, digit+1, func(e entry, limit uint64) int {
			return cmp.Compare(e.hash<<b.bits>>(64-splitBits), limit)
		})
		parts, rest = append(parts, bucket{rest[:end], b.bits + splitBits}), rest[end:]
	}
	return parts
}

func (e *encoder) mark(mark uint64) {
	e.out = binary.LittleEndian.AppendUint64(e.out, mark)
	e.out = e.out[:len(e.out)-(8-markBytes)]
}

func (d *decoder) mark() uint64 {
	var whole [8]byte
	copy(whole[:], d.take(markBytes))
	return binary.LittleEndian.Uint64(whole[:])
}

// survey is one end's rows of a relation, for one comparison.
type survey struct {
	*store
	*cargo
	salt    uint64
	entries []entry // in order of hash
	bytes   int     // about what their rows take
	scratch []byte
}

// found is a row as a survey finds it.
type found struct {
	entry
	state
	wanted bool
}

// scan passes yield each row that the role may see and that the lane has to do with. It must not use the store.
func (v *survey) scan(ctx context.Context, yield func(found) error) error {
	if !v.Rights().May(catalog.Select, v.Access) && !v.sends { // it may only add rows
		return nil
	}
	c := v.Catalog()
	test := v.link.Test(c, v.cargo.ID, func(in catalog.Interest) bool { return in.Priority == v.priority })
	text := fmt.Sprintf("SELECT %s, true FROM %s WHERE %s", v.Packed(), v.interest.Source(c), test)
	if v.plain && v.receives {
		text = fmt.Sprintf("SELECT %s, true FROM %s", v.Packed(), v.Quoted())
	} else if !v.link.Accepted() && !v.plain {
		text = fmt.Sprintf("SELECT %s, %s IS TRUE FROM %s", v.Packed(), test, v.interest.Source(c))
	}
	return v.Transact(ctx, func() error {
		p, err := v.Statement(text)
		if err != nil {
			return err
		} else if v.outdated() {
			return errAgain
		}
		_, err = v.Run(p, nil, func(out []value.Value) error {
			row := value.Row(out[0].Str())
			f := found{state: state{v.values(row), v.version(row, v.site)}, wanted: out[1].Bool()}
			if v.plain && v.receives && f.version.Origin.Site != v.peer {
				return nil
			}
			f.entry = v.digest(f.state)
			return yield(f)
		})
		return err
	})
}

// hash returns that of a key, and leaves its bytes in the scratch space. It has no salt, so that rows are in the same order
// when a comparison is resumed.
func (v *survey) hash(key []value.Value) uint64 {
	v.scratch = v.scratch[:0]
	for _, part := range key {
		v.scratch = value.AppendKey(v.scratch, part)
	}
	return xxhash.Sum64(v.scratch)
}

func (v *survey) digest(s state) (e entry) {
	e.hash = v.hash(s.values[:v.keys])
	b, origin := binary.LittleEndian.AppendUint64(v.scratch, v.salt), s.version.Origin
	if v.plain {
		origin = lineage.Write{}
	}
	b = binary.AppendVarint(append(b, origin.Site...), origin.Time)
	for i := v.keys; i < len(s.values); i++ {
		if start := len(b); !s.values[i].IsNull() {
			b = value.AppendBinary(b, s.values[i], v.column(i).Type)
			b = binary.AppendUvarint(b, uint64(len(b)-start))
		}
		b = append(b, 0)
	}
	e.mark, v.scratch = xxhash.Sum64(b)&(1<<(8*markBytes)-1), b
	return e
}

// entryBytes is what a survey holds for each row.
const entryBytes = 16

// take makes the survey's entries, and returns them as a bucket.
func (v *survey) take(ctx context.Context) (bucket, error) {
	err := v.scan(ctx, func(f found) error {
		if !f.wanted {
			return nil
		}
		v.entries, v.bytes = append(v.entries, f.entry), v.bytes+(&change{values: f.values}).size()
		return v.post.Memory().Store(entryBytes)
	})
	slices.SortFunc(v.entries, func(a, b entry) int { return cmp.Compare(a.hash, b.hash) })
	return bucket{entries: v.entries}, err
}
