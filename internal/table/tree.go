package table

import "slices"

// tree is a B+ tree that is copied in constant time: copies share nodes until they write to them.
// The zero tree is empty.
//
// It is ours because a table's memory depends on how leaves are filled. Keys that arrive in order, as ids do
// and as all do at a restart, leave them full, where general-purpose trees leave them half empty. And a
// node keeps no reference to a row that has left it.
type tree[V any] struct {
	root  *node[V]
	count int
	owner *owner // of the nodes that it may write in place
}

type owner struct{ _ byte } // of non-zero size, so that each has an address of its own

// node is a leaf with a value for each key, or a branch with a child for each key. A child has the keys from
// its own up to the next child's. The first child's key means nothing: it has all that come before the second.
type node[V any] struct {
	owner    *owner
	keys     []string
	values   []V
	children []*node[V]
}

// maxKeys makes an array of keys or rows, with the allocator's header, just fit a kilobyte.
const maxKeys = 63

func (t *tree[V]) fork() tree[V] {
	t.owner = new(owner)
	return tree[V]{t.root, t.count, new(owner)}
}

func (t *tree[V]) get(key string) (v V, found bool) {
	n := t.root
	if n == nil {
		return v, false
	}
	for n.children != nil {
		n = n.children[n.place(key)]
	}
	if i, found := search(n.keys, key); found {
		return n.values[i], true
	}
	return v, false
}

// search returns the place of the first key that is not less than the given one.
func search(keys []string, key string) (int, bool) {
	low, high := 0, len(keys)
	for low < high {
		if middle := (low + high) / 2; keys[middle] < key {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(keys) && keys[low] == key
}

// place returns which of n's values, or which of its children, a key belongs at.
func (n *node[V]) place(key string) int {
	if n.children == nil {
		i, _ := search(n.keys, key)
		return i
	}
	i, found := search(n.keys[1:], key)
	if found {
		i++
	}
	return i
}

// own returns the node at a place, having copied it there if it is shared.
func (t *tree[V]) own(place **node[V]) *node[V] {
	if n := *place; n.owner != t.owner {
		*place = &node[V]{t.owner, slices.Clone(n.keys), slices.Clone(n.values), slices.Clone(n.children)}
	}
	return *place
}

func (t *tree[V]) set(key string, v V) (old V, replaced bool) {
	if t.root == nil {
		t.root = &node[V]{owner: t.owner}
	}
	old, replaced, right := t.setUnder(t.own(&t.root), key, v, true)
	if right != nil {
		t.root = &node[V]{owner: t.owner, keys: []string{"", right.keys[0]}, children: []*node[V]{t.root, right}}
	}
	if !replaced {
		t.count++
	}
	return old, replaced
}

// setUnder also returns the new right neighbour of n, if that had to split. Last says that n has none yet.
func (t *tree[V]) setUnder(n *node[V], key string, v V, last bool) (old V, replaced bool, right *node[V]) {
	if n.children == nil {
		i, found := search(n.keys, key)
		if found {
			old, n.values[i] = n.values[i], v
			return old, true, nil
		}
		n, i, right = n.makeRoom(i, last)
		n.keys, n.values = insert(n.keys, i, key), insert(n.values, i, v)
		return old, false, right
	}
	i := n.place(key)
	old, replaced, grown := t.setUnder(t.own(&n.children[i]), key, v, last && i == len(n.keys)-1)
	if grown != nil {
		n, i, right = n.makeRoom(i+1, last)
		n.keys, n.children = insert(n.keys, i, grown.keys[0]), insert(n.children, i, grown)
	}
	return old, replaced, right
}

// makeRoom splits n if it is full, and returns where a key that belongs at i now goes.
func (n *node[V]) makeRoom(i int, last bool) (into *node[V], at int, right *node[V]) {
	if len(n.keys) < maxKeys {
		return n, i, nil
	}
	cut := maxKeys / 2
	if last && i == maxKeys {
		cut = maxKeys
	}
	right = &node[V]{owner: n.owner}
	n.keys, right.keys = split(n.keys, cut)
	n.values, right.values = split(n.values, cut)
	n.children, right.children = split(n.children, cut)
	if i > cut || cut == maxKeys {
		return right, i - cut, right
	}
	return n, i, right
}

func split[T any](items []T, cut int) (left, right []T) {
	if items == nil {
		return nil, nil
	}
	right = append(make([]T, 0, maxKeys), items[cut:]...)
	clear(items[cut:])
	return items[:cut], right
}

// insert never grows an array beyond what a node can use.
func insert[T any](items []T, i int, item T) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, min(2*len(items)+1, maxKeys)), items...)
	}
	return slices.Insert(items, i, item)
}

func (t *tree[V]) delete(key string) (old V, found bool) {
	if old, found = t.get(key); !found {
		return old, false
	}
	t.deleteUnder(t.own(&t.root), key)
	for len(t.root.children) == 1 {
		t.root = t.root.children[0]
	}
	if t.count--; t.count == 0 {
		t.root = nil
	}
	return old, true
}

// deleteUnder merges a node that has become small into a neighbour, if they fit with room to spare.
func (t *tree[V]) deleteUnder(n *node[V], key string) {
	i := n.place(key)
	if n.children == nil {
		n.keys, n.values = slices.Delete(n.keys, i, i+1), slices.Delete(n.values, i, i+1)
		return
	}
	child := t.own(&n.children[i])
	if t.deleteUnder(child, key); len(child.keys) == 0 {
		n.keys, n.children = slices.Delete(n.keys, i, i+1), slices.Delete(n.children, i, i+1)
	} else if !t.merge(n, i) {
		t.merge(n, i+1)
	}
}

// merge moves the child at i into the one before it.
func (t *tree[V]) merge(n *node[V], i int) bool {
	if i == 0 || i == len(n.keys) || len(n.children[i-1].keys)+len(n.children[i].keys) > maxKeys*3/4 {
		return false
	}
	left, right := t.own(&n.children[i-1]), n.children[i]
	joint := len(left.keys)
	left.keys, left.values = append(left.keys, right.keys...), append(left.values, right.values...)
	if left.children = append(left.children, right.children...); left.children != nil {
		left.keys[joint] = n.keys[i] // that child is no longer first, so its key must bound it
	}
	n.keys, n.children = slices.Delete(n.keys, i, i+1), slices.Delete(n.children, i, i+1)
	return true
}

// walk visits a span in either direction, and reports whether visit let it get to the end.
func (t *tree[V]) walk(span Span, reverse bool, visit func(string, V) bool) bool {
	return t.root == nil || t.root.walk(span, reverse, visit)
}

func (n *node[V]) walk(span Span, reverse bool, visit func(string, V) bool) bool {
	from, to := n.place(span.From), len(n.keys)
	if span.To != "" {
		if to = n.place(span.To); n.children != nil {
			to++ // the child that the end falls in may have keys before it
		}
	}
	for step := range to - from {
		i := from + step
		if reverse {
			i = to - 1 - step
		}
		if n.children == nil && !visit(n.keys[i], n.values[i]) || n.children != nil && !n.children[i].walk(span, reverse, visit) {
			return false
		}
	}
	return true
}
