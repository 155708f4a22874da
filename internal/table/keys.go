package table

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// packedKey is a key as a tree has it. Most are short, as whole numbers are, and so take no memory but their head.
type packedKey struct {
	head uint64 // the first bytes, and then the length or headBytes, whichever is less; so heads order as keys do
	text string // all of it, unless the head has that
}

const headBytes = 8

func packKey(text string) packedKey {
	return packedKey{value.KeyHead(text)&^math.MaxUint8 | uint64(min(len(text), headBytes)), text}
}

func (k packedKey) long() bool { return byte(k.head) == headBytes }

// String undoes packKey.
func (k packedKey) String() string {
	if k.long() {
		return k.text
	}
	var head [headBytes]byte
	binary.BigEndian.PutUint64(head[:], k.head)
	return string(head[:byte(k.head)])
}

// keyList is the keys of a node. A search reads the heads, which lie together, and a text only to break a tie.
type keyList struct {
	heads []uint64
	texts []string // nil until one of them is long
}

func (l *keyList) len() int { return len(l.heads) }

func (l *keyList) at(i int) packedKey {
	if l.texts == nil {
		return packedKey{head: l.heads[i]}
	}
	return packedKey{l.heads[i], l.texts[i]}
}

// search returns the place of the first key, from low on, that is not less than k, and whether it is k.
func (l *keyList) search(low int, k packedKey) (int, bool) {
	for high := len(l.heads); low < high; {
		middle := (low + high) / 2
		if head := l.heads[middle]; head < k.head || head == k.head && k.long() && l.texts[middle] < k.text {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(l.heads) && l.heads[low] == k.head && (!k.long() || l.texts[low] == k.text)
}

func (l *keyList) insert(i int, k packedKey) {
	if l.texts == nil && k.long() {
		l.texts = make([]string, len(l.heads), cap(l.heads))
	}
	if l.heads = insert(l.heads, i, k.head); l.texts != nil {
		l.texts = insert(l.texts, i, k.text)
	}
}

func (l *keyList) delete(i int) {
	if l.heads = slices.Delete(l.heads, i, i+1); l.texts != nil {
		l.texts = slices.Delete(l.texts, i, i+1)
	}
}

// split moves the keys from cut on to a new list.
func (l *keyList) split(cut int) (right keyList) {
	l.heads, right.heads = split(l.heads, cut)
	if cut < len(l.texts) {
		l.texts, right.texts = split(l.texts, cut)
	}
	return right
}

func (l *keyList) clone() keyList { return keyList{slices.Clone(l.heads), slices.Clone(l.texts)} }
