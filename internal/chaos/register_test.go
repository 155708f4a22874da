package chaos

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"
)

const (
	registerCount  = 4
	registerSchema = `CREATE TABLE registers (id int PRIMARY KEY, n int) %[1]s; INSERT INTO registers VALUES (0, 0), (1, 0), (2, 0), (3, 0)`
)

// registers are rows that are read, written, and compared and set. Their history must be linearizable.
type registers struct {
	ticks atomic.Int64 // orders calls and returns, of which many share an instant; also the values written

	mu      sync.Mutex
	history map[int][]porcupine.Operation
}

type verb int

const (
	read verb = iota
	write
	swap
)

// access is an operation, with its outcome.
type access struct {
	verb            verb
	old, new        int // old is what a read gave, or what a swap wants
	swapped, unsure bool
}

var registerModel = porcupine.Model{
	Init: func() any { return 0 },
	Step: func(state, input, _ any) (bool, any) {
		switch a := input.(access); {
		case a.verb == read:
			return state == a.old, state
		case a.verb == write:
			return true, a.new
		case state == a.old:
			return a.swapped || a.unsure, a.new
		default:
			return !a.swapped, state
		}
	},
}

func (r *registers) use(ctx context.Context, c *client) {
	var seen [registerCount]int
	c.repeat(ctx, func() bool {
		id := c.random.IntN(registerCount)
		return r.access(c, id, pick(c.random, []verb{read, read, write, swap}), &seen[id])
	})
}

func (r *registers) access(c *client, id int, v verb, seen *int) (ok bool) {
	call := r.ticks.Add(1)
	op := access{verb: v, old: *seen, new: int(call)}
	var a *answer
	switch v {
	case read:
		a = c.run("SELECT n FROM registers WHERE id = %d", id)
		op.old, op.new = number(a.value()), number(a.value())
	case write:
		a = c.run("UPDATE registers SET n = %d WHERE id = %d", op.new, id)
	case swap:
		a = c.run("UPDATE registers SET n = %d WHERE id = %d AND n = %d", op.new, id, op.old)
		op.swapped = a.ok() && a.count == 1
	}
	end := r.ticks.Add(1)
	if op.unsure = a.code == unknown && v != read; op.unsure {
		end = math.MaxInt64 // it may take effect at any later time, which includes never
	} else if !a.ok() {
		return false
	}
	*seen = op.new
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history[id] = append(r.history[id], porcupine.Operation{Input: op, Call: call, Return: end})
	return a.ok()
}

// check reads every register on every node, so that a lost write shows, and judges the history.
func (r *registers) check(c *client) {
	for _, n := range c.nodes {
		c.connect(n)
		for id := range registerCount {
			c.eventually("a last read", func() bool { return r.access(c, id, read, new(int)) })
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.history)) {
		if !porcupine.CheckOperations(registerModel, r.history[id]) {
			c.violate("the %d operations on register %d are not linearizable", len(r.history[id]), id)
		}
	}
}
