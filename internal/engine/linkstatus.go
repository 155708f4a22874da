package engine

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// linkColumns are those of heddle.links.
var linkColumns = []catalog.Column{
	column("id", value.Int8), column("name", value.Text), column("peer", value.Text), column("accepted", value.Bool),
	column("address", value.Text), column("direction", value.Text), {Name: "relations", Type: value.Text.Type().ArrayOf()},
	column("state", value.Text), column("current_at", value.TimestampTZ), column("staleness", value.Interval),
	column("unsent_bytes", value.Int8), column("bytes_sent", value.Int8), column("bytes_received", value.Int8),
	column("error", value.Text), column("error_at", value.TimestampTZ),
}

// LinkUp is the state of a link that is connected and has caught up.
const LinkUp = "up"

func (e *Engine) linkRows() (rows []value.Row) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	c := e.Catalog()
	for _, r := range c.OnDuty() {
		if r.Link != nil {
			rows = append(rows, e.linkRow(c, r))
		}
	}
	return rows
}

func (e *Engine) linkRow(c *catalog.Catalog, r *catalog.Relation) value.Row {
	l, notes := r.Link, e.notes(r.ID)
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(notes[name], 10, 64) // one that is missing is 0
		return n
	}
	text := func(s string) value.Value { return unless(s == "", value.String(s)) }
	instant := func(name string) value.Value {
		return unless(notes[name] == "", value.Instant(time.UnixMicro(number(name))))
	}
	var relations []value.Value
	for _, in := range l.Interests {
		if name := value.String(c.Relation(in.Relation).Name); !slices.Contains(relations, name) {
			relations = append(relations, name)
		}
	}
	direction, unsent, stale := "both", 0, time.Duration(0)
	if !l.Push {
		direction = "pull"
	} else if !l.Pull {
		direction = "push"
	}
	for _, outbox := range c.Outboxes(r.ID) {
		if d := e.durables[outbox.ID]; d != nil {
			unsent += d.queue.Unacknowledged()
		}
	}
	if notes[catalog.StateNote] != LinkUp {
		stale = e.config.Now().Sub(time.UnixMicro(number(catalog.CurrentNote))).Truncate(time.Millisecond)
	}
	return value.Pack(
		value.Int(int64(r.ID)), value.String(r.Name), text(cmp.Or(l.Peer, notes[catalog.PeerNote])), value.Boolean(l.Accepted()),
		text(l.Address), value.String(direction), value.List(value.Pack(relations...)),
		value.String(cmp.Or(notes[catalog.StateNote], "connecting")), instant(catalog.CurrentNote),
		unless(notes[catalog.CurrentNote] == "", value.Span{Micros: max(stale, 0).Microseconds()}.Value()),
		value.Int(int64(unsent)), value.Int(number(catalog.SentNote)), value.Int(number(catalog.ReceivedNote)),
		text(notes[catalog.ErrorNote]), instant(catalog.ErrorAtNote))
}

func unless(null bool, v value.Value) value.Value {
	if null {
		return value.Null
	}
	return v
}

// Unacknowledged reports whether a durable queue holds any change.
func (e *Engine) Unacknowledged(id catalog.ID) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	d := e.durables[id]
	return d != nil && d.queue.Unacknowledged() > 0
}
