package engine

import (
	"math"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

const statisticsID catalog.ID = 222

var statisticColumns = []catalog.Column{
	column("name", value.Text), column("value", value.Float8), column("kind", value.Text), column("unit", value.Text),
	column("description", value.Text),
}

func (e *Engine) statisticRows() (rows []value.Row) {
	if e.config.Statistics == nil {
		return nil
	}
	for _, s := range e.config.Statistics() {
		figure, kind := value.Float(s.Value), "gauge"
		if math.IsNaN(s.Value) {
			figure = value.Null
		}
		if s.Counter {
			kind = "counter"
		}
		rows = append(rows, value.Pack(value.String(s.Name), figure, value.String(kind), value.String(s.Unit), value.String(s.Description)))
	}
	return rows
}

// countCommit returns how many commits c stands for if it is to be timed, and else 0.
func (e *Engine) countCommit(c *Commit) (weight int64) {
	m := e.config.Meters
	if m == nil {
		return 0
	}
	written := 0
	for i := range c.Steps {
		written += len(c.Steps[i].Writes)
	}
	if written > 0 {
		m.RowsWritten.Add(int64(written))
	}
	if events := c.eventCount(); events > 0 {
		m.Events.Add(events)
	}
	return m.Commits.Count()
}

// timeCommit gives each event of a commit an equal part of its time.
func (e *Engine) timeCommit(c *Commit, start time.Time, weight int64) {
	m, took := e.config.Meters, e.config.Now().Sub(start)
	m.Commits.Observe(took, weight)
	if events := c.eventCount(); events > 0 {
		m.EventTimes.Observe(took/time.Duration(events), weight*events)
	}
}

func (c *Commit) eventCount() (n int64) {
	for i := range c.Events {
		if c.Events[i].Stream != 0 {
			n++
		}
	}
	return n
}
