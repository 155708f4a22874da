package function

import (
	"math/bits"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// rowCount counts the rows in which no argument is NULL.
type rowCount struct{ rows int }

func (c *rowCount) Add(_ *expr.Env, args []value.Value, copies int) error {
	if !slices.ContainsFunc(args, value.Value.IsNull) {
		c.rows += copies
	}
	return nil
}

func (c *rowCount) Result(*expr.Env) (value.Value, error) { return value.Int(int64(c.rows)), nil }

// bitRule decides one bit of a result from how many of the rows have it set.
type bitRule func(set, rows int) bool

func setInAll(set, rows int) bool { return set == rows }
func setInAny(set, _ int) bool    { return set > 0 }
func setInOdd(set, _ int) bool    { return set&1 == 1 }

// bitCounts combines integers bit by bit. A boolean is an integer of one bit.
type bitCounts struct {
	rule bitRule
	rows int
	set  []int // by bit, up to the highest that was ever set
}

func (c *bitCounts) Add(_ *expr.Env, args []value.Value, copies int) error {
	if args[0].IsNull() {
		return nil
	}
	c.rows += copies
	word := uint64(args[0].Int())
	c.set = append(c.set, make([]int, max(bits.Len64(word)-len(c.set), 0))...)
	for ; word != 0; word &= word - 1 {
		c.set[bits.TrailingZeros64(word)] += copies
	}
	return nil
}

func (c *bitCounts) Result(*expr.Env) (value.Value, error) {
	if c.rows == 0 {
		return value.Null, nil
	}
	var word int64
	for bit, set := range c.set {
		if c.rule(set, c.rows) {
			word |= 1 << bit
		}
	}
	return value.Int(word), nil
}
