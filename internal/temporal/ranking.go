package temporal

import "container/heap"

// Ranked is embedded in what may be in a Ranking, and is its place there, counted from 1. It is 0 outside.
type Ranked struct{ rank int }

func (r *Ranked) place() *int { return &r.rank }

type rankable[T any] interface {
	place() *int
	Before(T) bool
}

// Ranking is a heap whose items can be moved and removed. The first is before all others.
type Ranking[T rankable[T]] []T

// Put adds an item, or moves one whose order has changed.
func (r *Ranking[T]) Put(item T) {
	if place := *item.place(); place == 0 {
		heap.Push(r, item)
	} else if len(*r) > 1 {
		heap.Fix(r, place-1)
	}
}

// Remove takes an item out, if it is in.
func (r *Ranking[T]) Remove(item T) {
	if place := *item.place(); place != 0 {
		heap.Remove(r, place-1)
	}
}

func (r *Ranking[T]) Len() int           { return len(*r) }
func (r *Ranking[T]) Less(i, j int) bool { return (*r)[i].Before((*r)[j]) }

func (r *Ranking[T]) Swap(i, j int) {
	items := *r
	items[i], items[j] = items[j], items[i]
	*items[i].place(), *items[j].place() = i+1, j+1
}

func (r *Ranking[T]) Push(item any) {
	*r = append(*r, item.(T))
	*item.(T).place() = len(*r)
}

func (r *Ranking[T]) Pop() any {
	last := len(*r) - 1
	item := (*r)[last]
	clear((*r)[last:])
	*r, *item.place() = (*r)[:last], 0
	return item
}
