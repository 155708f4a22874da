package engine

import (
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A checkpoint holds what cannot be recomputed. It is the engine's position as 8 bytes, and then commits
// that rebuild the state from nothing, each after its length as 8 bytes. Views are not in it, but for
// the state of their machines.

// CheckpointEnd, a length of 0, may follow a checkpoint. Restore reads no further than that from a bufio.Reader.
const CheckpointEnd = "\x00\x00\x00\x00\x00\x00\x00\x00"

// chunkBytes is about the size of each of those commits, which bounds the memory that either end needs.
const chunkBytes = 256 << 10

type checkpoint struct {
	*Snapshot
	head   Commit // all but the rows and the queues
	queues map[catalog.ID]savedQueue
	merges []saving
	events []saving
}

type savedQueue struct {
	acknowledged uint64
	segments     []feed.Segment
}

// Checkpoint captures the state, in time that does not depend on the number of rows in tables. Writing it out does
// not hold up the engine.
func (e *Engine) Checkpoint() (io.WriterTo, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := &checkpoint{Snapshot: e.snapshotAll(), queues: map[catalog.ID]savedQueue{}, events: e.saveEvents()}
	c.head = Commit{Clock: e.clock, Steps: []Step{{Catalog: e.Catalog().Contents()}}}
	for id, d := range e.durables {
		acknowledged, segments := d.queue.Save()
		c.queues[id] = savedQueue{acknowledged, segments}
	}
	for _, id := range slices.Sorted(maps.Keys(e.counts)) {
		c.head.Counts = append(c.head.Counts, e.counts[id])
	}
	for _, w := range e.allWriters() {
		c.head.Steps = append(c.head.Steps, Step{Writer: &w})
	}
	c.head.Steps = append(c.head.Steps, e.savePacts()...)
	c.head.Steps = append(c.head.Steps, Step{Placement: e.placement}, Step{Leap: e.leap.Load()})
	var err error
	c.merges, err = e.saveMerges()
	return c, cmp.Or(e.broken, err)
}

func (c *checkpoint) WriteTo(w io.Writer) (_ int64, err error) {
	defer shelf.Catch(&err)
	out := chunkWriter{w: w}
	out.write(binary.LittleEndian.AppendUint64(nil, c.Position))
	out.commit(&c.head)
	for _, saved := range c.merges {
		out.saved(saved)
	}
	ids := slices.AppendSeq(slices.Collect(maps.Keys(c.tables)), maps.Keys(c.queues))
	slices.Sort(ids)
	for _, id := range ids {
		if q, ok := c.queues[id]; ok {
			out.queue(id, q)
		} else if t := c.tables[id]; t.relation.Stored() {
			out.rows(id, t.rows)
		}
	}
	for _, saved := range c.events {
		out.saved(saved)
	}
	return out.written, out.err
}

// chunkWriter does nothing after its first error.
type chunkWriter struct {
	w       io.Writer
	chunk   []byte // reused, or a checkpoint would make as much garbage as there is data
	written int64
	err     error
}

func (c *chunkWriter) write(b []byte) {
	if c.err == nil {
		var n int
		n, c.err = c.w.Write(b)
		c.written += int64(n)
	}
}

func (c *chunkWriter) commit(commit *Commit) {
	b, err := commit.appendTo(c.chunk[:0])
	c.chunk, c.err = b, cmp.Or(c.err, err)
	c.write(binary.LittleEndian.AppendUint64(nil, uint64(len(b))))
	c.write(b)
}

func (c *chunkWriter) rows(id catalog.ID, rows *table.Table) {
	var writes []table.Write
	size := 0
	flush := func() {
		c.commit(&Commit{Steps: []Step{{Table: id, Writes: writes}}})
		writes, size = writes[:0], 0
	}
	rows.Scan(0, table.Span{}, false, func(row value.Row) bool {
		writes = append(writes, table.Write{Row: row})
		if size += len(row); size >= chunkBytes {
			flush()
		}
		return c.err == nil
	})
	flush()
}

func (c *chunkWriter) queue(id catalog.ID, q savedQueue) {
	for _, segment := range q.segments {
		records, err := segment.Records.Bytes()
		c.err = cmp.Or(c.err, err)
		c.commit(&Commit{Steps: []Step{{Table: id, Queued: &Queued{q.acknowledged, segment.Last, records}}}})
	}
}

func (c *chunkWriter) saved(s saving) {
	part, size := Saved{Kind: s.kind, Head: s.head}, 0
	for row := range s.rows {
		if size >= chunkBytes {
			if c.commit(&Commit{Steps: []Step{{Saved: &part}}}); c.err != nil {
				return
			}
			part.Rows, size = part.Rows[:0], 0
		}
		part.Rows, size = append(part.Rows, row), size+len(row)
	}
	c.commit(&Commit{Steps: []Step{{Saved: &part}}})
}
