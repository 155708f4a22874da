package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// The system views that say why a rule has or has not fired.
var (
	streamColumns = []catalog.Column{
		column("id", value.Int8), column("name", value.Text), column("events", value.Int8), column("late", value.Int8),
		column("retained", value.Int8), column("watermark", value.TimestampTZ), column("state", value.Text),
		audienceColumn,
	}
	ruleColumns = withRule(
		column("kind", value.Text), column("query", value.Text), column("state", value.Text), column("error", value.Text),
		column("time", value.TimestampTZ), column("waits_for", value.Text), column("held_events", value.Int8),
		column("pending", value.Int8), column("memory_bytes", value.Int8), audienceColumn,
	)
	errorColumns = withRule(
		column("time", value.TimestampTZ), column("code", value.Text), column("message", value.Text),
		column("stream", value.Text), column("event", value.JSONB), audienceColumn,
	)
	windowColumns = withRule(
		column("place", value.Int4), column("operator", value.Text), column("event", value.JSONB),
		column("since", value.TimestampTZ), column("deadline", value.TimestampTZ), audienceColumn,
	)
	matchColumns = append(slices.Clone(windowColumns), column("awaits", value.Text))
)

func withRule(columns ...catalog.Column) []catalog.Column {
	return append([]catalog.Column{column("id", value.Int8), column("rule", value.Text), column("subscription", value.Int8)},
		columns...)
}

// ruleName is a named query, or the number of a plain subscription in heddle.subscriptions.
type ruleName struct {
	name         string
	subscription uint64
	role         catalog.RoleID // that it runs as
	query        *catalog.Definition
}

func nameOf(r *catalog.Relation) ruleName {
	return ruleName{name: r.Name, role: r.Owner, query: r.Query}
}

func (s *subscription) ruleName() ruleName {
	if d := s.durable(); d != nil {
		return nameOf(d.relation)
	}
	return ruleName{subscription: s.number, role: s.Actor.Role, query: s.Definition}
}

func (n ruleName) row(id int, rest ...value.Value) value.Row {
	row := []value.Value{value.Int(int64(id)), value.String(n.name), value.Null}
	if n.name == "" {
		row[1], row[2] = value.Null, value.Int(int64(n.subscription))
	}
	return value.Pack(append(row, rest...)...)
}

func timestamp(at int64) value.Value {
	if at == flow.Dawn {
		return value.Null
	}
	return temporal.Timestamp(at)
}

// streamStatus is a stream in one partition, or in several.
type streamStatus struct {
	*catalog.Relation
	events, late, retained, watermark int64
	stopped, quiet, cutOff            bool
}

// streamStatuses returns them in order of ID.
func (e *Engine) streamStatuses() (all []streamStatus) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, id := range slices.Sorted(maps.Keys(e.streams)) {
		if id >= firstIntakeID {
			break
		}
		s, u := e.streams[id], e.rules[id]
		watermark, quiet := s.progress(e.clock)
		all = append(all, streamStatus{
			s.relation, s.events, s.late, int64(s.rows.Len()), watermark, u != nil && u.failure != nil, quiet, s.cutOff,
		})
	}
	return all
}

// addPartitions counts in the events of partitioned streams. It reports whether the node has all the partitions.
func (e *Engine) addPartitions(all []streamStatus) (whole bool) {
	for partition := 1; partition <= e.Catalog().Partitions(); partition++ {
		if e.config.Copy == nil {
			return false
		}
		own := e.config.Copy(partition)
		if own == nil {
			return false
		}
		for _, part := range own.streamStatuses() {
			i, found := slices.BinarySearchFunc(all, part.ID, func(s streamStatus, id catalog.ID) int { return cmp.Compare(s.ID, id) })
			if found && part.Partitioned() {
				s := &all[i]
				s.events, s.late, s.retained = s.events+part.events, s.late+part.late, s.retained+part.retained
				s.watermark, s.quiet = max(s.watermark, part.watermark), s.quiet && part.quiet
			}
		}
	}
	return true
}

func (e *Engine) streamRows() (rows []value.Row) {
	all := e.streamStatuses()
	whole := !slices.ContainsFunc(all, streamStatus.Partitioned) || e.addPartitions(all)
	for _, s := range all {
		state := "active"
		if s.stopped {
			state = "stopped"
		} else if s.quiet {
			state = "quiet"
		} else if s.cutOff {
			state = "disconnected"
		}
		counts := append(packInts(s.events, s.late, s.retained), timestamp(s.watermark))
		if !whole && s.Partitioned() {
			clear(counts)
		}
		name := []value.Value{value.Int(int64(s.ID)), value.String(s.Name)}
		rows = append(rows, value.Pack(slices.Concat(name, counts, []value.Value{value.String(state), readersOf(s.Relation)})...))
	}
	return rows
}

// keptQuery is a named query or a plain subscription.
type keptQuery struct {
	ruleName
	id   int // in heddle.rules
	kind catalog.Kind
	sql  string
	kept *flow.Kept
}

