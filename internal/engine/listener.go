package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// listenerColumns are those of heddle.listeners.
var listenerColumns = []catalog.Column{
	column("id", value.Int8), column("name", value.Text), column("relation", value.Text), column("function", value.Text),
	column("state", value.Text), column("code", value.Text), column("error", value.Text), column("lag", value.Interval),
	column("queue_bytes", value.Int8), audienceColumn,
}

func (e *Engine) listenerRows() (rows []value.Row) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	now := e.config.Now()
	if e.config.ManualClock {
		now = time.UnixMicro(e.clock)
	}
	for _, id := range slices.Sorted(maps.Keys(e.durables)) {
		if d := e.durables[id]; d.relation.Listener != nil {
			rows = append(rows, d.listenerRow(now))
		}
	}
	return rows
}

func (d *durable) listenerRow(now time.Time) value.Row {
	r, c, status := d.relation, d.engine.Catalog(), d.feed.Status()
	state, code, message, lag := "idle", value.Null, value.Null, time.Duration(0)
	if _, since := d.queue.Overrun(r.Queue.MaxBytes); d.behind() && !since.IsZero() {
		state, lag = "calling", now.Sub(since)
	}
	failure := d.refused
	if status.Err != nil {
		failure = sqlerr.From(status.Err)
	}
	if failure != nil {
		state, code, message = "failing", value.String(string(failure.Code)), value.String(failure.Message)
	}
	return value.Pack(value.Int(int64(r.ID)), value.String(r.Name), value.String(c.Relation(r.Query.Uses[0].ID).Name),
		value.String(c.Relation(r.Listener.Function).Name), value.String(state), code, message, span(lag),
		value.Int(int64(status.QueueBytes)), catalog.RoleList(r.Owner))
}

// mourn precedes the loss of a queue, and records that if it is a listener's and has anything in it.
func (d *durable) mourn() {
	if d.relation.Listener != nil && d.behind() {
		d.engine.noteError(nameOf(d.relation), errUnheard)
	}
}

// behind reports whether the queue has anything that is not acknowledged.
func (d *durable) behind() bool {
	acknowledged, last := d.queue.Progress()
	return acknowledged < last
}
