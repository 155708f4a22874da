package engine

import (
	"math"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/meter"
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

// tally is what has been applied since the meters were last told. They are shared, and so too dear to add to for each
// event of an embedding program.
type tally struct {
	commits, events, rowsWritten int64
	sinceSweep                   int64 // commits
}

// countCommit returns the meter.Weight of one that is about to be applied.
func (e *Engine) countCommit(steps []Step, events []Event) (weight int64) {
	if e.config.Meters == nil {
		return 0
	}
	t := &e.tally
	for i := range steps {
		t.rowsWritten += int64(len(steps[i].Writes))
	}
	t.commits, t.events, t.sinceSweep = t.commits+1, t.events+countEvents(events), t.sinceSweep+1
	return meter.Weight(t.sinceSweep)
}

// timeCommit gives each event of a commit an equal part of its time.
func (e *Engine) timeCommit(events []Event, start time.Time, weight int64) {
	m, took := e.config.Meters, e.config.Now().Sub(start)
	m.CommitTimes.Observe(took, weight)
	if n := countEvents(events); n > 0 {
		m.EventTimes.Observe(took/time.Duration(n), weight*n)
	}
	e.reportTally()
}

func (e *Engine) reportTally() {
	if m, t := e.config.Meters, &e.tally; t.commits > 0 {
		m.Commits.Add(t.commits)
		m.Events.Add(t.events)
		m.RowsWritten.Add(t.rowsWritten)
		*t = tally{sinceSweep: t.sinceSweep}
	}
}

// countEvents leaves out moves of the clock.
func countEvents(events []Event) (n int64) {
	for i := range events {
		if events[i].Stream != 0 {
			n++
		}
	}
	return n
}
