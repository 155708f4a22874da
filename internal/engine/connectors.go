package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// connectorColumns are those of heddle.connectors. All come from logged state, so every node shows the same.
var connectorColumns = []catalog.Column{
	column("id", value.Int8), column("name", value.Text), column("type", value.Text), column("kind", value.Text),
	column("state", value.Text), column("error", value.Text), column("error_at", value.TimestampTZ),
	column("progress", value.Text), column("rows", value.Int8), column("dead_letters", value.Int8),
	column("lag", value.Interval), column("queue_bytes", value.Int8), column("options", value.JSONB), audienceColumn,
}

func (e *Engine) connectorRows() (rows []value.Row) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	now := e.config.Now()
	if e.config.ManualClock {
		now = time.UnixMicro(e.clock)
	}
	for _, r := range e.Catalog().OnDuty() {
		if r.Connector != nil {
			rows = append(rows, e.connectorRow(r, now))
		}
	}
	return rows
}

func (e *Engine) connectorRow(r *catalog.Relation, now time.Time) value.Row {
	notes := e.notes(r.ID)
	text := func(name string) value.Value {
		if notes[name] == "" {
			return value.Null
		}
		return value.String(notes[name])
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(notes[name], 10, 64) // 0 if there is no such note
		return n
	}
	errorAt, lag, queued := value.Null, value.Null, value.Null
	if notes[catalog.ErrorAtNote] != "" {
		errorAt = timestamp(number(catalog.ErrorAtNote))
	}
	if notes[catalog.LagNote] != "" {
		lag = span(time.Duration(number(catalog.LagNote)) * time.Microsecond)
	}
	if d := e.durables[r.ID]; d != nil {
		lag, queued = span(0), value.Int(int64(d.feed.Status().QueueBytes))
		if _, since := d.queue.Overrun(r.Queue.MaxBytes); d.behind() && !since.IsZero() {
			lag = span(max(now.Sub(since), 0))
		}
	}
	rows, progress := number(catalog.RowsNote), text(catalog.ProgressNote)
	if r.Foreign() && e.tables[r.ID] != nil {
		rows = int64(e.tables[r.ID].rows.Len())
		progress = value.String(fmt.Sprintf("%d of %d keys", e.tables[r.Cache.Roster].rows.Len(), r.Cache.MaxKeys))
	}
	encoded := []byte("{}")
	if len(r.Duty.Options) > 0 {
		encoded, _ = json.Marshal(r.Duty.Options) // texts always can be
	}
	options, _ := value.ParseText(string(encoded), value.JSONB.Type(), time.UTC)
	return value.Pack(value.Int(int64(r.ID)), value.String(r.Name), value.String(string(r.Noun())), value.String(r.Duty.Kind),
		value.String(cmp.Or(notes[catalog.StateNote], "starting")), text(catalog.ErrorNote), errorAt, progress,
		value.Int(rows), value.Int(number(catalog.DeadLettersNote)), lag, queued, options, catalog.RoleList(r.Owner))
}
