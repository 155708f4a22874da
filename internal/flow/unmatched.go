package flow

import (
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
)

// Outer, semi and anti joins also give rows alone, according to whether they have a match. With m(a) for
// whether a row is given now, and m′(a) for whether it would have been before the other side's change:
//
//	Δalone(a) = ΔA(a)·m′(a) + A(a)·(m(a) − m′(a))
//
// State: none. Cost: a search as far as the first match, for each changed row and for each that a changed
// row matches. If the condition is only equalities, one search answers for all the rows of a key.

// keepsAlone reports whether rows of a side may be given alone.
func (j *joining) keepsAlone(side int) bool {
	return j.kind == plan.FullJoin || j.kind != plan.InnerJoin && side == 0
}

// shown is 1 if a row of a side is given alone, else 0.
func (j *joining) shown(side int, matched bool) int {
	if j.keepsAlone(side) && matched == (j.kind == plan.SemiJoin) {
		return 1
	}
	return 0
}

// stepAlone is given the other side's changes as an index, or nil if there are none.
func (j *joiner) stepAlone(side int, in inbox, now [2]ordered, changed ordered, out *output) {
	emit := func(c table.Change, times int) {
		if times != 0 {
			out.take(j.output(side, c.Row, "", c.Weight*times))
		}
	}
	for _, c := range in[side] {
		before, _ := j.shownAcross(side, c, now[1-side], changed)
		emit(c, before)
	}
	byKey, seen := j.band == nil && j.rest == nil, map[string]bool{}
	firstTime := func(name string) bool {
		first := !seen[name]
		seen[name] = true
		return first
	}
	j.eachSpan(1-side, in[1-side], func(cause table.Change, span table.Span) {
		if byKey && !firstTime(span.From) {
			return
		}
		turn := 0
		j.matchIn(span, search{side: 1 - side, row: cause, among: now[side]}, func(c table.Change) bool {
			if !byKey && !firstTime(string(c.Row)) {
				return true
			}
			if !byKey || turn == 0 {
				before, after := j.shownAcross(side, c, now[1-side], changed)
				turn = after - before
			}
			emit(c, turn)
			return !byKey || turn != 0
		})
	})
}

// shownAcross returns whether a row is given alone before the other side's change, and after it.
func (j *joiner) shownAcross(side int, c table.Change, now, changed ordered) (before, after int) {
	gained, matches := 0, 0
	if changed != nil {
		j.match(search{side: side, row: c, among: changed}, func(other table.Change) bool {
			gained += other.Weight
			return true
		})
	}
	j.match(search{side: side, row: c, among: now}, func(other table.Change) bool {
		matches += other.Weight
		return matches <= gained
	})
	return j.shown(side, matches > gained), j.shown(side, matches > 0)
}
