package engine

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/value"
)

// shelfOf returns where a relation's rows are kept, which is nil for memory.
func (e *Engine) shelfOf(r *catalog.Relation) *shelf.Shelf {
	if r.Overflow {
		return e.config.Shelf
	}
	return nil
}

// shelfUnder returns the shelf if a named query reads any relation that overflows.
func (e *Engine) shelfUnder(named *catalog.Relation) *shelf.Shelf {
	if slices.ContainsFunc(e.Catalog().Under(named.Query), func(r *catalog.Relation) bool { return r.Overflow }) {
		return e.config.Shelf
	}
	return nil
}

// Watches reports whether kept queries read a table, so that a commit must bring into memory the rows that it deletes.
func (e *Engine) Watches(id catalog.ID) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.graph.Watches(id)
}

// BytesFrom estimates what kept queries would hold of a relation's rows if it did not overflow.
func (e *Engine) BytesFrom(id catalog.ID) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.graph.BytesFrom(id)
}

// pile is the saved rows of a machine, from when they are read until it starts.
type pile struct {
	shelf *shelf.Shelf
	parts []shelf.Item // each a row of rows
}

func (p *pile) add(rows []value.Row) {
	part := make([]value.Value, len(rows))
	for i, row := range rows {
		part[i] = value.List(row)
	}
	p.parts = append(p.parts, p.shelf.Put(string(value.Pack(part...))))
}

// all gives each row memory of its own, so that one which a machine keeps does not keep its part alive.
func (p *pile) all(yield func(value.Row) bool) {
	for _, item := range p.parts {
		part := value.Row(item.Peek())
		for i := range part.Len() {
			if !yield(value.Row(strings.Clone(string(part.Get(i).List())))) {
				return
			}
		}
	}
}
