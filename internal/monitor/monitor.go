// Package monitor owns a node's statistics: their names, how they follow from its meters, their form for Prometheus, and
// the file that keeps their past. It is told of the node, and touches none of it.
package monitor

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/meter"
)

// Levels is how a node stands at one moment.
type Levels struct {
	Clients, ActiveClients             int
	Subscriptions, MostSubscriptions   int
	QueueBytes, Rows, UnappliedEntries int64
	QueueLag, ReplicationLag           time.Duration
	NodesDown                          int
	MemoryLimitBytes                   int64
}

// Monitor makes statistics. It is safe for concurrent use.
type Monitor struct {
	meters  *meter.Set
	levels  func() Levels
	started time.Time

	counters []counter
	timings  []timing

	mu           sync.Mutex
	older, newer *moment // at the last two ticks
}

type counter struct {
	name, what string
	meter      interface{ Load() int64 }
}

type timing struct {
	name, what string
	meter      *meter.Histogram
}

// moment is the meters at one time, in the order of counters and timings.
type moment struct {
	at      time.Time
	counts  []int64
	spreads []*meter.Spread
}

// New returns the monitor of a node that has started now.
func New(meters *meter.Set, levels func() Levels, now time.Time) *Monitor {
	m := &Monitor{meters: meters, levels: levels, started: now}
	m.counters = []counter{
		{"statements", "Statements run", &meters.Statements},
		{"statement_errors", "Errors given to clients", &meters.Errors},
		{"commits", "Commits applied, in all partitions here", &meters.Commits},
		{"events", "Events sent to streams", &meters.Events},
		{"rows_written", "Rows inserted, updated or deleted", &meters.RowsWritten},
		{"rows_delivered", "Rows read from subscriptions", &meters.RowsDelivered},
		{"connections", "Clients let in", &meters.Connections},
	}
	m.timings = []timing{
		{"statement_seconds", "Time to run a statement", &meters.Statements.Histogram},
		{"commit_seconds", "Time to pass a commit through tables and queries", &meters.CommitTimes},
		{"event_seconds", "Time to pass an event through queries", &meters.EventTimes},
		{"delivery_seconds", "Time from a commit to its reading by a subscriber", &meters.Deliveries.Histogram},
	}
	m.Restart(now)
	return m
}

// Restart leaves all so far out of rates and times.
func (m *Monitor) Restart(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.newer = m.moment(now)
	m.older = m.newer
}

func (m *Monitor) moment(now time.Time) *moment {
	at := &moment{at: now}
	for _, c := range m.counters {
		at.counts = append(at.counts, c.meter.Load())
	}
	for _, t := range m.timings {
		at.spreads = append(at.spreads, t.meter.Spread())
	}
	return at
}

// Tick should be called once a second.
func (m *Monitor) Tick(now time.Time) {
	m.meters.Renew()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.older, m.newer = m.newer, m.moment(now)
}

// Statistics returns all, in order of name. Rates and times are those since the tick before last.
func (m *Monitor) Statistics(now time.Time) []meter.Statistic {
	m.mu.Lock()
	from := m.older
	m.mu.Unlock()
	return m.between(from, m.moment(now))
}

// between returns the statistics at one moment, with the rates and times since another.
func (m *Monitor) between(from, to *moment) []meter.Statistic {
	all, seconds := append(m.gauges(to.at), m.totals(to)...), max(to.at.Sub(from.at), time.Millisecond).Seconds()
	for i, c := range m.counters {
		all = append(all, gauge(c.name+"_per_second", float64(to.counts[i]-from.counts[i])/seconds, "per second", c.what))
	}
	for i, t := range m.timings {
		spread := to.spreads[i].Since(from.spreads[i])
		all = append(all,
			gauge(t.name+"_p50", spread.Quantile(0.5), "seconds", t.what+": the median"),
			gauge(t.name+"_p99", spread.Quantile(0.99), "seconds", t.what+": the 99th percentile"))
	}
	slices.SortFunc(all, func(a, b meter.Statistic) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (m *Monitor) totals(at *moment) (all []meter.Statistic) {
	for i, c := range m.counters {
		all = append(all, meter.Statistic{
			Name: c.name + "_total", Value: float64(at.counts[i]), Counter: true, Description: c.what + ", since the node started",
		})
	}
	return all
}

func (m *Monitor) gauges(now time.Time) []meter.Statistic {
	l := m.levels()
	heap := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(heap)
	return []meter.Statistic{
		gauge("clients", l.Clients, "", "Clients connected"),
		gauge("clients_active", l.ActiveClients, "", "Clients that are running a statement, and not waiting for a subscription"),
		gauge("subscriptions", l.Subscriptions, "", "Subscriptions, with a reader or without"),
		gauge("subscriptions_per_client_max", l.MostSubscriptions, "", "The most subscriptions that one client is reading"),
		gauge("queue_bytes", l.QueueBytes, "bytes", "Changes that wait for their readers"),
		gauge("queue_lag_seconds", l.QueueLag.Seconds(), "seconds", "Age of the oldest change that waits for its reader"),
		gauge("replication_lag_entries", l.UnappliedEntries, "", "Entries of logs that are known to be committed, and not yet applied here"),
		gauge("replication_lag_seconds", l.ReplicationLag.Seconds(), "seconds", "How long the oldest of those entries has been known"),
		gauge("nodes_down", l.NodesDown, "", "Members of the cluster that are down"),
		gauge("rows", l.Rows, "", "Rows of tables, in all partitions here"),
		gauge("memory_bytes", heap[0].Value.Uint64()-heap[1].Value.Uint64(), "bytes", "Memory that Go holds from the system"),
		gauge("memory_live_bytes", heap[2].Value.Uint64(), "bytes", "Memory in use at the last garbage collection"),
		gauge("memory_limit_bytes", l.MemoryLimitBytes, "bytes", "The limit on memory in use, or 0"),
		gauge("goroutines", runtime.NumGoroutine(), "", "Goroutines in the process"),
		gauge("uptime_seconds", now.Sub(m.started).Seconds(), "seconds", "Time since the node started"),
	}
}

func gauge[N int | int64 | uint64 | float64](name string, n N, unit, description string) meter.Statistic {
	return meter.Statistic{Name: name, Value: float64(n), Unit: unit, Description: description}
}

// Sampler returns a function that gives a Sample at each call, with the rates and times since the one before.
func (m *Monitor) Sampler(start time.Time) func(now time.Time) Sample {
	last := m.moment(start)
	return func(now time.Time) Sample {
		from, sample := last, Sample{Time: now}
		last = m.moment(now)
		for _, s := range m.between(from, last) {
			sample.Names, sample.Values = append(sample.Names, s.Name), append(sample.Values, s.Value)
		}
		return sample
	}
}
