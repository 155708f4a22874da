package govalue

import (
	"container/list"

	"github.com/heddledb/heddle/types"
)

// KeptRows is a result, in the order in which its rows arrived. A row is known by the bytes of its values.
type KeptRows[T any] struct {
	order  list.List // of T
	copies map[string][]*list.Element
}

// Apply makes a commit's changes. identities has two for each: the old row's and the new one's.
func (k *KeptRows[T]) Apply(commit types.Commit[T], identities []string) {
	if commit.Reset || k.copies == nil {
		k.order.Init()
		k.copies = map[string][]*list.Element{}
	}
	for i, change := range commit.Changes {
		old, next := identities[2*i], identities[2*i+1]
		var element *list.Element
		if change.Op == types.Insert {
			element = k.order.PushBack(nil)
		} else {
			element = k.take(old)
		}
		if change.Op == types.Delete {
			k.order.Remove(element)
		} else {
			element.Value, k.copies[next] = change.New, append(k.copies[next], element)
		}
	}
}

func (k *KeptRows[T]) take(identity string) *list.Element {
	copies := k.copies[identity]
	last := len(copies) - 1
	if k.copies[identity] = copies[:last]; last == 0 {
		delete(k.copies, identity)
	}
	return copies[last]
}

// All returns the rows.
func (k *KeptRows[T]) All() []T {
	rows := make([]T, 0, k.order.Len())
	for element := k.order.Front(); element != nil; element = element.Next() {
		row, _ := element.Value.(T) // it fails only for a nil in an interface type, and then gives that
		rows = append(rows, row)
	}
	return rows
}

// Difference turns a commit that resets the result into one that changes it just as much, with its identities.
func (k *KeptRows[T]) Difference(reset types.Commit[T], identities []string) (types.Commit[T], []string) {
	surplus := make(map[string]int, len(k.copies))
	identityOf := make(map[*list.Element]string, k.order.Len())
	for identity, copies := range k.copies {
		surplus[identity] = len(copies)
		for _, element := range copies {
			identityOf[element] = identity
		}
	}
	var arrivals []int
	for i := range reset.Changes {
		if identity := identities[2*i+1]; surplus[identity] > 0 {
			surplus[identity]--
		} else {
			arrivals = append(arrivals, i)
		}
	}

	difference, named := types.Commit[T]{Position: reset.Position}, []string(nil)
	for element := k.order.Front(); element != nil; element = element.Next() {
		if identity := identityOf[element]; surplus[identity] > 0 {
			surplus[identity]--
			old, _ := element.Value.(T) // as in All
			difference.Changes, named = append(difference.Changes, types.Change[T]{Op: types.Delete, Old: old}), append(named, identity, "")
		}
	}
	for _, i := range arrivals {
		difference.Changes, named = append(difference.Changes, reset.Changes[i]), append(named, "", identities[2*i+1])
	}
	return difference, named
}
