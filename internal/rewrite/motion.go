package rewrite

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
)

// motion is how an expression follows the clock, for one row, while some atoms stay the same.
type motion uint8

const (
	still    motion = iota // it does not read the clock
	held                   // it stays the same too
	stepping               // it moves one way in steps, so that it is held once it is an atom itself
	gliding                // it moves one way all the time
	erratic                // nothing is known of it
)

// course works out the motion of expressions, and gathers the atoms of a temporal.Sample that it depends on.
type course struct {
	clock expr.ColumnID
	zone  *time.Location
	atoms []*expr.Expr
	eager bool // whatever steps is an atom
}

// hold adds the atoms that keep e the same, and reports whether there are such.
func (c *course) hold(e *expr.Expr) bool { return c.settle(e, c.motionOf(e)) <= held }

func (c *course) settle(e *expr.Expr, m motion) motion {
	if m != stepping {
		return m
	}
	c.watch(e)
	return held
}

func (c *course) watch(atom *expr.Expr) {
	if atom != nil && !slices.ContainsFunc(c.atoms, func(other *expr.Expr) bool { return expr.Equal(other, atom) }) {
		c.atoms = append(c.atoms, atom)
	}
}

func (c *course) motionOf(e *expr.Expr) motion {
	if e.Op == expr.OpColumn && e.Column == c.clock {
		return gliding
	}
	if e.Op == expr.OpAnyElement && !c.eager {
		return c.ofElements(e)
	}
	most, leader := still, 0
	motions := make([]motion, len(e.Args))
	for i, arg := range e.Args {
		if motions[i] = c.motionOf(arg); motions[i] > most {
			most, leader = motions[i], i
		}
	}
	switch {
	case most == erratic:
		return erratic
	case e.Op == expr.OpCase || e.Op == expr.OpCoalesce:
		for i := 0; e.Op == expr.OpCase && i < len(e.Args)-1; i += 2 {
			c.settle(e.Args[i], motions[i])
		}
		return most // its branch stays the same, as moving never makes a value NULL
	}
	for i, arg := range e.Args {
		if i != leader && c.settle(arg, motions[i]) > held {
			return erratic
		}
	}
	if most > held {
		most = c.follow(e, leader, most)
	}
	if c.eager {
		return c.settle(e, most)
	}
	return most
}

// ofElements is for a test of each element of an array. No atom can read those.
func (c *course) ofElements(e *expr.Expr) motion {
	within := course{clock: c.clock, zone: c.zone, eager: true}
	m := within.motionOf(e)
	for _, atom := range within.atoms {
		if c.watch(atom); !atom.Columns().Within(e.Columns()) {
			return erratic
		}
	}
	return m
}

// follow returns the motion of e, of whose arguments just one moves. A rounded time that is compared is not an atom,
// and so a row is due only when the comparison changes, and not at every step.
func (c *course) follow(e *expr.Expr, moving int, m motion) motion {
	switch {
	case e.Op == expr.OpEqual || e.Op == expr.OpNotEqual || e.Op == expr.OpNotDistinct:
		c.watch(expr.Test(expr.OpLess, e.Args...))
		c.watch(expr.Test(expr.OpGreater, e.Args...))
		return held
	case e.Op.IsComparison() || e.Op == expr.OpIsNull:
		c.watch(e)
		return held
	case e.Op == expr.OpCall:
		if trend, ok := function.TrendOf(e, moving, c.zone); ok {
			if c.watch(trend.Stretch); trend.Steps {
				return stepping
			}
			return m
		}
	}
	if c.settle(e.Args[moving], m) == held {
		return held
	}
	return erratic
}
