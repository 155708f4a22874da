package predicate

import (
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// buckets maps keys to intervals. Most keys are short, and are held as numbers, which take no fetch to compare. The zero
// value is empty.
type buckets[V any] struct {
	short map[uint64]Intervals[uint64, V]
	long  map[string]Intervals[uint64, V]
}

// numberOf is for a key that is shorter than its head.
func numberOf(key string) uint64 { return value.KeyHead(key) | uint64(len(key)) }

func (b *buckets[V]) empty() bool { return len(b.short)+len(b.long) == 0 }

func (b *buckets[V]) get(key string) Intervals[uint64, V] {
	if len(key) < headBytes {
		return b.short[numberOf(key)]
	}
	return b.long[key]
}

func (b *buckets[V]) set(key string, bucket Intervals[uint64, V]) {
	if len(key) < headBytes {
		setBucket(&b.short, numberOf(key), bucket)
	} else {
		setBucket(&b.long, key, bucket)
	}
}

func setBucket[K comparable, V any](in *map[K]Intervals[uint64, V], key K, bucket Intervals[uint64, V]) {
	switch {
	case bucket.Empty():
		delete(*in, key)
	case *in == nil:
		*in = map[K]Intervals[uint64, V]{key: bucket}
	default:
		(*in)[key] = bucket
	}
}

// each visits them in an order that depends only on their keys.
func (b *buckets[V]) each(visit func(Intervals[uint64, V])) {
	for _, key := range slices.Sorted(maps.Keys(b.short)) {
		visit(b.short[key])
	}
	for _, key := range slices.Sorted(maps.Keys(b.long)) {
		visit(b.long[key])
	}
}
