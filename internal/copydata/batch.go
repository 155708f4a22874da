package copydata

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/value"
)

const (
	// promptBytes is how much is read before reading ahead begins. Until then an error is told without waiting for more input.
	promptBytes = 256 << 10
	// A batch ends at either of these. It is then worth waking a thread for, and still fits a core's cache.
	batchBytes, batchValues = 128 << 10, 4096
)

// batch is some lines, which a goroutine parses while the rows before them are being written. That goroutine touches
// nothing else, and so may be abandoned.
type batch struct {
	parser
	lines  []line
	values []value.Value
	taken  int // of the lines

	err  error // that follows them
	last int   // the line on which that was found, or else the last that was read

	parsed chan any // gives the goroutine's panic, or nil
}

// line is where a row ends: in its batch's text, and among the lines of the input.
type line struct{ end, number int }

func (b *batch) row(i int) []value.Value { return b.values[i*len(b.columns):][:len(b.columns)] }

func (r *Reader) newBatch() *batch {
	b := &batch{parser: r.parser, parsed: make(chan any, 1)}
	b.fields = nil
	return b
}

func (r *Reader) readBatchedRow(row []value.Value) error {
	if r.current == nil {
		r.current, r.ahead = r.newBatch(), r.newBatch()
		r.gather(r.ahead)
	}
	b := r.current
	for ; b.taken == len(b.lines); b = r.current {
		if b.err != nil {
			r.line, r.column = b.last, b.column
			return b.err
		}
		if bug := <-r.ahead.parsed; bug != nil {
			panic(bug)
		}
		if r.current, r.ahead = r.ahead, b; r.current.err == nil {
			r.line = r.current.last
			r.gather(r.ahead)
		}
	}
	r.line = b.lines[b.taken].number
	copy(row, b.row(b.taken))
	b.taken++
	return nil
}

// gather fills a batch with the next lines, and starts to parse them.
func (r *Reader) gather(b *batch) {
	var text strings.Builder
	if len(b.lines) > 0 { // a little more than it last took
		text.Grow(min(b.lines[len(b.lines)-1].end*9/8, batchBytes))
	}
	b.lines, b.taken = b.lines[:0], 0
	for room := true; room; {
		var raw []byte
		if raw, b.err = r.readLine(); b.err != nil {
			break
		}
		text.Write(raw)
		b.lines = append(b.lines, line{text.Len(), r.line})
		room = text.Len()+2*len(raw) < batchBytes && len(b.lines)*max(len(b.columns), 1) < batchValues
	}
	b.last = r.line
	go b.parseAll(text.String())
}

func (b *batch) parseAll(text string) {
	defer func() { b.parsed <- recover() }()
	b.values = slices.Grow(b.values[:0], len(b.lines)*len(b.columns))[:len(b.lines)*len(b.columns)]
	start := 0
	for i, l := range b.lines {
		if err := b.parse(text[start:l.end], b.row(i)); err != nil {
			b.lines, b.err, b.last = b.lines[:i], err, l.number
			return
		}
		start = l.end
	}
}
