package backup

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heddledb/heddle/internal/terminal"
)

// How often progress is shown: in place on a terminal, and as a line of its own in a log.
const (
	terminalPeriod = 100 * time.Millisecond
	logPeriod      = 2 * time.Second
)

// progress counts the bytes that are written to it, and shows how many. It fails once its context has ended.
type progress struct {
	ctx          context.Context
	out          io.Writer
	line         *terminal.StatusLine
	verb         string
	bytes, total int64 // a total of 0 is unknown
	start, shown time.Time
}

func newProgress(ctx context.Context, out io.Writer, verb string, total int64) *progress {
	now := time.Now()
	return &progress{ctx: ctx, out: out, line: terminal.NewStatusLine(out), verb: verb, total: total, start: now, shown: now}
}

func (p *progress) Write(data []byte) (int, error) {
	if p.ctx.Err() != nil {
		return 0, errInterrupted
	}
	p.bytes += int64(len(data))
	if waited := time.Since(p.shown); waited >= terminalPeriod && terminal.Is(p.out) {
		p.line.Draw(p.text())
		p.shown = time.Now()
	} else if waited >= logPeriod {
		fmt.Fprintln(p.out, p.text())
		p.shown = time.Now()
	}
	return len(data), nil
}

func (p *progress) text() string {
	text := p.verb + " " + size(p.bytes)
	if p.total > 0 {
		text += fmt.Sprintf(" of %s (%d%%)", size(p.total), 100*p.bytes/p.total)
	}
	return fmt.Sprintf("%s, %s/s", text, size(int64(float64(p.bytes)/time.Since(p.start).Seconds())))
}

func (p *progress) clear() { p.line.Clear() }

func (p *progress) finish(verb, name string) {
	p.clear()
	fmt.Fprintf(p.out, "%s %s to %s in %v\n", verb, size(p.bytes), terminal.Escape(name), time.Since(p.start).Round(time.Millisecond))
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
