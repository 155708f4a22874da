package feed

import (
	"slices"
	"sort"
	"time"

	"github.com/heddledb/heddle/internal/spill"
	"github.com/heddledb/heddle/internal/table"
)

// segmentBytes is how much of a durable queue is gathered before it is spilled. A queue keeps about three
// segments in memory: its oldest, its newest, and the one being read.
const segmentBytes = 64 << 10

// Durable is a feed that keeps every commit until it is acknowledged. What it holds depends only on what it
// was given, never on its readers, so it can be part of the logged state. The time that it is given is
// the log's.
type Durable struct {
	Feed
	durableQueue
}

// durableQueue holds the commits after acknowledged: in oldest, then spilled, then newest.
type durableQueue struct {
	file         *spill.File
	acknowledged uint64
	oldest       records // empty only if spilled is
	spilled      []Segment
	newest       records
	bytes        int

	read  uint64  // the position of the last commit taken
	ahead records // some of the commits that follow it
}

// Segment is a part of a durable queue.
type Segment struct {
	Last    uint64 // no commit in it is later, and all in the next part are
	Records *spill.Blob
}

// NewDurable returns an empty feed in which all up to a position has been acknowledged.
func NewDurable(name, acknowledged uint64, file *spill.File) *Durable {
	d := &Durable{durableQueue: durableQueue{file: file, acknowledged: acknowledged}}
	d.name, d.last, d.queue = name, acknowledged, &d.durableQueue
	return d
}

// Start empties the queue and puts a whole result in it, in its order. With reset, the reader is first told
// to forget what it had.
func (d *Durable) Start(position uint64, now time.Time, shape *Shape, rows []table.Change, failure error, reset bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.durableQueue = durableQueue{file: d.file, acknowledged: d.acknowledged, read: d.read}
	d.add(commit{position: position, arrived: now, shape: shape, changes: rows, reset: reset}, failure)
}

// Acknowledge forgets the commits up to a position.
func (d *Durable) Acknowledge(position uint64) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if position <= d.acknowledged || position > d.last {
		return nil
	}
	d.acknowledged = position
	d.trim(&d.oldest)
	for len(d.oldest) == 0 && len(d.spilled) > 0 {
		if next := d.spilled[0]; next.Last <= position {
			d.bytes -= next.Records.Len()
		} else if d.oldest, err = next.Records.Bytes(); err != nil {
			return err
		}
		d.spilled[0], d.spilled = Segment{}, d.spilled[1:]
		d.trim(&d.oldest)
	}
	d.trim(&d.newest)
	return nil
}

func (q *durableQueue) trim(r *records) {
	rest := r.after(q.acknowledged)
	q.bytes -= len(*r) - len(rest)
	if *r = rest; len(rest) == 0 {
		*r = nil
	}
}

// Progress returns the last position acknowledged, and the last that there is.
func (d *Durable) Progress() (acknowledged, last uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.acknowledged, d.last
}

// Overrun reports whether the queue is over its size, and when its oldest commit arrived, if it has one.
// A whole result at its head does not count. After a reset the queue may grow as large as that result, so
// that however small the limit, making fresh results costs no more than the changes do.
func (d *Durable) Overrun(maxBytes int) (over bool, since time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.front()
	if len(r) == 0 {
		return false, time.Time{}
	}
	c, _, rest := r.head()
	whole := len(r) - len(rest)
	if c.reset {
		maxBytes = max(maxBytes, whole)
	} else if d.acknowledged > 0 {
		whole = 0
	}
	return d.bytes-whole > maxBytes, c.arrived
}

// Save returns the queue's contents, which later changes leave alone. There is at least one segment.
func (d *Durable) Save() (acknowledged uint64, segments []Segment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var memory *spill.File
	if len(d.oldest) > 0 {
		segments = append(segments, Segment{d.oldest.last(), memory.Put(d.oldest)})
	}
	return d.acknowledged, append(append(segments, d.spilled...), Segment{d.last, memory.Put(d.newest)})
}

// Load appends a segment that Save gave.
func (d *Durable) Load(last uint64, data []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last, d.newest, d.bytes = last, append(d.newest, data...), d.bytes+len(data)
	d.seal(last)
}

// Fail notes the failure, if any, of the query whose queue has just been loaded.
func (d *Durable) Fail(failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failure = failure
}

// Restart returns a reader that gets a result of its own, as of the last commit, and what follows that.
func (d *Durable) Restart(options Options, first First) *Reader {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seek(d.last)
	return d.attach(options, d.last, &firstResult{First: first})
}

func (r records) last() (position uint64) {
	for len(r) > 0 {
		var c commit
		c, _, r = r.head()
		position = c.position
	}
	return position
}

func (q *durableQueue) front() records {
	if len(q.oldest) > 0 {
		return q.oldest
	}
	return q.newest
}

func (q *durableQueue) push(c commit) {
	size := len(q.newest)
	q.newest = q.newest.append(c)
	q.bytes += len(q.newest) - size
	q.seal(c.position)
}

func (q *durableQueue) seal(last uint64) {
	switch {
	case len(q.newest) < segmentBytes:
		return
	case len(q.oldest) == 0:
		q.oldest = slices.Clip(q.newest)
	default:
		q.spilled = append(q.spilled, Segment{last, q.file.Put(q.newest)})
	}
	q.newest = nil
}

func (q *durableQueue) take(now time.Time) (c commit, err error) {
	if q.read < q.acknowledged { // somebody has acknowledged more than this reader has had
		q.seek(q.acknowledged)
		return commit{position: q.read, arrived: now}, nil
	}
	if len(q.ahead) == 0 {
		if q.ahead, err = q.following(); err != nil {
			return commit{}, err
		}
	}
	c, q.ahead = q.ahead.first()
	q.read = c.position
	return c, nil
}

func (q *durableQueue) following() (records, error) {
	if r := q.oldest.after(q.read); len(r) > 0 {
		return r, nil
	}
	i := sort.Search(len(q.spilled), func(i int) bool { return q.spilled[i].Last > q.read })
	if i == len(q.spilled) {
		return q.newest.after(q.read), nil
	}
	data, err := q.spilled[i].Records.Bytes()
	return records(data).after(q.read), err
}

func (q *durableQueue) seek(position uint64) bool {
	if position < q.acknowledged {
		return false
	}
	q.read, q.ahead = position, nil
	return true
}

func (q *durableQueue) backlog() (bytes int, since time.Time) {
	if r := q.front(); len(r) > 0 {
		c, _, _ := r.head()
		since = c.arrived
	}
	return q.bytes, since
}
