package watch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/tidwall/btree"

	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/terminal"
)

// frameLines are the lines of a frame that are not rows: the query, a gap, the heading, a gap and the status.
const frameLines = 6

// screen is a *terminal.Screen.
type screen interface {
	Size() (width, height int)
	Draw(lines []string) error
	Close() error
}

// liveTable keeps a query's result and draws its first rows, always as of the end of a commit.
type liveTable struct {
	screen screen
	title  string
	table  *terminal.Table
	order  order
	begun  []change // the commit that is arriving

	mu      sync.Mutex
	rows    btree.Map[string, *copies]
	count   int
	changes int

	stop    chan struct{}
	drawing sync.WaitGroup
	failure error // of drawing
}

type copies struct {
	cells []string
	count int
}

type change struct {
	op, key string
	cells   []string
}

func newLiveTable(screen screen, query Query, fields []pgconn.FieldDescription) *liveTable {
	columns := make([]terminal.Column, len(fields))
	for i, field := range fields {
		columns[i] = remote.Column(field.Name, field.DataTypeOID)
	}
	t := &liveTable{
		screen: screen, title: strings.Join(strings.Fields(query.text), " "), table: terminal.NewTable(columns),
		order: newOrder(query.parsed, fields), stop: make(chan struct{}),
	}
	t.drawing.Go(t.drawUntilStopped)
	return t
}

func (t *liveTable) show(_, op string, columns [][]byte) error {
	if op != opCommit {
		t.begun = append(t.begun, change{op, t.order.key(columns), remote.Cells(columns)})
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.begun {
		t.apply(c)
	}
	t.begun = nil
	return t.failure
}

func (t *liveTable) apply(c change) {
	if c.op == opReset {
		t.rows.Clear()
		t.count = 0
		return
	}
	weight := 1
	if c.op == opDelete || c.op == opBefore {
		weight = -1
	}
	row, known := t.rows.Get(c.key)
	if !known {
		row = &copies{cells: c.cells}
		t.rows.Set(c.key, row)
	}
	if row.count += weight; row.count == 0 {
		t.rows.Delete(c.key)
	}
	if t.count += weight; c.op != opBefore {
		t.changes++
	}
}

func (t *liveTable) drawUntilStopped() {
	frames := time.NewTicker(terminal.FrameInterval)
	defer frames.Stop()
	for {
		select {
		case <-t.stop:
			return
		case <-frames.C:
			_, height := t.screen.Size()
			err := t.screen.Draw(t.frame(height - frameLines))
			t.mu.Lock()
			t.failure = err
			t.mu.Unlock()
		}
	}
}

// frame returns the lines that show at most so many rows.
func (t *liveTable) frame(room int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var shown [][]string
	t.rows.Scan(func(_ string, row *copies) bool {
		for range min(row.count, room-len(shown)) {
			shown = append(shown, row.cells)
		}
		return len(shown) < room
	})
	status := english.Plural(t.count, "row", "")
	if len(shown) < t.count {
		status = fmt.Sprintf("the first %d of %s", len(shown), status)
	}
	status += ", after " + english.Plural(t.changes, "change", "") + ". Ctrl-C ends."
	heading, lines := t.table.Format(shown)
	return slices.Concat([]string{t.title, ""}, heading, lines, []string{"", status})
}

func (t *liveTable) close() error {
	close(t.stop)
	t.drawing.Wait()
	return cmp.Or(t.failure, t.screen.Close())
}
