package flow_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// watcher is a subscriber that adds up what it is told.
type watcher struct {
	*world
	text      string
	params    []value.Value
	statement *plan.Statement
	query     *flow.Query
	kept      *flow.Kept

	rows    map[value.Row]int // nil until it has started
	failure error
	calls   int
}

func unchecked() error { return nil }

// prepare returns a watcher that has yet to be attached.
func (w *world) prepare(text string, types []value.Type, params ...value.Value) *watcher {
	s := &watcher{world: w, text: text, params: params, statement: w.bind(text, types...)}
	var err error
	if s.query, err = flow.Prepare(s.statement, params, time.UTC); err != nil {
		s.fatalf("%v", err)
	}
	return s
}

func (w *world) watch(text string) *watcher {
	s := w.prepare(text, nil)
	s.kept = w.graph.Attach(s.query)
	s.start()
	return s
}

func (s *watcher) fatalf(format string, args ...any) {
	s.Helper()
	var plan []string
	if s.query != nil {
		plan = s.graph.Explain(s.query)
	}
	s.Fatalf("%s %v\n%s\n%s", s.text, s.params, fmt.Sprintf(format, args...), strings.Join(plan, "\n"))
}

func (s *watcher) start() {
	s.must(s.kept.Build(unchecked))
	first := s.kept.Start(s)
	s.rows, s.failure = tally(s.read(first)), first.Failure
}

func (s *watcher) read(result *flow.Result) (rows []value.Row) {
	for row, err := range result.Rows(unchecked) {
		s.must(err)
		rows = append(rows, row)
	}
	return rows
}

func tally(rows []value.Row) map[value.Row]int {
	counts := map[value.Row]int{}
	for _, row := range rows {
		counts[row]++
	}
	return counts
}

func (s *watcher) Receive(changes []table.Change, failure error) {
	if len(changes) == 0 && fmt.Sprint(failure) == fmt.Sprint(s.failure) {
		s.fatalf("was told of nothing")
	}
	s.failure = failure
	s.calls++
	seen := map[value.Row]bool{}
	for _, c := range changes {
		if s.rows[c.Row] += c.Weight; seen[c.Row] || c.Weight == 0 || s.rows[c.Row] < 0 {
			s.fatalf("was told of %d copies of %v", c.Weight, s.show([]value.Row{c.Row}))
		}
		if seen[c.Row] = true; s.rows[c.Row] == 0 {
			delete(s.rows, c.Row)
		}
	}
}

// show returns the visible columns of rows as text.
func (s *watcher) show(rows []value.Row) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		var line []byte
		for slot, field := range s.statement.Fields {
			if line = append(line, '|'); row.Get(slot).IsNull() {
				line = append(line, "NULL"...)
			} else {
				line = value.AppendText(line, row.Get(slot), field.Type, time.UTC)
			}
		}
		lines[i] = string(line[1:])
	}
	return lines
}

// current returns the result, having checked that it is the sum of the changes and that its key is one.
func (s *watcher) current() []value.Row {
	result := s.kept.Result()
	rows, keys := s.read(result), map[string]bool{}
	if !maps.Equal(tally(rows), s.rows) || fmt.Sprint(result.Failure) != fmt.Sprint(s.failure) {
		s.fatalf("its changes add up to %q, %v\nbut it has %q, %v",
			s.show(slices.Collect(maps.Keys(s.rows))), s.failure, s.show(rows), result.Failure)
	}
	for _, row := range rows {
		var key []byte
		for _, slot := range s.query.Key() {
			key = value.AppendKey(key, row.Get(slot))
		}
		if s.query.Key() != nil && keys[string(key)] {
			s.fatalf("slots %v are not a key of %q", s.query.Key(), s.show(rows))
		}
		keys[string(key)] = true
	}
	return rows
}

// rerun binds the query afresh, as the indexes may have changed, and runs it once.
func (s *watcher) rerun() ([]value.Row, error) {
	return s.once(s.bind(s.text, s.statement.Params...), s.params)
}

// compare checks rows and a failure against running the query once.
func (s *watcher) compare(way string, rows []value.Row, failure error, ordered bool) {
	s.Helper()
	once, err := s.rerun()
	got, want := s.show(rows), s.show(once)
	if !ordered {
		slices.Sort(got)
		slices.Sort(want)
	}
	if (failure == nil) != (err == nil) || err == nil && !slices.Equal(got, want) {
		s.fatalf("%s\ngot  %q, %v\nwant %q, %v", way, got, failure, want, err)
	}
}

func (s *watcher) check(ordered bool) {
	s.Helper()
	s.compare("as a subscription", s.current(), s.failure, ordered)
}

// expect checks the result's rows, in any order, or else its failure.
func (s *watcher) expect(want ...string) {
	s.Helper()
	got := slices.Sorted(slices.Values(s.show(s.current())))
	if s.failure != nil {
		got = []string{s.failure.Error()}
	}
	if !slices.Equal(got, want) {
		s.fatalf("got  %q\nwant %q", got, want)
	}
}
