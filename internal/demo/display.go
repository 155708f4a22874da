package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/terminal"
)

// ratePeriod is the time over which the rates that are shown were measured.
const ratePeriod = time.Second

var boardColumns = []terminal.Column{
	{Name: "symbol"}, {Name: "sector"}, {Name: "trades", Numeric: true}, {Name: "volume", Numeric: true},
	{Name: "average", Numeric: true}, {Name: "low", Numeric: true}, {Name: "high", Numeric: true},
}

// display shows the board and the meter.
type display struct {
	board   *heddle.Subscription[boardRow]
	meter   *meter
	queries int
	address *net.TCPAddr
	web     net.Addr
	table   *terminal.Table
}

// run draws on a terminal. Anywhere else it prints the rates as they come.
func (d *display) run(ctx context.Context, out io.Writer) error {
	screen := terminal.OpenScreen(out)
	if screen != nil {
		defer screen.Close()
	} else if err := printLines(out, d.title(), d.console(), d.invitation(), ""); err != nil {
		return err
	}
	frames := time.NewTicker(terminal.FrameInterval)
	defer frames.Stop()
	var earlier, recent reading
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-frames.C:
		}
		now := d.meter.read()
		periodEnded := now.elapsed/ratePeriod > earlier.elapsed/ratePeriod
		if periodEnded || earlier.elapsed == 0 {
			recent = now.since(earlier)
		}
		if periodEnded {
			earlier = now
		}
		var err error
		if screen != nil {
			err = screen.Draw(slices.Concat([]string{d.title(), rates(recent), d.console(), d.invitation(), ""}, d.boardLines()))
		} else if periodEnded {
			err = printLines(out, rates(recent))
		}
		if err != nil {
			return err
		}
	}
}

func (d *display) title() string {
	return fmt.Sprintf("Heddle is keeping %d queries current over a minute of trades. Ctrl-C ends.", d.queries)
}

func (d *display) console() string { return fmt.Sprintf("Console: http://%s/", d.web) }

func (d *display) invitation() string {
	return fmt.Sprintf(`Join in: psql -h %s -p %d -c "COPY (SUBSCRIBE trades) TO STDOUT"`, d.address.IP, d.address.Port)
}

func rates(r reading) string {
	return fmt.Sprintf("%s trades/s in, %s changes/s out, latency p50 %.2f ms, p99 %.2f ms",
		humanize.Comma(r.perSecond(r.trades)), humanize.Comma(r.perSecond(r.changes)), r.millis(0.5), r.millis(0.99))
}

// boardLines returns the board's query and its result.
func (d *display) boardLines() []string {
	var rows [][]string
	for _, r := range d.board.Rows() {
		rows = append(rows, []string{r.Symbol, r.Sector, r.Trades, r.Volume, r.Average, r.Low, r.High})
	}
	slices.SortFunc(rows, func(a, b []string) int { return cmp.Compare(a[0], b[0]) })
	heading, lines := d.table.Format(rows)
	return slices.Concat(strings.Split(boardQuery, "\n"), []string{""}, heading, lines)
}

func (d *display) summarize(out io.Writer) error {
	r := d.meter.read()
	return printLines(out, slices.Concat([]string{""}, d.boardLines(), []string{
		"",
		fmt.Sprintf("In %.1f s, %s trades made %s changes to the results of %d queries.",
			r.elapsed.Seconds(), humanize.Comma(r.trades), humanize.Comma(r.changes), d.queries),
		rates(r),
		"Latency runs from just before a trade's INSERT to a subscriber in this process.",
	})...)
}

func printLines(out io.Writer, lines ...string) error {
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n"))
	return err
}
