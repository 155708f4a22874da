// Package stats owns "heddle stats": a node's statistics as tables of text, from the node or from its archive's file.
package stats

import (
	"cmp"
	"context"
	"io"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/monitor"
	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/terminal"
)

// History passes on figures, oldest first. Those of one sample have the same time.
type History func(yield func(at time.Time, name string, figure float64)) error

// InFile is what an archive has from a time on.
func InFile(file string, since time.Time) History {
	return func(yield func(time.Time, string, float64)) error {
		return monitor.ReadArchive(file, func(s monitor.Sample) error {
			for i, figure := range s.Values {
				if !s.Time.Before(since) && !math.IsNaN(figure) {
					yield(s.Time, s.Names[i], figure)
				}
			}
			return nil
		})
	}
}

// OnServer is what a server's archive has from a time on.
func OnServer(ctx context.Context, conn *pgconn.PgConn, since time.Time) History {
	const question = `SELECT (extract(epoch FROM time) * 1000000)::int8, name, value FROM statistics_archive($1)`
	return func(yield func(time.Time, string, float64)) error {
		return ask(ctx, conn, question, func(row []string) {
			micros, _ := strconv.ParseInt(row[0], 10, 64) // it is an int8
			yield(time.UnixMicro(micros), row[1], parse(row[2]))
		}, []byte(since.UTC().Format(time.RFC3339Nano)))
	}
}

func ask(ctx context.Context, conn *pgconn.PgConn, question string, yield func(row []string), params ...[]byte) error {
	result := conn.ExecParams(ctx, question, params, nil, nil, nil)
	for result.NextRow() {
		yield(remote.Cells(result.Values()))
	}
	if _, err := result.Close(); err != nil {
		return remote.Failure(script.Statement{}, err)
	}
	return nil
}

// Present prints a server's statistics as they are now: all, or those that match some patterns.
func Present(ctx context.Context, conn *pgconn.PgConn, patterns []string, out io.Writer) error {
	byName := map[string][]string{}
	err := ask(ctx, conn, `SELECT name, value, description FROM heddle.statistics`, func(row []string) {
		byName[row[0]] = []string{row[0], format(parse(row[1])), row[2]}
	})
	names, unknown := choose(slices.Sorted(maps.Keys(byName)), patterns)
	if err = cmp.Or(err, unknown); err != nil {
		return err
	}
	var rows [][]string
	for _, name := range names {
		rows = append(rows, byName[name])
	}
	return write(out, []terminal.Column{{Name: "name"}, {Name: "value", Numeric: true}, {Name: "description"}}, rows)
}

// Past prints a history: a line that sums up each statistic or, given patterns, a line for each sample of those that match.
func Past(history History, patterns []string, out io.Writer) error {
	var times []time.Time
	series := map[string][]float64{} // by sample; NaN where it has none, and short of any at its end
	err := history(func(at time.Time, name string, figure float64) {
		if len(times) == 0 || !at.Equal(times[len(times)-1]) {
			times = append(times, at)
		}
		series[name] = append(padded(series[name], len(times)-1), figure)
	})
	if err != nil {
		return err
	} else if len(times) == 0 {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the archive has no sample from that time")
	}
	names, err := choose(slices.Sorted(maps.Keys(series)), patterns)
	if err != nil {
		return err
	} else if len(patterns) == 0 {
		return write(out, numbered("name", "samples", "least", "mean", "most", "last"), summaries(names, series))
	}
	rows := make([][]string, len(times))
	for i, at := range times {
		rows[i] = []string{at.UTC().Format("2006-01-02 15:04:05.000Z")}
	}
	for _, name := range names {
		for i, figure := range padded(series[name], len(times))[:len(times)] {
			rows[i] = append(rows[i], format(figure))
		}
	}
	return write(out, numbered("time", names...), rows)
}

func padded(figures []float64, length int) []float64 {
	for len(figures) < length {
		figures = append(figures, math.NaN())
	}
	return figures
}

func summaries(names []string, series map[string][]float64) (rows [][]string) {
	for _, name := range names {
		figures, sum := slices.DeleteFunc(series[name], math.IsNaN), 0.0
		for _, figure := range figures {
			sum += figure
		}
		n := len(figures)
		rows = append(rows, []string{
			name, strconv.Itoa(n), format(slices.Min(figures)), format(sum / float64(n)), format(slices.Max(figures)), format(figures[n-1]),
		})
	}
	return rows
}

// choose returns the names that match, in the order of the patterns. With no pattern that is all.
func choose(names, patterns []string) (chosen []string, err error) {
	if len(patterns) == 0 {
		return names, nil
	}
	for _, pattern := range patterns {
		matching := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			matches, _ := path.Match(pattern, name) // a bad pattern matches nothing
			return !matches
		})
		if len(matching) == 0 {
			return nil, sqlerr.New(sqlerr.UndefinedObject, "there is no figure for a statistic %q", pattern).Suggest(pattern, names)
		}
		chosen = append(chosen, matching...)
	}
	return chosen, nil
}

// parse returns NaN for a NULL.
func parse(text string) float64 {
	if figure, err := strconv.ParseFloat(text, 64); err == nil {
		return figure
	}
	return math.NaN()
}

// format gives three significant digits, or all that are before the point, and never an exponent.
func format(figure float64) string {
	switch {
	case math.IsNaN(figure):
		return ""
	case figure == math.Trunc(figure):
		return strconv.FormatFloat(figure, 'f', 0, 64)
	}
	return strconv.FormatFloat(figure, 'f', max(0, 2-int(math.Floor(math.Log10(math.Abs(figure))))), 64)
}

// numbered returns a column of text, and then some of numbers.
func numbered(first string, rest ...string) []terminal.Column {
	columns := []terminal.Column{{Name: first}}
	for _, name := range rest {
		columns = append(columns, terminal.Column{Name: name, Numeric: true})
	}
	return columns
}

func write(out io.Writer, columns []terminal.Column, rows [][]string) error {
	heading, lines := terminal.NewTable(columns).Format(rows)
	_, err := io.WriteString(out, strings.Join(append(heading, lines...), "\n")+"\n")
	return err
}