// firstPlainID is above that of any relation.
const firstPlainID = 10_000_000_000

// eachKept passes f the named ones that are wanted, oldest first, and then the plain subscriptions. It holds the lock for
// each. One that has been detached must not be wanted.
func (e *Engine) eachKept(wanted func(*flow.Kept) bool, f func(keptQuery)) {
	var all []keptQuery
	e.mu.RLock()
	for _, s := range e.subscriptions {
		if s.durable() == nil && s.kept != nil && wanted(s.kept) {
			all = append(all, keptQuery{
				s.ruleName(), firstPlainID + int(s.number), catalog.Subscription, s.Definition.SQL, s.kept,
			})
		}
	}
	for _, r := range e.Catalog().Relations() {
		if kept := e.keptOf(r.ID); kept != nil && wanted(kept) {
			all = append(all, keptQuery{nameOf(r), int(r.ID), r.Kind, r.Query.SQL, kept})
		}
	}
	e.mu.RUnlock()
	slices.SortFunc(all, func(a, b keptQuery) int { return cmp.Compare(a.id, b.id) })
	for _, q := range all {
		_ = e.locked(func() error { // Err reports it
			if wanted(q.kept) {
				f(q)
			}
			return nil
		})
	}
}

func (e *Engine) ruleRows() (rows []value.Row) {
	e.eachKept((*flow.Kept).Timed, func(q keptQuery) {
		state, failure, slowest, held, pending := "running", value.Null, value.Null, 0, 0
		if err := q.kept.Failure(); err != nil {
			state, failure = "failing", value.String(sqlerr.From(err).Message)
		}
		if i := slices.IndexFunc(e.timelines, func(t *timeline) bool { return t.Timeline == q.kept.Timeline() }); i >= 0 {
			slowest, held = e.timelines[i].slowest(e.clock), e.timelines[i].waiting.len()
		}
		for _, h := range q.kept.Inspect(nil) {
			pending += h.Pending
		}
		rows = append(rows, q.row(q.id, value.String(string(q.kind)), value.String(q.sql), value.String(state),
			failure, timestamp(q.kept.Timeline().Now()), slowest, value.Int(int64(held)), value.Int(int64(pending)),
			value.Int(int64(q.kept.MemoryBytes())), q.audience(e.Catalog())))
	})
	return rows
}

// slowest returns the name of the stream that holds t back, or NULL if they are all quiet.
func (t *timeline) slowest(clock int64) value.Value {
	for i, s := range t.streams {
		if watermark, quiet := s.progress(clock); !quiet && !t.sources[i].Late && watermark <= t.Now() {
			return value.String(s.relation.Name)
		}
	}
	return value.Null
}

func (e *Engine) windowRows() []value.Row { return e.identify(windowsID, e.allHeldRows(false)) }
func (e *Engine) matchRows() []value.Row  { return e.identify(matchesID, e.allHeldRows(true)) }

func (e *Engine) allHeldRows(matches bool) []value.Row {
	return withMerge(func(e *Engine) []value.Row { return e.heldRows(matches) })(e)
}

// heldRows returns the partial matches of all queries, or else the other things that their machines hold, with no ids.
func (e *Engine) heldRows(matches bool) (rows []value.Row) {
	var names []ruleName
	var holdings [][]flow.Holding
	e.eachKept((*flow.Kept).Timed, func(q keptQuery) {
		names, holdings = append(names, q.ruleName), append(holdings, q.kept.Inspect(temporal.Machine.Held))
	})
	for i, name := range names {
		audience := name.audience(e.Catalog())
		for _, h := range holdings[i] {
			toJSON := jsonOf(h.Fields)
			for _, item := range h.Items {
				if item.Awaits != "" == matches {
					slots := []value.Value{value.Int(int64(h.Place)), value.String(h.Machine), toJSON(item.Row),
						timestamp(item.Since), timestamp(item.Deadline), audience, value.String(item.Awaits)}
					rows = append(rows, name.row(0, slots...))
				}
			}
		}
	}
	return rows
}

// jsonOf returns what turns a row into an object of its named columns.
func jsonOf(fields []value.Field) func(value.Row) value.Value {
	var columns []*expr.Expr
	var names []string
	for slot, field := range fields {
		if field.Name != "" {
			columns, names = append(columns, expr.Column(expr.ColumnID(slot), field.Type)), append(names, field.Name)
		}
	}
	record, _ := function.Record(columns, names) // both take any types
	object, _ := function.Call("to_jsonb", []*expr.Expr{record})
	eval, env := expr.Compile(object, nil), &expr.Env{Columns: make([]value.Value, len(fields)), Zone: time.UTC}
	return func(row value.Row) value.Value {
		for slot := 0; slot < len(fields) && row != ""; slot++ {
			env.Columns[slot] = row.Get(slot)
		}
		v, _ := eval(env) // too large a one is NULL
		return v
	}
}
