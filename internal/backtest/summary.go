package backtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/terminal"
	"github.com/heddledb/heddle/internal/value"
)

// tally is a count, and the rules or streams that it is made of.
type tally struct {
	total int64
	parts []string
}

// These keep the summary of a thousand rules or columns to a few lines.
const (
	maxParts      = 10
	maxNamesCells = 200
)

func (t *tally) add(name string, n int64) {
	if t.total += n; len(t.parts) < maxParts {
		t.parts = append(t.parts, name+" "+humanize.Comma(n))
	} else if len(t.parts) == maxParts {
		t.parts = append(t.parts, "…")
	}
}

func (t tally) String() string {
	if len(t.parts) == 0 {
		return "0"
	}
	return humanize.Comma(t.total) + " (" + strings.Join(t.parts, ", ") + ")"
}

// summary is what is said at the end.
type summary struct {
	events, rows, reordered, late, matches, errors, pending tally

	causes  []string // of errors, one for each rule
	stopped error    // of a rule that is failing still
}

// sumUp prints the summary. It fails if a rule has, since its matches are then not all there.
func (r *replay) sumUp(ctx context.Context, out io.Writer, interrupted bool) error {
	r.db.session.Abort()
	s, err := r.gather(ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-13s%s\n", label, terminal.Escape(fmt.Sprintf(format, args...)))
	}
	zone, took := r.db.session.Zone(), time.Since(r.began)
	switch span := formatTime(r.first, zone) + " to " + formatTime(r.db.clock, zone); {
	case interrupted:
		line("interrupted", "%s", span)
	case r.cut:
		line("clock", "%s; --until left out the later events", span)
	default:
		line("clock", "%s", span)
	}
	if len(s.rows.parts) > 0 {
		line("table rows", "%s", s.rows)
	}
	if line("events", "%s", s.events); s.reordered.total > 0 {
		line("put in order", "%s", s.reordered)
	}
	for _, in := range r.inputs {
		if names := in.skipped.Load(); names != nil && len(*names) > 0 {
			line("not declared", "%s: %s", in.name(), terminal.Clip(strings.Join(*names, ", "), maxNamesCells))
		}
	}
	line("late", "%s", s.late)
	if line("matches", "%s", s.matches); len(s.matches.parts) == 0 {
		line("", "the script has no derived stream, query or SUBSCRIBE, so there is nothing to print")
	}
	line("rule errors", "%s", s.errors)
	for _, cause := range s.causes[:min(len(s.causes), maxParts)] {
		line("", "%s", cause)
	}
	line("pending", "%s", s.pending)
	if next := r.db.store.Deadline(); s.pending.total > 0 && next != temporal.Never && !interrupted {
		line("", "the next deadline is %s; --until runs the clock on", formatTime(next, zone))
	}
	line("took", "%v, %s events a second", took.Round(time.Millisecond), humanize.Comma(int64(float64(r.events)/took.Seconds())))
	_, err = io.WriteString(out, text.String())
	return cmp.Or(s.stopped, err)
}

func (r *replay) gather(ctx context.Context) (*summary, error) {
	s := new(summary)
	for _, in := range r.inputs {
		if name := shownName(in.target); !in.isStream() {
			s.rows.add(name, in.rows)
		} else if s.events.add(name, in.rows); in.reordered.Load() > 0 {
			s.reordered.add(name, in.reordered.Load())
		}
	}
	names := map[int64]string{}
	for _, f := range r.rules.followed {
		s.matches.add(f.name, f.matches)
		if names[int64(f.live.Number())] = f.name; f.failures > 0 {
			s.fail(f.name, f.failures, sqlerr.From(f.failure).Message, f.failing)
		}
	}
	// The views give a rule's name, or else the number of its subscription.
	name := func(row []value.Value) string {
		if row[0].IsNull() {
			return names[row[1].Int()]
		}
		return row[0].Str()
	}
	var remembered, all int64
	err := cmp.Or(
		r.db.query(ctx, `SELECT name, late FROM heddle.streams WHERE late > 0 ORDER BY id`,
			func(row []value.Value) { s.late.add(row[0].Str(), row[1].Int()) }),
		r.db.query(ctx, `SELECT rule, subscription, count(*), min(message), max(id) FROM heddle.rule_errors
			GROUP BY 1, 2 ORDER BY min(id)`, func(row []value.Value) {
			s.fail(name(row), row[2].Int(), row[3].Str(), false)
			remembered, all = remembered+row[2].Int(), max(all, row[4].Int())
		}),
		r.db.query(ctx, `SELECT rule, subscription, pending + held_events, error, kind FROM heddle.rules ORDER BY id`,
			func(row []value.Value) {
				if row[2].Int() > 0 {
					s.pending.add(name(row), row[2].Int())
				}
				if !row[3].IsNull() && row[4].Str() != string(catalog.Subscription) {
					s.stop(name(row), row[3].Str())
				}
			}),
	)
	if all > remembered {
		s.errors.add("earlier ones", all-remembered)
	}
	return s, err
}

func (s *summary) fail(rule string, times int64, cause string, still bool) {
	s.errors.add(rule, times)
	if s.causes = append(s.causes, rule+": "+cause); still {
		s.stop(rule, cause)
	}
}

func (s *summary) stop(rule, cause string) {
	s.stopped = cmp.Or(s.stopped, fmt.Errorf("%s is failing, so matches may be missing: %s", rule, cause))
}
