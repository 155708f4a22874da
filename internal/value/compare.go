package value

import (
	"cmp"
	"strings"
)

// Compare orders two values of one type as ORDER BY does. NULL equals NULL and follows everything else,
// NaN equals NaN and follows every number, and strings are in byte order.
func Compare(a, b Value) int {
	if a.kind == kindInt && b.kind == kindInt {
		return cmp.Compare(a.word, b.word)
	}
	switch {
	case a.kind == kindNull && b.kind == kindNull:
		return 0
	case a.kind == kindNull:
		return 1
	case b.kind == kindNull:
		return -1
	}
	switch a.kind {
	case kindFloat:
		return cmp.Compare(-b.Float(), -a.Float()) // cmp puts NaN first
	case kindDecimal, kindWideDecimal:
		return compareNumeric(a, b)
	case kindInterval:
		return compareInterval(a, b)
	case kindJSONB:
		return compareJSONB(a, b)
	case kindList:
		return compareLists(a.List(), b.List())
	}
	return strings.Compare(a.bytes, b.bytes)
}

func compareLists(a, b Row) int {
	for i := range min(a.Len(), b.Len()) {
		if order := Compare(a.Get(i), b.Get(i)); order != 0 {
			return order
		}
	}
	return cmp.Compare(a.Len(), b.Len())
}

// CompareForms orders values that Compare finds equal by how they are written, such as 1.0 and 1.00, so
// that a choice among them need not depend on which came first. It is 0 only if a == b.
func CompareForms(a, b Value) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.scale, b.scale),
		cmp.Compare(uint64(a.word), uint64(b.word)), strings.Compare(a.bytes, b.bytes))
}
