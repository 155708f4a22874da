package starlet

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/heddledb/heddle/internal/value"
)

// compare is SQL's comparison if either value is of a type that Starlark lacks, so that a numeric may be compared with 0.
// It looks so deep into lists, tuples and dicts.
func compare(op syntax.Token, x, y starlark.Value, depth int) (bool, error) {
	if isForeign(x) || isForeign(y) {
		left, leftIsScalar := scalar(x)
		if right, ok := scalar(y); ok && leftIsScalar {
			return left.CompareSameType(op, right, 0)
		}
	}
	if depth > 0 && x.Type() == y.Type() {
		switch x := x.(type) {
		case *starlark.List, starlark.Tuple:
			return compareItems(op, x.(starlark.Indexable), y.(starlark.Indexable), depth-1)
		case *starlark.Dict:
			if testsEquality(op) {
				same, err := sameEntries(x, y.(*starlark.Dict), depth-1)
				return same == (op == syntax.EQL), err
			}
		}
	}
	return starlark.CompareDepth(op, x, y, depth)
}

func isForeign(v starlark.Value) bool {
	d, ok := v.(datum)
	return ok && d.base != value.JSONB
}

func testsEquality(op syntax.Token) bool { return op == syntax.EQL || op == syntax.NEQ }

// compareItems goes by the first items that differ, or else by length.
func compareItems(op syntax.Token, x, y starlark.Indexable, depth int) (bool, error) {
	if testsEquality(op) && x.Len() != y.Len() {
		return op == syntax.NEQ, nil
	}
	for i := range min(x.Len(), y.Len()) {
		switch same, err := compare(syntax.EQL, x.Index(i), y.Index(i), depth); {
		case err != nil:
			return false, err
		case same:
		case testsEquality(op):
			return op == syntax.NEQ, nil
		default:
			return compare(op, x.Index(i), y.Index(i), depth)
		}
	}
	return starlark.Compare(op, starlark.MakeInt(x.Len()), starlark.MakeInt(y.Len()))
}

func sameEntries(x, y *starlark.Dict, depth int) (bool, error) {
	if x.Len() != y.Len() {
		return false, nil
	}
	for key, left := range x.Entries() {
		right, same, err := y.Get(key)
		if same && err == nil {
			same, err = compare(syntax.EQL, left, right, depth)
		}
		if !same || err != nil {
			return false, err
		}
	}
	return true, nil
}
