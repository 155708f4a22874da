package flow

import (
	"encoding/binary"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// rounds decides which rows a recursion has. A row is offered for a round by the rows of the round before, so
// none can support itself, even through a cycle. UNION ALL wants every offer, and UNION the earliest of equal rows.
//
// Rows that are no longer wanted go first, and take their offers with them. Only then are rows let in, the
// earliest first, so all that are let in belong to the result. Past a limit the rest wait: that is the failure,
// and the work goes on from there once a change has made room.
//
// All rows here are as inRound makes them.
type rounds struct {
	distinct bool
	claims   map[string]*claim
	leaving  []table.Change
	waiting  *tree // what is wanted and not held
	bytes    int   // of what is wanted
	key      []byte
}

// claim is the offers of which only one can be held.
type claim struct {
	offers bag
	held   int // copies of the least
}

const (
	// maxRounds stops a recursion that goes round a cycle, within about a second. No hierarchy is as deep.
	maxRounds = 100_000
	// maxRecursionBytes stops one that also widens, or whose rows grow. It is about a million short rows.
	maxRecursionBytes = 256 << 20
	// claimBytes is about what a row takes here, besides itself.
	claimBytes = 200
	// rowsPerAdmission is how many rows are let in between checks of the size, as each may offer many more.
	rowsPerAdmission = 64

	roundBytes = 4
)

// inRound puts a round before a row, so that rows are ordered by round.
func inRound(round int, row value.Row) value.Row {
	var prefix [roundBytes]byte
	binary.BigEndian.PutUint32(prefix[:], uint32(round)) //nolint:gosec // it is at most maxRounds
	return value.Row(prefix[:]) + row
}

func splitRound(row value.Row) (int, value.Row) {
	return int(binary.BigEndian.Uint32([]byte(row[:roundBytes]))), row[roundBytes:]
}

func newRounds(distinct bool) *rounds {
	return &rounds{distinct: distinct, claims: map[string]*claim{}, waiting: newTree()}
}

// keyOf names a row's claim.
func (r *rounds) keyOf(offered value.Row) string {
	if !r.distinct {
		return string(offered)
	}
	_, row := splitRound(offered)
	r.key = r.key[:0]
	for slot := range row.Len() {
		r.key = value.AppendKey(r.key, row.Get(slot))
	}
	return string(r.key)
}

func (r *rounds) wanted(c *claim) table.Change {
	want := c.offers.least
	if r.distinct {
		want.Weight = min(want.Weight, 1)
	}
	return want
}

// offer adds copies of a row to those on offer, or takes some back.
func (r *rounds) offer(row value.Row, weight int) {
	key := r.keyOf(row)
	c := r.claims[key]
	if c == nil {
		c = &claim{}
		r.claims[key] = c
	}
	before := r.wanted(c)
	c.offers.add(row, weight)
	after := r.wanted(c)
	if after == before {
		return
	}
	r.account(before, c.held, -1)
	staying := 0
	if after.Row == before.Row {
		staying = min(c.held, after.Weight)
	}
	if staying < c.held {
		r.leaving, c.held = append(r.leaving, table.Change{Row: before.Row, Weight: staying - c.held}), staying
	}
	if r.account(after, c.held, 1); after.Row == "" {
		delete(r.claims, key)
	}
}

// account adds what a claim wants to the size and to the rows that wait, or with a sign of -1 takes it out.
func (r *rounds) account(want table.Change, held, sign int) {
	r.bytes += sign * min(want.Weight, maxRecursionBytes) * (claimBytes + len(want.Row))
	if want.Weight > held {
		r.waiting.add("", table.Change{Row: want.Row, Weight: sign * (want.Weight - held)})
	}
}

// next returns changes to the rows that are held, or none if there is no more to do. The offers that follow
// from them must be made before it is called again.
func (r *rounds) next() (changes []table.Change) {
	if len(r.leaving) > 0 || r.excess() != nil {
		changes, r.leaving = r.leaving, nil
		return changes
	}
	for len(changes) < rowsPerAdmission {
		first, ok := r.waiting.Min()
		if !ok || len(changes) > 0 && first.row()[:roundBytes] != changes[0].Row[:roundBytes] {
			break
		}
		r.waiting.PopMin()
		r.claims[r.keyOf(first.row())].held += first.Weight
		changes = append(changes, first.change())
	}
	return changes
}

// excess returns the error of the limit that keeps rows waiting, if any.
func (r *rounds) excess() error {
	const hint = "Look for a cycle in the data, or bound the recursion with a WHERE clause."
	if r.bytes > maxRecursionBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded,
			"a kept recursive query may hold at most %d MiB of rows", maxRecursionBytes>>20).WithHint(hint)
	}
	if first, ok := r.waiting.Min(); ok {
		if round, _ := splitRound(first.row()); round >= maxRounds {
			return sqlerr.New(sqlerr.ProgramLimitExceeded,
				"a kept recursive query may take at most %d rounds", maxRounds).WithHint(hint)
		}
	}
	return nil
}
