// Package sink owns the way out: it reads a sink's durable queue, delivers that to PostgreSQL, Kafka or a webhook, and
// acknowledges what has arrived. It knows nothing of options, and reaches the data only through a session.
package sink

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

// Pace is how much a sink sends at a time, and how often.
type Pace struct {
	Rows     int           // the most changes in a batch
	Interval time.Duration // between batches, once it has caught up
	Timeout  time.Duration // of each request
}

// maxReadBytes bounds what is read ahead, apart from the last commit, which is in memory whole in any case.
const maxReadBytes = 16 << 20

// queue is a sink's reader, with what it has read and not yet settled.
type queue struct {
	*session.Post
	pace    Pace
	session *session.Session
	live    *session.Subscription
	slots   []int // of all the columns

	settled receipt
	held    []change  // whole commits, or the rest of one; each ends with its marker
	due     time.Time // of the next batch that is not full
}

// change is a row's, or a reset, or the marker at the end of a commit.
type change struct {
	op       feed.Op
	old, row value.Row // a delete has only the first, and an insert only the second
	position string    // of its commit
	index    int       // in its commit
}

// image is the row that the change is about.
func (c change) image() value.Row {
	if c.op == feed.Delete {
		return c.old
	}
	return c.row
}

func (c change) isRow() bool { return c.op != feed.Reset && c.op != feed.Commit }

func newQueue(p *session.Post, pace Pace) (*queue, error) {
	q := &queue{Post: p, pace: pace}
	if err := decodeNote(p, receiptNote, &q.settled); err != nil {
		return nil, err
	}
	for slot := range p.Relation.Columns {
		q.slots = append(q.slots, slot)
	}
	q.session = p.Session()
	return q, nil
}

// open starts to read after what is settled, or afresh with a reset and the whole result as it is now.
func (q *queue) open(ctx context.Context, afresh bool) (err error) {
	q.live, err = q.session.Queue(ctx, q.Relation, afresh)
	return err
}

func (q *queue) close() {
	if q.live != nil {
		q.live.Close(false)
	}
	q.session.Close()
}

// name tells the sink from any other, in any database, and survives renaming.
func (q *queue) name() string {
	return strconv.FormatUint(uint64(q.Relation.Queue.Salt)<<32|uint64(q.Relation.ID), 36)
}

// fill waits until something is held, and a batch of it is due. What came before an error of the query goes first.
func (q *queue) fill(ctx context.Context) error {
	for behind := len(q.held) > 0; ; {
		full, err := q.read()
		switch {
		case len(q.held) > 0 && (behind || full || !time.Now().Before(q.due)):
			q.due = time.Now().Add(q.pace.Interval)
			return nil
		case len(q.held) > 0:
			err = bell.Sleep(ctx, time.Until(q.due))
		case err == nil:
			if q.Notes()[catalog.StateNote] != running {
				q.Report(running)
			}
			_, err = q.live.Wait(ctx, nil)
		}
		if err != nil {
			return err
		}
	}
}

// read takes in hand the commits that are waiting, until it has enough for a batch.
func (q *queue) read() (full bool, err error) {
	rows, bytes := 0, 0
	enough := func(changes []change) bool {
		for i := 0; i < len(changes) && !full; i++ {
			if c := changes[i]; c.isRow() {
				rows, bytes = rows+1, bytes+len(c.old)+len(c.row)
				full = rows >= q.pace.Rows || bytes >= maxReadBytes
			}
		}
		return full
	}
	if enough(q.held) {
		return true, nil
	}
	var commit []change
	err = q.live.Read(func(item feed.Item) bool {
		c := change{op: item.Op, position: item.Position}
		switch item.Op {
		case feed.Update:
			last := &commit[len(commit)-1]
			last.op, last.row = feed.Update, item.Row
			return true
		case feed.Delete, feed.Before:
			c.old = item.Row
		default:
			c.row = item.Row
		}
		if commit = append(commit, c); item.Op != feed.Commit {
			return true
		}
		start := len(q.held)
		q.hold(commit)
		commit = commit[:0]
		return !enough(q.held[start:])
	})
	return full, err
}

var errEventsLost = errors.New("the queue passed its max_lag or max_queue, and events were lost")

// hold adds a commit, less what has been settled. Every key is given up before any is taken, so that whoever applies
// the changes in order by the sink's key, which need not be the query's, ends with the right rows.
func (q *queue) hold(commit []change) {
	position, events := commit[len(commit)-1].position, q.Relation.Connector.Events
	index, skip := 0, 0
	if position == q.settled.Within {
		skip = q.settled.Taken
	}
	add := func(op feed.Op, old, row value.Row) {
		if index++; index > skip || op == feed.Commit || op == feed.Reset && events {
			q.held = append(q.held, change{op, old, row, position, index - 1})
		}
	}
	if commit[0].op == feed.Reset {
		if add(feed.Reset, "", ""); events {
			q.Fail(errEventsLost)
		}
		commit = commit[1:]
	}
	for _, c := range commit {
		if c.op == feed.Delete || q.movesKey(c) {
			add(feed.Delete, c.old, "")
		}
	}
	for _, c := range commit {
		if q.movesKey(c) {
			add(feed.Insert, "", c.row)
		} else if c.op != feed.Delete {
			add(c.op, c.old, c.row)
		}
	}
}

func (q *queue) movesKey(c change) bool {
	return c.op == feed.Update &&
		slices.ContainsFunc(q.Relation.Connector.Key, func(slot int) bool { return c.old.Get(slot) != c.row.Get(slot) })
}

// front returns the first of the held changes, up to one that does not fit. Markers always do.
func (q *queue) front(fits func(change) bool) []change {
	for i, c := range q.held {
		if c.op != feed.Commit && !fits(c) {
			return q.held[:i]
		}
	}
	return q.held
}

// appendObject appends some columns of a row as to_json would write them.
func (q *queue) appendObject(dst []byte, row value.Row, slots []int) []byte {
	dst = append(dst, '{')
	for i, slot := range slots {
		if i > 0 {
			dst = append(dst, ',')
		}
		column := q.Relation.Columns[slot]
		dst = function.AppendJSON(append(value.AppendJSONString(dst, column.Name), ':'), row.Get(slot), column.Type, time.UTC)
	}
	return append(dst, '}')
}

// keyObject is nil if the sink has no key.
func (q *queue) keyObject(row value.Row) []byte {
	if key := q.Relation.Connector.Key; key != nil {
		return q.appendObject(nil, row, key)
	}
	return nil
}

// appendChange appends what a webhook is sent of a change, and what its dead letter holds.
func (q *queue) appendChange(dst []byte, c change) []byte {
	dst = value.AppendJSONString(append(dst, `{"op":`...), string(c.op))
	dst = value.AppendJSONString(append(dst, `,"position":`...), c.position)
	if c.isRow() {
		dst = q.appendObject(append(dst, `,"row":`...), c.image(), q.slots)
	}
	if c.op == feed.Update {
		dst = q.appendObject(append(dst, `,"old":`...), c.old, q.slots)
	}
	return append(dst, '}')
}
