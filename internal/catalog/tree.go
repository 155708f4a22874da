package catalog

import (
	"cmp"

	"github.com/tidwall/btree"
)

// tree is an ordered map whose copies share all but their changed paths. It is an interface because Go compiles the methods of a
// generic type again in every package that can reach it through fields, and nearly all can reach a Catalog.
type tree[K cmp.Ordered, V any] interface {
	Get(key K) (V, bool)
	Set(key K, v V) (V, bool)
	Delete(key K) (V, bool)
	Ascend(from K, yield func(K, V) bool)
	Scan(yield func(K, V) bool)
	Keys() []K
	Values() []V
}

// copyOf returns a tree that may be changed while the original, which may be nil, has readers.
func copyOf[K cmp.Ordered, V any](original tree[K, V]) tree[K, V] {
	var shared btree.Map[K, V]
	if original != nil {
		shared = *original.(*btree.Map[K, V]) // Copy marks its receiver
	}
	return shared.Copy()
}
