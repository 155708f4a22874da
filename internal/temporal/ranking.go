package temporal

import "container/heap"

// ranked is embedded in what may be in a ranking, and is its place there, counted from 1. It is 0 outside.
type ranked struct{ rank int }

func (r *ranked) place() *int { return &r.rank }

type rankable[T any] interface {
	place() *int
	before(T) bool
}

// ranking is a heap whose items can be moved and removed. The first is before all others.
type ranking[T rankable[T]] []T

// put adds an item, or moves one whose order has changed.
func (r *ranking[T]) put(item T) {
	if place := *item.place(); place == 0 {
		heap.Push(r, item)
	} else if len(*r) > 1 {
		heap.Fix(r, place-1)
	}
}

// remove takes an item out, if it is in.
func (r *ranking[T]) remove(item T) {
	if place := *item.place(); place != 0 {
		heap.Remove(r, place-1)
	}
}

func (r *ranking[T]) Len() int           { return len(*r) }
func (r *ranking[T]) Less(i, j int) bool { return (*r)[i].before((*r)[j]) }

func (r *ranking[T]) Swap(i, j int) {
	items := *r
	items[i], items[j] = items[j], items[i]
	*items[i].place(), *items[j].place() = i+1, j+1
}

func (r *ranking[T]) Push(item any) {
	*r = append(*r, item.(T))
	*item.(T).place() = len(*r)
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	item := (*r)[last]
	clear((*r)[last:])
	*r, *item.place() = (*r)[:last], 0
	return item
}
