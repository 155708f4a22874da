package engine

import (
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/value"
)

// Client is a connection to this node.
type Client struct {
	Session                              int32
	Login                                catalog.RoleID
	User, Application, Address, Protocol string
	State, Query                         string
	Connected, QueryStart                time.Time
	Statements, Errors                   int64
}

var clientColumns = []catalog.Column{
	column("pid", value.Int4), column("role", value.Text), column("application", value.Text), column("address", value.Text),
	column("protocol", value.Text), column("connected", value.TimestampTZ), column("state", value.Text),
	column("query", value.Text), column("query_start", value.TimestampTZ), column("statements", value.Int8),
	column("errors", value.Int8), column("subscriptions", value.Int8), column("delivered", value.Int8),
	column("queue_bytes", value.Int8), column("lag", value.Interval), audienceColumn,
}

func (e *Engine) clientRows() (rows []value.Row) {
	if e.config.Clients == nil {
		return nil
	}
	_, bySession := e.Queues()
	for _, c := range e.config.Clients() {
		q, started := bySession[c.Session], value.Null
		if c.Query != "" {
			started = value.Instant(c.QueryStart)
		}
		rows = append(rows, value.Pack(
			value.Int(int64(c.Session)), value.String(c.User), value.String(c.Application), textOrNull(c.Address),
			value.String(c.Protocol), value.Instant(c.Connected), value.String(c.State),
			textOrNull(c.Query), started, value.Int(c.Statements),
			value.Int(c.Errors), value.Int(int64(q.Subscriptions)), value.Int(q.Delivered),
			value.Int(q.Bytes), span(q.Lag), catalog.RoleList(c.Login)))
	}
	return rows
}

// Queues sums up those of some subscriptions.
type Queues struct {
	Subscriptions    int
	Delivered, Bytes int64
	Lag              time.Duration // the longest
}

func (q Queues) with(status feed.Status, now time.Time) Queues {
	q.Subscriptions, q.Delivered, q.Bytes = q.Subscriptions+1, q.Delivered+status.Delivered, q.Bytes+int64(status.QueueBytes)
	if !status.Since.IsZero() {
		q.Lag = max(q.Lag, now.Sub(status.Since))
	}
	return q
}

// Queues returns those of all subscriptions, and of the ones that each session is reading.
func (e *Engine) Queues() (all Queues, bySession map[int32]Queues) {
	type queue struct {
		feed    *feed.Feed
		session int32
		now     time.Time
	}
	var queues []queue
	for _, engine := range e.andMerge() {
		engine.mu.RLock()
		now := e.config.Now()
		for _, s := range engine.subscriptions {
			queues = append(queues, queue{s.feed, s.session, s.queueTime(now)})
		}
		engine.mu.RUnlock()
	}
	bySession = map[int32]Queues{}
	for _, q := range queues {
		status := q.feed.Status()
		if all = all.with(status, q.now); status.Reading {
			bySession[q.session] = bySession[q.session].with(status, q.now)
		}
	}
	return all, bySession
}

// andMerge returns e, and the merge if it has one.
func (e *Engine) andMerge() []*Engine {
	if m := e.merge.Load(); m != nil {
		return []*Engine{e, m}
	}
	return []*Engine{e}
}

// EndSubscription ends the one with a number, if allow passes the roles that it runs as and was started by. A durable one
// only loses its reader. It reports whether there was anything to end.
func (e *Engine) EndSubscription(number uint64, cause error, allow func(role, login catalog.RoleID) error) (ended bool, err error) {
	for _, engine := range e.andMerge() {
		if ended, err = engine.endSubscription(number, cause, allow); ended || err != nil {
			break
		}
	}
	return ended, err
}

func (e *Engine) endSubscription(number uint64, cause error, allow func(role, login catalog.RoleID) error) (bool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.subscriptions {
		if s.number != number {
			continue
		}
		if d := s.durable(); d != nil {
			err := allow(d.relation.Owner, d.relation.Owner)
			return err == nil && d.relation.Listener == nil && s.feed.Dismiss(cause), err
		}
		if err := allow(s.Actor.Role, s.Actor.Login); err != nil {
			return false, err
		}
		s.feed.Cut(cause)
		e.unsubscribe(s)
		return true, nil
	}
	return false, nil
}
