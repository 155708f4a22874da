package session

import (
	"slices"

	"github.com/heddledb/heddle/internal/engine"
)

// log is a Database as a txn.Log. In memory there is nothing to make durable, so a commit is applied at
// once, on its caller's goroutine.
type log Database

func (l *log) Append(c *engine.Commit, done func(error)) error {
	if l.life.Err() != nil {
		return errClosed
	}
	if !l.config.ManualClock {
		c.Clock = l.wall.now()
	}
	untold := l.untold.take()
	if untold != nil {
		c.Steps = slices.Concat(untold, c.Steps)
	}
	if l.replica == nil {
		done(l.engine.Apply(c))
		return nil
	}
	payload, err := c.Encode()
	if err == nil {
		err = l.replica.Admit(len(payload))
	}
	if err != nil {
		l.untold.add(append(untold, engine.Step{Outage: true})...) // it may be refusing events too
		return err
	}
	l.replica.Propose(payload, done)
	return nil
}

// machine is an Engine as a replica.Machine.
type machine struct {
	*engine.Engine
}

func (m machine) Apply(payload []byte) error {
	c, err := engine.Decode(payload)
	if err != nil {
		return err
	}
	return m.Engine.Apply(c)
}
