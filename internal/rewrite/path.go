package rewrite

import (
	"iter"
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// path is a way to read a table for a filter.
type path struct {
	plan.Access
	rows   float64 // that it reads, by estimate
	single bool    // it gives a whole key of a unique index
}

// bestPath returns the path that reads the fewest rows. Of equals it takes the first index.
func (r *rewriter) bestPath(n *plan.Scan, terms []*expr.Expr) path {
	best := path{rows: r.tableRows(n)}
	for p := range r.paths(n, terms) {
		if p.rows < best.rows {
			best = p
		}
		if p.single {
			return p
		}
	}
	return best
}

// paths yields the narrowest path through each index that has all the rows that pass some terms.
func (r *rewriter) paths(n *plan.Scan, terms []*expr.Expr) iter.Seq[path] {
	return func(yield func(path) bool) {
		found := restrictionsOf(n, terms)
		for i, index := range n.Indexes {
			if covers(index, terms) && !yield(newPath(n, i, found, r.tableRows(n))) {
				return
			}
		}
	}
}

func covers(index plan.Index, terms []*expr.Expr) bool {
	return index.Where == nil || index.Where.Volatility() == expr.Immutable &&
		all(expr.Conjuncts(asFolded(index.Where)), func(test *expr.Expr) bool { return implies(terms, test) })
}

// asFolded returns an expression of an index as it would appear in a rewritten query.
func asFolded(e *expr.Expr) *expr.Expr { return normalize(expr.Fold(e, nil)) }

// keyParts yields the leading parts of an index that mean the same in every session's time zone.
func keyParts(index plan.Index) iter.Seq[*expr.Expr] {
	return func(yield func(*expr.Expr) bool) {
		for _, part := range index.Parts {
			if part.Volatility() != expr.Immutable || !yield(asFolded(part)) {
				return
			}
		}
	}
}

func newPath(n *plan.Scan, index int, found restrictions, tableRows float64) path {
	p := path{Access: plan.Access{Index: index}}
	for part := range keyParts(n.Indexes[index]) {
		if key := found.find(part, expr.OpEqual); key != nil {
			p.Equal = append(p.Equal, key)
			continue
		}
		if p.In = found.find(part, expr.OpIn); p.In != nil {
			break
		}
		if p.Spans = found.find(part, inSpans); p.Spans == nil {
			p.Low, p.High = found.find(part, expr.OpGreaterOrEqual), found.find(part, expr.OpLessOrEqual)
		}
		break
	}
	missing := len(n.Indexes[index].Parts) - len(p.Equal)
	unique := n.Relation.Indexes[index].Unique && !slices.ContainsFunc(p.Equal, isNull)
	switch {
	case unique && missing == 0:
		p.rows, p.single = 1, true
	case unique && missing == 1 && p.In != nil:
		p.rows = listLength
	default:
		p.rows = p.estimate(tableRows, n.Indexes[index].Where != nil)
	}
	return p
}

func (p *path) estimate(rows float64, partial bool) float64 {
	if partial {
		rows *= testShare
	}
	for i, key := range p.Equal {
		if i == 0 && !isNull(key) {
			rows = math.Sqrt(rows)
		} else {
			rows *= testShare
		}
		if key.Op == expr.OpColumn { // a key to join on tells more rows apart than a status does
			rows *= testShare
		}
	}
	switch listed := p.In != nil || p.Spans != nil; {
	case listed && len(p.Equal) == 0:
		return math.Sqrt(rows) * listLength
	case listed:
		return rows * testShare
	case p.Low != nil && p.High != nil:
		return rows * boundShare * boundShare
	case p.Low != nil || p.High != nil:
		return rows * boundShare
	}
	return rows
}

func isNull(e *expr.Expr) bool { return e.Op == expr.OpConst && e.Value.IsNull() }

// through returns a scan that takes the path.
func (p *path) through(n *plan.Scan) *plan.Scan {
	scan := *n
	scan.Access = new(p.Access)
	return &scan
}
