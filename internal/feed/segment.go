package feed

import (
	"sort"
	"time"

	"github.com/heddledb/heddle/internal/spill"
	"github.com/heddledb/heddle/internal/table"
)

// segmentBytes is how much of a durable queue is gathered before it is spilled. A queue keeps at most three
// segments in memory: one that is partly acknowledged, the one being read, and the newest. A larger commit
// has a segment to itself, and is in memory only while it is delivered.
const segmentBytes = 64 << 10

// inMemory is the spill file that keeps what it is given in memory.
var inMemory *spill.File

// durableQueue holds the commits after acknowledged: in sealed, and then in newest.
type durableQueue struct {
	file         *spill.File
	acknowledged uint64
	sealed       []Segment
	newest       records
	end          uint64 // no commit in newest is later
	bytes        int

	read  uint64  // the position of the last commit taken
	ahead records // some of the commits that follow it
}

// Segment is a part of a durable queue.
type Segment struct {
	Last    uint64 // no commit in it is later, and all in the next part are
	Records *spill.Blob

	first header
}

func newSegment(last uint64, r records, file *spill.File) Segment {
	first, _, _ := r.head()
	return Segment{last, file.Put(r), first}
}

func (q *durableQueue) push(c commit) { q.extend(c.position, c.record()) }

// extend adds commits up to a position, and takes their memory over.
func (q *durableQueue) extend(last uint64, r records) {
	if len(r) >= segmentBytes {
		q.seal()
		q.newest = r
	} else {
		q.newest = append(q.newest, r...)
	}
	q.end, q.bytes = last, q.bytes+len(r)
	if len(q.newest) >= segmentBytes {
		q.seal()
	}
}

func (q *durableQueue) seal() {
	if len(q.newest) > 0 {
		q.sealed = append(q.sealed, newSegment(q.end, q.newest, q.file))
	}
	q.newest = nil
}

func (q *durableQueue) acknowledge(position uint64) error {
	q.acknowledged = position
	for len(q.sealed) > 0 && q.sealed[0].first.position <= position {
		oldest := &q.sealed[0]
		q.bytes -= oldest.Records.Len()
		if oldest.Last > position {
			data, err := oldest.Records.Bytes()
			if err != nil {
				return err
			}
			if rest := records(data).after(position); len(rest) > 0 {
				*oldest, q.bytes = newSegment(oldest.Last, rest, inMemory), q.bytes+len(rest)
				return nil
			}
		}
		*oldest, q.sealed = Segment{}, q.sealed[1:]
	}
	rest := q.newest.after(position)
	q.bytes -= len(q.newest) - len(rest)
	if q.newest = rest; len(rest) == 0 {
		q.newest = nil
	}
	return nil
}

// lastBefore returns the position of the last commit that arrived before a time, or 0.
func (q *durableQueue) lastBefore(t time.Time) (position uint64, err error) {
	pass := func(r records) {
		for len(r) > 0 {
			h, _, rest := r.head()
			if !h.arrived.Before(t) {
				return
			}
			position, r = h.position, rest
		}
	}
	if n := sort.Search(len(q.sealed), func(i int) bool { return !q.sealed[i].first.arrived.Before(t) }); n > 0 {
		data, err := q.sealed[n-1].Records.Bytes()
		if err != nil {
			return 0, err
		}
		pass(data)
	}
	pass(q.newest)
	return position, nil
}

// oldest describes the first commit, or is zero if there is none.
func (q *durableQueue) oldest() (h header) {
	if len(q.sealed) > 0 {
		return q.sealed[0].first
	}
	if len(q.newest) > 0 {
		h, _, _ = q.newest.head()
	}
	return h
}

func (q *durableQueue) take(now time.Time) (commit, error) {
	if q.read < q.acknowledged { // somebody has acknowledged more than this reader has had
		q.seek(q.acknowledged)
		return commit{position: q.read, arrived: now}, nil
	}
	if len(q.ahead) == 0 {
		i := sort.Search(len(q.sealed), func(i int) bool { return q.sealed[i].Last > q.read })
		if i == len(q.sealed) {
			q.ahead = q.newest.after(q.read)
		} else if s := q.sealed[i]; s.first.position == s.Last {
			q.read = s.Last
			return s.first.commit(s.onlyCommit), nil
		} else if data, err := s.Records.Bytes(); err != nil {
			return commit{}, err
		} else {
			q.ahead = records(data).after(q.read)
		}
	}
	h, body, rest := q.ahead.head()
	if q.read, q.ahead = h.position, rest; len(rest) == 0 {
		q.ahead = nil
	}
	return h.commit(body.contents), nil
}

func (s Segment) onlyCommit() (*Shape, []table.Change, error) {
	data, err := s.Records.Bytes()
	if err != nil {
		return nil, nil, err
	}
	_, body, _ := records(data).head()
	return body.contents()
}

func (q *durableQueue) seek(position uint64) bool {
	if position < q.acknowledged {
		return false
	}
	q.read, q.ahead = position, nil
	return true
}

func (q *durableQueue) backlog() (bytes int, since time.Time) { return q.bytes, q.oldest().arrived }
