package chaos

import (
	"context"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

const journalSchema = "CREATE TABLE journal (place serial, n int8)"

// journal inserts 0, 1, 2 and so on in batches, and never sends a number again.
type journal struct {
	sent    int
	outcome map[int]bool // true if it is committed, false if it may be; the others are not
}

func (j *journal) use(ctx context.Context, c *client) {
	statements, _ := sql.Parse("INSERT INTO journal (n) VALUES ($1)")
	c.repeat(ctx, func() bool {
		if !c.run("DELETE FROM journal WHERE false").ok() { // which finds the owner, as a batch does not
			return false
		}
		p, err := c.session.Prepare(c.process.life, statements[0], nil)
		if c.session.Abort(); err != nil {
			return false
		}
		c.rest()
		calls := make([]session.Call, 2+c.random.IntN(8))
		for i := range calls {
			calls[i] = session.Call{Prepared: p, Args: []value.Value{value.Int(int64(j.sent + i))}}
		}
		answers := c.session.Batch(c.t.Context(), calls)
		for i := range calls {
			switch {
			case c.process.dead(), i < len(answers) && answers[i].Failure != nil && answers[i].Failure.Code == unknown:
				j.outcome[j.sent] = false
			case i < len(answers) && answers[i].Failure == nil:
				j.outcome[j.sent] = true
			}
			j.sent++
		}
		return len(answers) == len(calls)
	})
}

func (j *journal) check(c *client) {
	last := -1
	for _, row := range c.insist("SELECT n FROM journal ORDER BY place").rows {
		n := number(row[0])
		if _, possible := j.outcome[n]; !possible || n <= last {
			c.violate("the journal has %d after %d, though it was refused or is out of order", n, last)
		}
		delete(j.outcome, n)
		last = n
	}
	for n, committed := range j.outcome {
		if committed {
			c.violate("the journal lacks %d", n)
		}
	}
	if last < 0 {
		c.violate("no batch was committed")
	}
}
