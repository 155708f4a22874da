package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// refresh works out again the rows within reach of a partition's changes, from first to last.
func (w *windower) refresh(p *partition, out *output) {
	if p.items.Len() == 0 {
		delete(w.partitions, p.name)
		return
	}
	stretches := make([]stretch, len(p.changed))
	for i, ends := range p.changed {
		stretches[i] = w.reach.affected(p, stretch{p.place(ends[0]), p.place(ends[1])})
	}
	p.changed = nil
	slices.SortFunc(stretches, func(a, b stretch) int { return a.from - b.from })
	for done := 0; len(stretches) > 0; {
		s := stretch{max(done, stretches[0].from), stretches[0].to}
		for ; len(stretches) > 0 && stretches[0].from <= s.to; stretches = stretches[1:] {
			s.to = max(s.to, stretches[0].to)
		}
		if s.from >= s.to {
			continue
		}
		// What is carried from row to row, and has changed at the end of a stretch, has changed beyond it too.
		if moved := w.evaluate(p, s, out); moved && s.to < p.items.Len() {
			next := w.reach.affected(p, stretch{s.to, min(s.to+2*(s.to-s.from), p.items.Len())})
			stretches = slices.Insert(stretches, 0, stretch{s.to, next.to})
		}
		done = s.to
	}
}

// evaluate brings a stretch up to date, given that the rows before it are. It reports whether its last row
// carries on anything new.
func (w *windower) evaluate(p *partition, s stretch, out *output) (moved bool) {
	context := w.reach.needed(p, s)
	items, operands := p.slice(context), make([]value.Row, context.to-context.from)
	for i, it := range items {
		operands[i] = it.operands
		p.tally(w, it.operands, -1) // the evaluator adds them back
	}
	from, to := s.from-context.from, s.to-context.from
	var stored, fresh []value.Value // the results of the row before the stretch: the true ones, and the evaluator's
	var values []value.Value
	w.current = p
	setRow(w.env, 0, items[0].row) // for the offsets of frames
	err := w.evaluator.Run(w.env, operands, func(i int, results []value.Value) error {
		if i == from-1 {
			stored, fresh = items[i].results.AppendValues(nil), slices.Clone(results)
		} else if i >= from && i < to {
			values = append(append(values[:0], results...), expr.FaultValue(w.failure()))
			w.reach.carry(values, stored, fresh)
			moved = w.update(items[i], value.Pack(values...), out)
		}
		return nil
	})
	if err != nil {
		spoilt := value.Pack(append(make([]value.Value, len(w.failures)), expr.FaultValue(err))...)
		for _, it := range items[from:to] {
			w.update(it, spoilt, out)
		}
		p.retally(w)
	}
	return moved
}

// carry corrects results that were worked out without the rows far behind, by what an earlier row's were off.
func (r *reach) carry(results, stored, fresh []value.Value) {
	if stored == nil {
		return
	}
	for _, call := range r.ranks {
		results[call] = value.Int(results[call].Int() + stored[call].Int() - fresh[call].Int())
	}
	for _, call := range r.firsts {
		results[call] = stored[call]
	}
}

// update gives an item its results, and reports whether any that is carried on is new.
func (w *windower) update(it *item, results value.Row, out *output) bool {
	old := it.results
	if old == results {
		return false
	}
	if old != "" {
		w.emit(it, -1, out)
	}
	it.results = results
	w.emit(it, 1, out)
	differs := func(call int) bool { return old == "" || old.Get(call) != results.Get(call) }
	return slices.ContainsFunc(w.reach.ranks, differs) || slices.ContainsFunc(w.reach.firsts, differs)
}
