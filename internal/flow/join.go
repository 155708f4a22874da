package flow

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
)

// joining pairs the rows of two indexes. See also unmatched.go.
//
//	Δ(A ⋈ B) = ΔA ⋈ B + A ⋈ ΔB − ΔA ⋈ ΔB
//
// State: none but the indexes, which others may share. Cost: a search for each change, and the rows that it
// finds there. Those are its matches, as far as the condition is equalities and a band.
type joining struct {
	kind       plan.JoinKind
	probes     [2]probe // by the side whose row they start from
	nullsMatch []bool   // for each equality
	band       *expr.Expr
	rest       *expr.Expr // with band, the condition besides the equalities; either may be nil
}

// probe is the span of one side's index in which a row of the other side has its matches.
type probe struct {
	equal     []*expr.Expr
	low, high *expr.Expr // inclusive bounds on the next part; either may be nil
	exact     bool       // the rows strictly between those satisfy all of the band
}

var joinNames = [...]string{
	plan.InnerJoin: "Join", plan.LeftJoin: "Left join", plan.FullJoin: "Full join",
	plan.SemiJoin: "Semi join", plan.AntiJoin: "Anti join",
}

func (j *joining) String() string {
	if slices.Contains(j.nullsMatch, true) {
		return fmt.Sprint(joinNames[j.kind], ", NULLs matching ", j.nullsMatch)
	}
	return joinNames[j.kind]
}

func (j *joining) visit(f func(**expr.Expr)) {
	for side := range j.probes {
		p := &j.probes[side]
		visitAll(p.equal, f)
		f(&p.low)
		f(&p.high)
	}
	f(&j.band)
	f(&j.rest)
}

// pairs reports whether the output has the pairs that match.
func (j *joining) pairs() bool { return j.kind != plan.SemiJoin && j.kind != plan.AntiJoin }

func (j *joining) start(_ *Graph, n *node, s *spec) operator {
	op := &joiner{matcher: newMatcher(j, s.outputs, s.setting), canFail: s.canFail}
	for side, input := range n.inputs {
		op.sides[side] = input.op.(*indexer)
		for _, e := range slices.Concat(s.outputs, j.probes[side].equal, []*expr.Expr{j.rest}) {
			op.steady[side] = appendSlots(op.steady[side], e, side)
		}
	}
	return op
}

func appendSlots(slots []int, e *expr.Expr, side int) []int {
	expr.Walk(e, func(node *expr.Expr) bool {
		if slot := slotOf(node, side); slot >= 0 && !slices.Contains(slots, slot) {
			slots = append(slots, slot)
		}
		return true
	})
	return slots
}

type joiner struct {
	*matcher
	sides   [2]*indexer
	canFail bool
	steady  [2][]int // the slots that matter other than to the band
}

func (j *joiner) step(in inbox, out *output) {
	now := [2]ordered{j.sides[0].rows(), j.sides[1].rows()}
	var changed [2]ordered
	for side, changes := range in {
		if len(changes) > 0 && (j.keepsAlone(1-side) || side == 1 && len(in[0]) > 0) {
			changed[side] = j.sides[side].storeOf(changes)
		}
	}
	if j.pairs() || j.canFail {
		j.pairAll(0, in[0], now[1], 1, out)
		j.pairAll(1, in[1], now[0], 1, out)
		if changed[1] != nil {
			j.pairAll(0, in[0], changed[1], -1, out)
		}
	}
	for side := range in {
		if j.keepsAlone(side) {
			j.stepAlone(side, in, now, changed[1-side], out)
		}
	}
}

func (j *joiner) pairAll(side int, changes []table.Change, among ordered, sign int, out *output) {
	j.eachSpan(side, changes, func(c table.Change, span table.Span) {
		c.Weight *= sign
		j.matchIn(span, search{side: side, row: c, among: among, fail: out.fail}, func(other table.Change) bool {
			return !j.pairs() || out.take(j.output(side, c.Row, other.Row, c.Weight*other.Weight))
		})
	})
}

// eachSpan passes f each change to a side, with each span of the other side that it can make a difference to.
func (j *joiner) eachSpan(side int, changes []table.Change, f func(table.Change, table.Span)) {
	for i := 0; i < len(changes); i++ {
		if spans, ok := j.fringe(side, changes[i:]); ok {
			for _, span := range spans {
				f(changes[i], span)
				f(changes[i+1], span)
			}
			i++
		} else if j.aim(side, changes[i].Row) {
			f(changes[i], table.Between(j.low, j.high))
		}
	}
}

// fringe recognizes an update, in the first two changes, that alters nothing but the bounds of the band.
// Its pairs cancel except between each old bound and the new, so it returns just those spans. This is what
// makes `x > (SELECT avg(x) ...)` cheap, and an update of a column that the join does not use free.
func (j *joiner) fringe(side int, changes []table.Change) ([]table.Span, bool) {
	if len(changes) < 2 || changes[0].Weight != -changes[1].Weight || j.band != nil && !j.probes[side].exact {
		return nil, false
	}
	a, b := changes[0].Row, changes[1].Row
	if slices.ContainsFunc(j.steady[side], func(slot int) bool { return a.Get(slot) != b.Get(slot) }) {
		return nil, false
	}
	if j.band == nil {
		return nil, true
	}
	if !j.aim(side, a) {
		return nil, false
	}
	low, high := string(j.low), string(j.high)
	if !j.aim(side, b) {
		return nil, false
	}
	var spans []table.Span
	for _, moved := range [...][2]string{{low, string(j.low)}, {high, string(j.high)}} {
		if moved[0] != moved[1] {
			spans = append(spans, table.Between([]byte(min(moved[0], moved[1])), []byte(max(moved[0], moved[1]))))
		}
	}
	return spans, len(spans) < 2 || spans[0].To <= spans[1].From
}

func (j *joiner) read(v *view, r *reading, yield func(table.Change) bool) bool {
	m, fail := newMatcher(j.joining, j.outputs, j.setting), r.reporter(v)
	readSide := func(side int, pairs, exhaustive bool) bool {
		return v.inputs[side].read(r, func(c table.Change) bool {
			s := search{side: side, row: c, among: v.inputs[1-side].rows, proceed: r.proceed}
			if exhaustive {
				s.fail = fail
			}
			matched, more := false, true
			m.match(s, func(other table.Change) bool {
				if matched = true; pairs {
					more = yield(m.output(side, c.Row, other.Row, c.Weight*other.Weight))
				}
				return more && exhaustive
			})
			return more && r.err == nil && (m.shown(side, matched) == 0 || yield(m.output(side, c.Row, "", c.Weight)))
		})
	}
	return readSide(v.from, j.pairs(), j.pairs() || v == r.audited) && (j.kind != plan.FullJoin || readSide(1, false, false))
}
