package function

import (
	"math/big"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// The state of a running aggregate is stored in checkpoints, so the order of the fields below never changes.

// bounded is an accumulator whose state does not grow with the number of its rows.
type bounded interface {
	// transfer passes each field of the state to s, which either saves it or sets it.
	transfer(s *stateRow)
}

// runningForm returns the form of an aggregate for events, or nil unless start makes bounded accumulators.
func runningForm(start newAccumulator) *expr.Running {
	if start == nil {
		return nil
	}
	if _, ok := start().(bounded); !ok {
		return nil
	}
	return &expr.Running{
		New: start,
		Save: func(a expr.Accumulator) value.Row {
			var s stateRow
			a.(bounded).transfer(&s)
			return value.Pack(s.saved...)
		},
		Load: func(row value.Row) expr.Accumulator {
			a := start()
			a.(bounded).transfer(&stateRow{loading: row})
			return a
		},
	}
}

// stateRow saves fields as the slots of a row, or loads them from those, so that one list of them serves for both.
type stateRow struct {
	saved   []value.Value
	loading value.Row // empty while saving
	slot    int
	copies  int // if it is not 0, so many of what is loading are added to the fields
}

// pass saves a value and returns it, or returns the one that was saved in its place.
func (s *stateRow) pass(v value.Value) value.Value {
	if s.loading == "" {
		s.saved = append(s.saved, v)
		return v
	}
	s.slot++
	return s.loading.Get(s.slot - 1)
}

func (s *stateRow) counts(counts ...*int) {
	for _, n := range counts {
		if passed := int(s.pass(value.Int(int64(*n))).Int()); s.copies != 0 {
			*n += passed * s.copies
		} else {
			*n = passed
		}
	}
}

func (s *stateRow) parts(parts ...bounded) {
	for _, part := range parts {
		part.transfer(s)
	}
}

func transferList[T any](s *stateRow, list *[]T, item func(*T)) {
	length := len(*list)
	s.counts(&length)
	*list = append(*list, make([]T, length-len(*list))...)
	for i := range *list {
		item(&(*list)[i])
	}
}

func (w *wideSum) transfer(s *stateRow) {
	if s.copies != 0 {
		w.absorb(s)
		return
	}
	w.word = s.pass(value.Int(w.word)).Int()
	var digits value.Value
	if w.spill != nil {
		digits = value.String(w.spill.Text(16))
	}
	if digits = s.pass(digits); !digits.IsNull() {
		w.spill, _ = new(big.Int).SetString(digits.Str(), 16)
	}
}

func (n *numericSum) transfer(s *stateRow) {
	if s.copies != 0 {
		n.absorb(s)
		return
	}
	s.counts(&n.nonFinite[0], &n.nonFinite[1], &n.nonFinite[2])
	transferList(s, &n.parts, func(part *scalePart) {
		s.counts(&part.scale, &part.terms)
		s.parts(&part.sum)
	})
}

func (f *floatSum) transfer(s *stateRow) {
	if s.copies != 0 {
		f.absorb(s)
		return
	}
	s.counts(&f.nans, &f.above, &f.beneath)
	transferList(s, &f.parts, func(part *float64) { *part = s.pass(value.Float(*part)).Float() })
	var digits value.Value
	if f.spill != nil {
		digits = value.String(f.spill.Text('p', 0))
	}
	if digits = s.pass(digits); !digits.IsNull() {
		const bitsPerDigit = 4
		f.spill, _ = new(big.Float).SetPrec(uint(bitsPerDigit * len(digits.Str()))).SetString(digits.Str())
		f.spill.SetPrec(big.MaxPrec)
	}
}

func (c *rowCount) transfer(s *stateRow) { s.counts(&c.rows) }

func (e *runningExtreme) transfer(s *stateRow) { e.best = s.pass(e.best) }

func (c *bitCounts) transfer(s *stateRow) {
	if s.copies != 0 {
		c.absorb(s)
		return
	}
	s.counts(&c.rows)
	transferList(s, &c.set, func(n *int) { s.counts(n) })
}

func (t *integerTotal) transfer(s *stateRow) {
	s.counts(&t.rows)
	s.parts(&t.sum)
}

func (t *numericTotal) transfer(s *stateRow) {
	s.counts(&t.rows)
	s.parts(&t.sum)
}

func (t *intervalTotal) transfer(s *stateRow) {
	s.counts(&t.rows)
	s.parts(&t.months, &t.days, &t.micros)
}

func (n *numericSpread) transfer(s *stateRow) {
	s.counts(&n.rows, &n.overflows)
	s.parts(&n.sum, &n.squares)
}

func (k *keptSum) transfer(s *stateRow) {
	s.counts(&k.rows, &k.negativeZeros)
	s.parts(&k.sum)
}

func (k *keptMoments) transfer(s *stateRow) {
	s.counts(&k.rows)
	s.parts(&k.sums[ofY], &k.sums[ofX], &k.squares[ofY], &k.squares[ofX], &k.products)
}

func (m *floatWeightedMean) transfer(s *stateRow) { s.parts(&m.products, &m.weights) }

func (m *numericWeightedMean) transfer(s *stateRow) {
	s.counts(&m.overflows)
	s.parts(&m.products, &m.weights)
}
