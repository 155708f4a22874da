package table

import "slices"

// tree is a B+ tree that is copied in constant time: copies share nodes until they write to them.
// The zero tree is empty.
//
// It is ours because a table's memory depends on how leaves are filled. Keys that arrive in order, as ids do
// and as all do at a restart, leave them full, where general-purpose trees leave them half empty. And a
// node keeps no reference to a row that has left it.
type tree[V any] struct {
	root    *node[V]
	count   int
	highest uint64 // no key has had a greater head, so one that arrives in order needs no search
	owner   *owner // of the nodes that it may write in place
}

type owner struct{ _ byte } // of non-zero size, so that each has an address of its own

// node is a leaf with a value for each key, or a branch with a child for each key. A child has the keys from
// its own up to the next child's. The first child's key means nothing: it has all that come before the second.
type node[V any] struct {
	owner    *owner
	keys     keyList
	values   []V
	children []*node[V]
}

// maxKeys makes an array of rows, with the allocator's header, just fit a kilobyte.
const maxKeys = 63

func (t *tree[V]) fork() tree[V] {
	t.owner = new(owner)
	return tree[V]{t.root, t.count, t.highest, new(owner)}
}

func (t *tree[V]) get(text string) (v V, found bool) {
	n, k := t.root, packKey(text)
	if n == nil || k.head > t.highest {
		return v, false
	}
	for n.children != nil {
		n = n.children[n.place(k)]
	}
	if i, found := n.keys.search(0, k); found {
		return n.values[i], true
	}
	return v, false
}

// place returns which of n's values, or which of its children, a key belongs at.
func (n *node[V]) place(k packedKey) int {
	if n.children == nil {
		i, _ := n.keys.search(0, k)
		return i
	}
	i, found := n.keys.search(1, k)
	if !found {
		i--
	}
	return i
}

// own returns the node at a place, having copied it there if it is shared.
func (t *tree[V]) own(place **node[V]) *node[V] {
	if n := *place; n.owner != t.owner {
		*place = &node[V]{t.owner, n.keys.clone(), slices.Clone(n.values), slices.Clone(n.children)}
	}
	return *place
}

func (t *tree[V]) set(text string, v V) (old V, replaced bool) {
	if t.root == nil {
		t.root = &node[V]{owner: t.owner}
	}
	k := packKey(text)
	if k.head > t.highest {
		if t.highest = k.head; t.extend(k, v) {
			return old, false
		}
	}
	old, replaced, right := t.setUnder(t.own(&t.root), k, v, true)
	if right != nil {
		t.root = &node[V]{owner: t.owner, children: []*node[V]{t.root, right}}
		t.root.keys.insert(0, packedKey{})
		t.root.keys.insert(1, right.keys.at(0))
	}
	if !replaced {
		t.count++
	}
	return old, replaced
}

// extend adds a key that is greater than all others, if the last leaf has room.
func (t *tree[V]) extend(k packedKey, v V) bool {
	n := t.own(&t.root)
	for n.children != nil {
		n = t.own(&n.children[len(n.children)-1])
	}
	end := n.keys.len()
	if end == maxKeys {
		return false
	}
	n.keys.insert(end, k)
	n.values = insert(n.values, end, v)
	t.count++
	return true
}

// setUnder also returns the new right neighbour of n, if that had to split. Last says that n has none yet.
func (t *tree[V]) setUnder(n *node[V], k packedKey, v V, last bool) (old V, replaced bool, right *node[V]) {
	if n.children == nil {
		i, found := n.keys.search(0, k)
		if found {
			old, n.values[i] = n.values[i], v
			return old, true, nil
		}
		n, i, right = n.makeRoom(i, last)
		n.keys.insert(i, k)
		n.values = insert(n.values, i, v)
		return old, false, right
	}
	i := n.place(k)
	old, replaced, grown := t.setUnder(t.own(&n.children[i]), k, v, last && i == n.keys.len()-1)
	if grown != nil {
		n, i, right = n.makeRoom(i+1, last)
		n.keys.insert(i, grown.keys.at(0))
		n.children = insert(n.children, i, grown)
	}
	return old, replaced, right
}

// makeRoom splits n if it is full, and returns where a key that belongs at i now goes.
func (n *node[V]) makeRoom(i int, last bool) (into *node[V], at int, right *node[V]) {
	if n.keys.len() < maxKeys {
		return n, i, nil
	}
	cut := maxKeys / 2
	if last && i == maxKeys {
		cut = maxKeys
	}
	right = &node[V]{owner: n.owner, keys: n.keys.split(cut)}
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
	if items = append(items, item); i < len(items)-1 {
		copy(items[i+1:], items[i:])
		items[i] = item
	}
	return items
}

func (t *tree[V]) delete(text string) (old V, found bool) {
	if old, found = t.get(text); !found {
		return old, false
	}
	t.deleteUnder(t.own(&t.root), packKey(text))
	for len(t.root.children) == 1 {
		t.root = t.root.children[0]
	}
	if t.count--; t.count == 0 {
		t.root = nil
	}
	return old, true
}

// deleteUnder merges a node that has become small into a neighbour, if they fit with room to spare.
func (t *tree[V]) deleteUnder(n *node[V], k packedKey) {
	i := n.place(k)
	if n.children == nil {
		n.keys.delete(i)
		n.values = slices.Delete(n.values, i, i+1)
		return
	}
	child := t.own(&n.children[i])
	if t.deleteUnder(child, k); child.keys.len() == 0 {
		n.dropChild(i)
	} else if !t.merge(n, i) {
		t.merge(n, i+1)
	}
}

// merge moves the child at i into the one before it.
func (t *tree[V]) merge(n *node[V], i int) bool {
	if i == 0 || i == n.keys.len() || n.children[i-1].keys.len()+n.children[i].keys.len() > maxKeys*3/4 {
		return false
	}
	left, right := t.own(&n.children[i-1]), n.children[i]
	for j := range right.keys.len() {
		k := right.keys.at(j)
		if j == 0 && right.children != nil {
			k = n.keys.at(i) // that child is no longer first, so its key must bound it
		}
		left.keys.insert(left.keys.len(), k)
	}
	left.values, left.children = append(left.values, right.values...), append(left.children, right.children...)
	n.dropChild(i)
	return true
}

func (n *node[V]) dropChild(i int) {
	n.keys.delete(i)
	n.children = slices.Delete(n.children, i, i+1)
}

// walk visits a span in either direction, and reports whether visit let it get to the end.
func (t *tree[V]) walk(span Span, reverse bool, visit func(packedKey, V) bool) bool {
	return t.root == nil || t.root.walk(packKey(span.From), packKey(span.To), reverse, visit)
}

// end returns the place after the last of n's values or children, from one on, that may have keys before k. Most walks are
// probes, and end at once.
func (n *node[V]) end(from int, k packedKey) int {
	if n.children != nil {
		from++
	}
	for near := min(from+2, n.keys.len()); from < near && n.keys.heads[from] != k.head; from++ {
		if n.keys.heads[from] > k.head {
			return from
		}
	}
	end, _ := n.keys.search(from, k)
	return end
}

func (n *node[V]) walk(low, high packedKey, reverse bool, visit func(packedKey, V) bool) bool {
	from, to := n.place(low), n.keys.len()
	if high.head != 0 {
		to = n.end(from, high)
	}
	for step := range to - from {
		i := from + step
		if reverse {
			i = to - 1 - step
		}
		if n.children == nil && !visit(n.keys.at(i), n.values[i]) ||
			n.children != nil && !n.children[i].walk(low, high, reverse, visit) {
			return false
		}
	}
	return true
}
