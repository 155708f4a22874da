package backtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// event is a row of a file.
type event struct {
	time    int64 // in microseconds since 1970; 0 for a table's
	line    int
	values  value.Row // of the target's columns that are not omitted
	omitted string    // the columns that are to take their defaults, each as a rune
}

// eventBytes is the size of an event without its values.
const eventBytes = 48

func (e *event) size() int { return eventBytes + len(e.values) }

// batchBytes makes the cost of passing events to the replay vanish.
const batchBytes = 64 << 10

// read sends the file's rows in batches, in the order in which they are to be replayed.
func (in *input) read(ctx context.Context, stdin io.Reader) {
	defer close(in.batches)
	file := stdin
	if !in.isStandard() {
		opened, err := os.Open(in.path)
		if in.err = err; err != nil {
			return
		}
		defer opened.Close()
		file = opened
	}
	reader := ingest.NewReader(countingReader{file, in}, in.columns, in.options)
	row := make([]value.Value, len(in.columns))
	next := func() (event, error) { return in.readEvent(reader, row) }
	if in.isStream() && !in.keepsOwnTime() {
		next = (&sorter{input: in, source: next}).next
	}
	for in.err == nil {
		var batch []event
		for size := 0; size < batchBytes && in.err == nil; {
			var e event
			if e, in.err = next(); in.err == nil {
				batch, size = append(batch, e), size+e.size()
			}
		}
		in.skipped.Store(new(reader.Skipped()))
		select {
		case in.batches <- batch:
		case <-ctx.Done():
			in.err = ctx.Err()
		}
	}
}

type countingReader struct {
	file io.Reader
	in   *input
}

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.file.Read(p)
	c.in.bytesRead.Add(int64(n))
	return n, err
}

func (in *input) readEvent(reader *ingest.Reader, row []value.Value) (e event, err error) {
	if err := reader.Read(row); err != nil {
		if bad, ok := errors.AsType[*ingest.Error](err); ok {
			err = in.failure(bad.Line, bad.Column, bad)
		}
		return e, err
	}
	if e.line = reader.Line(); in.isStream() {
		if e.time, err = in.timeOf(row); err != nil {
			return e, in.failure(e.line, in.columns[in.time].Name, err)
		}
	}
	given := row[:0]
	for i, column := range in.columns[:in.stored] {
		if column.Optional && !reader.Given(i) {
			e.omitted += string(rune(i))
		} else {
			given = append(given, row[i])
		}
	}
	e.values = value.Pack(given...)
	in.rowsRead.Add(1)
	return e, nil
}

// failure says where in the file an error lies, and which flag would settle it.
func (in *input) failure(line int, column string, err error) error {
	cause := *sqlerr.From(err)
	if bad, ok := errors.AsType[*ingest.Error](err); ok && bad.Option != 0 {
		if cause.Hint != "" {
			cause.Hint += " "
		}
		cause.Hint += in.advice(bad.Option)
	}
	place := fmt.Sprintf("%s:%d", in.name(), line)
	if column != "" {
		place += fmt.Sprintf(": column %q", column)
	}
	return fmt.Errorf("%s: %w", place, &cause)
}

func (in *input) advice(option ingest.Option) string {
	return map[ingest.Option]string{
		ingest.OptionDates:        "Write dates as 2026-01-31, or pass --dates day-first or --dates month-first.",
		ingest.OptionDecimal:      "Keep to one decimal mark, and name it with --decimal point or --decimal comma.",
		ingest.OptionEpoch:        "Write the time as 2026-01-31 12:00, or pass its unit with --epoch s, ms, us or ns.",
		ingest.OptionElement:      "Name the element of the records with --element " + shownName(in.target) + "=NAME.",
		ingest.OptionAllowMissing: "To read what a file lacks as NULL, pass --allow-missing.",
	}[option]
}

func (in *input) name() string {
	if in.isStandard() {
		return "stdin"
	}
	return in.path
}
