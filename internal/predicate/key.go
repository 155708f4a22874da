package predicate

import (
	"cmp"
	"strings"

	"github.com/heddledb/heddle/internal/value"
)

// Key is an encoded key with its first bytes at hand, so that most comparisons need not fetch it from memory.
type Key struct {
	head uint64
	text string
}

const headBytes = 8

// KeyOf returns the Key of some bytes.
func KeyOf(text string) Key { return Key{value.KeyHead(text), text} }

// String undoes KeyOf.
func (a Key) String() string { return a.text }

// Head orders keys as Compare does, unless it is the same for both.
func (a Key) Head() uint64 { return a.head }

// Compare orders keys by their bytes.
func (a Key) Compare(b Key) int {
	switch {
	case a.head != b.head:
		return cmp.Compare(a.head, b.head)
	case min(len(a.text), len(b.text)) <= headBytes:
		return cmp.Compare(len(a.text), len(b.text))
	}
	return strings.Compare(a.text, b.text)
}
