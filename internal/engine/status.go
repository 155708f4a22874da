package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// subscriptionColumns are those of heddle.subscriptions.
var subscriptionColumns = []catalog.Column{
	column("id", value.Int8), column("name", value.Text), column("query", value.Text),
	column("session", value.Int4), column("state", value.Text), column("error", value.Text),
	column("interval", value.Interval), column("commits", value.Int8), column("delivered", value.Int8),
	column("rows_per_second", value.Float8), column("interval_misses", value.Int8), column("lag", value.Interval),
	column("queue_bytes", value.Int8), column("memory_bytes", value.Int8), audienceColumn, column("role", value.Text),
}

func (e *Engine) subscriptionRows() []value.Row {
	e.mu.RLock()
	all := slices.AppendSeq(make([]*subscription, 0, len(e.subscriptions)), maps.Values(e.subscriptions))
	e.mu.RUnlock()
	slices.SortFunc(all, compareAges)
	rows := make([]value.Row, 0, len(all))
	inTurns(e, all, func(turn []*subscription) error {
		now := e.config.Now()
		for _, s := range turn {
			if e.subscriptions[s.feed.Name()] == s {
				rows = append(rows, s.statusRow(now))
			}
		}
		return nil
	})
	return rows
}

func (s *subscription) statusRow(now time.Time) value.Row {
	status := s.feed.Status()
	state, session, failure, lag := "waiting", value.Null, value.Null, time.Duration(0)
	if status.Reading {
		state, session = "reading", value.Int(int64(s.session))
	}
	if status.Err != nil {
		state, failure = "failing", value.String(sqlerr.From(status.Err).Message)
	}
	title := value.Null
	if d := s.durable(); d != nil {
		title = value.String(d.relation.Name)
	}
	if !status.Since.IsZero() {
		lag = s.queueTime(now).Sub(status.Since)
	}
	memoryBytes, role := 0, s.engine.Catalog().Rights(s.ruleName().role)
	if s.kept != nil {
		memoryBytes = s.kept.MemoryBytes()
	}
	return value.Pack(
		value.Int(int64(s.number)), title, value.String(s.Definition.SQL), session,
		value.String(state), failure, span(status.Interval),
		value.Int(status.Commits), value.Int(status.Delivered), value.Float(s.rate.update(now, status.Delivered)),
		value.Int(status.Misses), span(lag), value.Int(int64(status.QueueBytes)),
		value.Int(int64(memoryBytes)), catalog.RoleList(role.ID), value.String(role.Name),
	)
}

// queueTime returns the time on the clock that stamps the subscription's queue.
func (s *subscription) queueTime(now time.Time) time.Time {
	if s.engine.config.ManualClock && s.durable() != nil {
		return time.UnixMicro(s.engine.clock)
	}
	return now
}

func span(d time.Duration) value.Value { return value.Span{Micros: d.Microseconds()}.Value() }

// rate measures deliveries between two looks at a subscription.
type rate struct {
	at        time.Time
	delivered int64
	perSecond float64
}

func (r *rate) update(now time.Time, delivered int64) float64 {
	if elapsed := now.Sub(r.at); elapsed >= time.Second/2 {
		*r = rate{now, delivered, float64(delivered-r.delivered) / elapsed.Seconds()}
	}
	return r.perSecond
}
