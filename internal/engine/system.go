package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// systemView is a table that the engine fills from its own state: before a statement reads it, and on each
// Sweep while a query is kept over it. Its first column is its key.
type systemView struct {
	id      catalog.ID // stored in the definitions that use the view; the next one is its index's
	name    string
	columns []catalog.Column // only ever added to, at the end
	rows    func(e *Engine) []value.Row
}

var systemViews = []systemView{
	{100, "subscriptions", []catalog.Column{
		column("id", value.Int8), column("name", value.Text), column("query", value.Text), column("session", value.Int4),
		column("state", value.Text), column("error", value.Text), column("interval", value.Interval),
		column("commits", value.Int8), column("delivered", value.Int8), column("rows_per_second", value.Float8),
		column("interval_misses", value.Int8), column("lag", value.Interval), column("queue_bytes", value.Int8),
		column("memory_bytes", value.Int8),
	}, (*Engine).subscriptionRows},
}

func column(name string, base value.Base) catalog.Column {
	return catalog.Column{Name: name, Type: base.Type()}
}

func (e *Engine) createSystemViews() (relations []*catalog.Relation) {
	for _, v := range systemViews {
		key := catalog.Index{ID: v.id + 1, Unique: true, Parts: []catalog.IndexPart{{Slot: 0}}}
		r := &catalog.Relation{
			ID: v.id, Schema: catalog.HeddleSchema, Name: v.name, Kind: catalog.SystemView,
			Columns: v.columns, Indexes: []catalog.Index{key},
		}
		layout := table.Layout{{ID: key.ID, Unique: true, Parts: columnParts(key.Parts)}}
		e.tables[r.ID] = &stored{relation: r, rows: table.New(layout)}
		relations = append(relations, r)
	}
	return relations
}

// Refresh brings a system view up to date.
func (e *Engine) Refresh(id catalog.ID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.refresh(func(v systemView) bool { return v.id == id })
}

func (e *Engine) refreshWatched() {
	e.refresh(func(v systemView) bool { return e.graph.Watches(v.id) })
}

func (e *Engine) refresh(wanted func(systemView) bool) {
	if e.broken != nil {
		return
	}
	var err error
	defer e.stopOnBug(&err)
	for _, v := range systemViews {
		if !wanted(v) {
			continue
		}
		var writes []table.Write
		for _, row := range v.rows(e) {
			writes = append(writes, table.Write{Row: row})
		}
		e.empty(e.tables[v.id])
		err = cmp.Or(err, e.write(e.tables[v.id], writes))
	}
	e.step()
}

func (e *Engine) subscriptionRows() (rows []value.Row) {
	now := e.config.Now()
	for _, name := range slices.Sorted(maps.Keys(e.subscriptions)) {
		s := e.subscriptions[name]
		status := s.feed.Status()
		state, session, failure, lag := "waiting", value.Null, value.Null, time.Duration(0)
		if status.Reading {
			state, session = "reading", value.Int(int64(s.session))
		}
		if status.Err != nil {
			state, failure = "failing", value.String(sqlerr.From(status.Err).Message)
		}
		title, clock := value.Null, now
		if d := s.durable(); d != nil {
			if title = value.String(d.relation.Name); e.config.ManualClock {
				clock = time.UnixMicro(e.clock)
			}
		}
		if !status.Since.IsZero() {
			lag = clock.Sub(status.Since)
		}
		rows = append(rows, value.Pack(
			value.Int(int64(s.number)), title, value.String(s.Definition.SQL), session,
			value.String(state), failure, span(status.Interval),
			value.Int(status.Commits), value.Int(status.Delivered), value.Float(s.rate.update(now, status.Delivered)),
			value.Int(status.Misses), span(lag), value.Int(int64(status.QueueBytes)),
			value.Int(int64(s.kept.MemoryBytes())),
		))
	}
	return rows
}

func span(d time.Duration) value.Value { return value.Span{Micros: d.Microseconds()}.Value() }
