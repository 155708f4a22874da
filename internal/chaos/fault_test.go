package chaos

import "time"

// A fault begins on a node, and is mended after the given time.
type fault struct {
	name  string
	harm  harm
	begin func(c *cluster, n *node, lasts time.Duration)
}

// harm is what a fault may destroy.
type harm int

const (
	nothing harm = iota
	oneMemory
	mostMemories
	oneDisk
)

var faults = []fault{
	{"kill", oneMemory, func(c *cluster, n *node, _ time.Duration) { c.kill(n) }},
	{"kill the two others", mostMemories, func(c *cluster, n *node, _ time.Duration) { c.kill(c.others(n)...) }},
	{"kill all", mostMemories, func(c *cluster, _ *node, _ time.Duration) { c.kill(c.nodes...) }},
	{"hand over and stop", oneMemory, func(c *cluster, n *node, _ time.Duration) {
		_ = n.process.Load().HandOver(c.t.Context()) // if it fails there is an election
		c.kill(n)
	}},
	{"wipe", oneDisk, func(c *cluster, n *node, _ time.Duration) { c.wipe(n) }},
	{"remove and replace", oneDisk, func(c *cluster, n *node, lasts time.Duration) {
		c.remove(n)
		time.Sleep(lasts)
		c.wipe(n)
	}},
	{"isolate", nothing, func(c *cluster, n *node, _ time.Duration) { c.isolate(n) }},
	{"deafen", nothing, func(c *cluster, n *node, _ time.Duration) {
		for _, other := range c.others(n) {
			c.fabric.Cut(other.name, n.name)
		}
	}},
	{"mute", nothing, func(c *cluster, n *node, _ time.Duration) {
		for _, other := range c.others(n) {
			c.fabric.Cut(n.name, other.name)
		}
	}},
	{"cut one way to one node", nothing, func(c *cluster, n *node, _ time.Duration) { c.fabric.Cut(n.name, pick(c.random, c.others(n)).name) }},
	{"break connections", nothing, func(c *cluster, n *node, _ time.Duration) { c.fabric.Reset(n.name) }},
	{"stall the disk", nothing, func(_ *cluster, n *node, lasts time.Duration) { n.stalled.Store(time.Now().Add(lasts).UnixNano()) }},
	// Goroutines cannot be frozen, so its timers still run. The tests of cmd/heddle stop a real process.
	{"pause", nothing, func(c *cluster, n *node, lasts time.Duration) {
		n.stalled.Store(time.Now().Add(lasts).UnixNano())
		c.isolate(n)
	}},
	{"step the clock", nothing, func(c *cluster, n *node, _ time.Duration) {
		n.skew.Add(int64(between(c.random, -time.Hour, time.Hour)))
	}},
	{"step the clock and kill", oneMemory, func(c *cluster, n *node, _ time.Duration) {
		n.skew.Add(int64(between(c.random, -time.Hour, time.Hour)))
		time.Sleep(100 * time.Millisecond)
		c.kill(n)
	}},
}

// torment makes each fault once, in any order. The next may come before the cluster has recovered from the last,
// unless it destroys a copy of the data: there must then be three.
func (c *cluster) torment() {
	for _, i := range c.random.Perm(len(faults)) {
		time.Sleep(between(c.random, 0, 2*time.Second))
		switch harm := faults[i].harm; {
		case c.inMemory && harm == mostMemories:
			continue
		case c.inMemory && harm == oneMemory, harm == oneDisk:
			c.awaitReady()
		}
		n, lasts := c.victim(), between(c.random, 100*time.Millisecond, 3*time.Second)
		c.t.Logf("%s %s: %s, for %v", time.Now().Format("04:05.000"), n.name, faults[i].name, lasts.Round(time.Millisecond))
		faults[i].begin(c, n, lasts)
		time.Sleep(lasts)
		c.mend()
	}
	c.awaitReady()
}
