package backtest

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/terminal"
	"github.com/heddledb/heddle/internal/value"
	"github.com/heddledb/heddle/internal/watch"
)

// display prints matches, and on a terminal keeps a line of progress below them.
type display struct {
	out    *bufio.Writer
	status *terminal.StatusLine
	format func(line []byte, m match) []byte
}

func newDisplay(matches, status io.Writer) *display {
	d := &display{status: terminal.NewStatusLine(status), format: appendJSON}
	if terminal.Is(matches) {
		d.format = new(lineFormat).append
	}
	d.out = bufio.NewWriterSize(d.status.Above(matches), 64<<10)
	return d
}

// print writes whole lines only, so that the line of progress never lands in the middle of one. The next flush
// reports a failure.
func (d *display) print(m match) {
	line := append(d.format(d.out.AvailableBuffer(), m), '\n')
	if len(line) > d.out.Available() {
		_ = d.out.Flush()
	}
	_, _ = d.out.Write(line)
}

// flush writes what is waiting, and takes the line of progress away.
func (d *display) flush() error {
	d.status.Clear()
	return d.out.Flush()
}

// progress is how far a replay has come.
type progress struct {
	bytes, bytesDone int64 // bytes is 0 if it is not known
	events, matches  int64
	clock            string
}

const barCells = 20

func (d *display) show(p progress) error {
	if err := d.out.Flush(); err != nil {
		return err
	}
	line := fmt.Sprintf("%s, %s, %s", count(p.events, "event", "events"), count(p.matches, "match", "matches"), p.clock)
	if p.bytes > 0 {
		percent := int(min(100*p.bytesDone/p.bytes, 100))
		line = fmt.Sprintf("[%-*s] %d%% %s", barCells, strings.Repeat("=", percent*barCells/100), percent, line)
	}
	d.status.Draw(line)
	return nil
}

func count(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}

func appendJSON(line []byte, m match) []byte {
	zone := m.time.Location()
	line = value.AppendISO8601(append(line, `{"time":"`...), value.Instant(m.time), zone)
	line = value.AppendJSONString(append(line, `","rule":`...), m.rule)
	line = value.AppendJSONString(append(line, `,"op":`...), string(m.op))
	if m.op == feed.Update {
		line = appendObject(append(line, `,"old":`...), m.fields, m.old, zone)
	}
	if m.op != feed.Reset {
		line = appendObject(append(line, `,"row":`...), m.fields, m.row, zone)
	}
	return append(line, '}')
}

func appendObject(line []byte, fields []value.Field, row value.Row, zone *time.Location) []byte {
	line = append(line, '{')
	for i, field := range fields {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(value.AppendJSONString(line, field.Name), ':')
		switch v := row.Get(i); {
		case v.IsNull():
			line = append(line, "null"...)
		case field.Type.Is(value.TimestampTZ) && !v.InfiniteTimestamp():
			line = append(value.AppendISO8601(append(line, '"'), v, zone), '"')
		default:
			line = watch.AppendJSON(line, string(value.AppendText(nil, v, field.Type, zone)), field.Type)
		}
	}
	return append(line, '}')
}

// lineFormat writes matches for a person. Its columns widen as needed and never narrow, so they seldom move.
type lineFormat struct{ timeCells, ruleCells int }

func (l *lineFormat) append(line []byte, m match) []byte {
	zone := m.time.Location()
	line = appendPadded(line, formatTime(m.time.UnixMicro(), zone), &l.timeCells)
	line = appendPadded(line, terminal.Escape(m.rule), &l.ruleCells)
	if m.op != feed.Insert {
		line = append(line, "  ("+m.op+")"...)
	}
	for i, field := range m.fields {
		text := "NULL"
		if v := m.row.Get(i); !v.IsNull() {
			text = string(value.AppendText(nil, v, field.Type, zone))
		}
		line = append(line, terminal.Escape("  "+field.Name+"="+text)...)
	}
	return line
}

func appendPadded(line []byte, text string, cells *int) []byte {
	if len(line) > 0 {
		line = append(line, "  "...)
	}
	width := terminal.Width(text)
	*cells = max(*cells, width)
	return append(append(line, text...), strings.Repeat(" ", *cells-width)...)
}
