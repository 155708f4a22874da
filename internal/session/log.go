package session

import (
	"slices"

	"github.com/heddledb/heddle/internal/engine"
)

// Append implements txn.Log. On a lone node in memory there is nothing to make durable, so a commit is applied at
// once, on its caller's goroutine.
func (t *tenure) Append(c *engine.Commit, done func(error)) error {
	if t.db.life.Err() != nil {
		return errClosed
	}
	if !t.db.config.ManualClock {
		c.Clock = t.wall.now()
	}
	untold := t.untold.take()
	if untold != nil {
		c.Steps = slices.Concat(untold, c.Steps)
	}
	if t.db.replica == nil {
		done(t.db.engine.Apply(c))
		return nil
	}
	payload, err := c.Encode()
	if err == nil {
		err = t.db.replica.Admit(len(payload))
	}
	if err != nil {
		t.untold.add(append(untold, engine.Step{Outage: true})...) // it may be refusing events too
		return err
	}
	t.db.replica.Propose(payload, func() error { return machine{t.db.engine, t.db.applied}.take(c) }, done)
	return nil
}

// machine is an Engine as a replica.Machine.
type machine struct {
	*engine.Engine
	applied func()
}

func (m machine) Apply(payload []byte) error {
	c, err := engine.Decode(payload)
	if err != nil {
		return err
	}
	return m.take(c)
}

func (m machine) take(c *engine.Commit) error {
	defer m.applied()
	return m.Engine.Apply(c)
}

// applied tells listeners of a commit that no session of this node has made.
func (db *Database) applied() {
	if t := db.tenure.Load(); t != nil && !t.owned {
		db.announce()
	}
}
