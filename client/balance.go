package client

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// Balance is a way to choose among the members that are well. One that is slow to answer, or has just refused work, is
// passed over while there is another.
type Balance int

// The ways to balance.
const (
	Sticky     Balance = iota // the same as last time, and at first the earliest in the URL
	RoundRobin                // each in turn
	Random
)

const (
	// A member is slow if its probes take so many times as long as those of the quickest, and a margin for noise.
	slowFactor, slowMargin = 3, 50 * time.Millisecond
	// shunTime outlasts a probe, which then knows better.
	shunTime = 2 * probePeriod
)

// route is where a statement is best sent. A wrong guess costs only a hop.
type route struct {
	owner bool          // to that of a partition, and not by the Balance
	key   []value.Value // of the partition; none is partition 0
}

func (c *Client) choose(to route) *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	if to.owner && len(c.owners) > 0 {
		partition := 0
		if to.key != nil && len(c.owners) > 1 {
			partition = catalog.PartitionOf(len(c.owners)-1, to.key...)
		}
		if m := c.named(c.owners[partition]); m != nil && m.willing() {
			return m
		}
	}

	fit := c.fittest()
	switch {
	case c.config.Balance == Random:
		c.last = fit[rand.IntN(len(fit))]
	case c.config.Balance == RoundRobin || !slices.Contains(fit, c.last) || !c.last.willing():
		c.last = c.successor(fit)
	}
	return c.last
}

func (m *member) willing() bool { return m.up && time.Now().After(m.shunned) }

// fittest returns the members that are well, or else those that are least unwell.
func (c *Client) fittest() []*member {
	quickest := time.Duration(math.MaxInt64)
	for _, m := range c.members {
		if m.willing() {
			quickest = min(quickest, m.latency())
		}
	}
	for _, unfit := range []func(*member) bool{
		func(m *member) bool { return !m.willing() || m.latency() > slowFactor*quickest+slowMargin },
		func(m *member) bool { return !m.up },
	} {
		if fit := slices.DeleteFunc(slices.Clone(c.members), unfit); len(fit) > 0 {
			return fit
		}
	}
	return c.members
}

// successor returns the first of some members that comes after the last one chosen.
func (c *Client) successor(among []*member) *member {
	for _, m := range c.members[slices.Index(c.members, c.last)+1:] {
		if slices.Contains(among, m) {
			return m
		}
	}
	return among[0]
}

func (c *Client) shun(m *member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m.shunned = time.Now().Add(shunTime)
}
