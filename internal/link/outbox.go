package link

import (
	"context"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/value"
)

// maxRedefined is how many rows a new definition may bring into an interest by way of the far side's outbox. More are
// left to a comparison, which can resume after a cut.
const maxRedefined = 10_000

// outbox reads one of a lane's queues. See schema.keepOutboxes for its rows.
type outbox struct {
	*catalog.Relation
	lane   *lane
	cargo  []*cargo // that it queues
	reader *engine.Reader
}

// delta is what has happened at a key.
type delta struct {
	*cargo
	key           []value.Value
	before, after side
	tombstone     value.Value // the version of its deletion, or NULL
	passed        bool        // it had a row at some time, if not before or after
}

// side is a row of an outbox.
type side struct {
	row    value.Row
	wanted value.Value
	ticket value.Value // see catalog.Demand
}

func (s side) in() bool { return s.row != "" && !s.wanted.IsNull() && s.wanted.Bool() }

// commit is one or more of an outbox's, as their net effect on each key.
type commit struct {
	position uint64
	deltas   []*delta
	byKey    map[string]*delta
	bytes    int
	gap      bool         // changes have been lost
	markers  [2]value.Row // before and after, if it is the difference that a new definition has made
}

func (l *lane) openOutboxes(ctx context.Context, s *store) (all []*outbox, err error) {
	c := s.Catalog()
	for _, r := range c.Outboxes(l.record.ID) {
		if r.Outbox.Priority != l.priority {
			continue
		}
		o := &outbox{Relation: r, lane: l}
		o.cargo = slices.DeleteFunc(slices.Clone(l.cargo), func(g *cargo) bool { return !g.sends || g.interest.Outbox(c) != *r.Outbox })
		if o.reader, err = s.ReadOutbox(ctx, r); err != nil {
			closeAll(all)
			return nil, err
		}
		all = append(all, o)
	}
	return all, nil
}

func closeAll(outboxes []*outbox) {
	for _, o := range outboxes {
		o.reader.Close(false)
	}
}

// read passes yield the commits that are waiting, until it returns false. It reports whether it got to the end.
func (o *outbox) read(yield func(*commit) bool) (all bool, err error) {
	next, all := new(commit), true
	err = o.reader.Read(time.Now(), func(item feed.Item) bool {
		switch item.Op {
		case feed.Reset:
			next.gap = true
		case feed.Commit:
			position, _ := feed.ParsePosition(item.Position) // it is the reader's own
			next.position = position.Commit
			o.sift(next)
			all, next = yield(next), new(commit)
		default:
			o.add(next, item.Row, item.Op == feed.Insert || item.Op == feed.Update)
		}
		return all
	})
	return all, err
}

func (o *outbox) add(c *commit, queued value.Row, joins bool) {
	id, s := catalog.ID(queued.Get(0).Int()), side{value.Row(queued.Get(2).Str()), queued.Get(1), queued.Get(3)}
	if id == 0 {
		c.markers[value.Boolean(joins).Int()] = s.row
		return
	}
	i := slices.IndexFunc(o.cargo, func(g *cargo) bool { return g.ID == id || g.Versions != nil && g.Versions.Tombstones == id })
	if i < 0 {
		return
	}
	g := o.cargo[i]
	switch c.bytes += len(queued); {
	case g.stream():
		c.deltas = append(c.deltas, &delta{cargo: g, after: s})
	case id != g.ID && joins:
		c.at(g, g.keyOfTombstone(s.row)).tombstone = g.Buried(s.row)
	case id != g.ID:
	case joins:
		d := c.at(g, g.values(s.row))
		d.after, d.passed = s, true
	default:
		d := c.at(g, g.values(s.row))
		d.before, d.passed = s, true
	}
}

func (c *commit) at(g *cargo, values []value.Value) *delta {
	key := g.identify(values)
	if c.byKey == nil {
		c.byKey = map[string]*delta{}
	}
	if c.byKey[key] == nil {
		c.byKey[key] = &delta{cargo: g, key: values[:g.keys]}
		c.deltas = append(c.deltas, c.byKey[key])
	}
	return c.byKey[key]
}

// sift takes from the difference that a new definition has made what is better left to a comparison.
func (o *outbox) sift(c *commit) {
	if c.markers[0] == "" {
		return
	}
	salts := c.markers[0].AppendValues(nil)[1:]
	c.deltas = slices.DeleteFunc(c.deltas, func(d *delta) bool { return !slices.Contains(salts, value.Int(int64(d.interest.Salt))) })
	if o.lane.link.Accepted() && len(c.deltas) > maxRedefined {
		c.deltas, c.gap = nil, true
	}
}

// absorb adds a later commit.
func (c *commit) absorb(later *commit) {
	c.position, c.gap = later.position, c.gap || later.gap
	for _, d := range later.deltas {
		sum := c.at(d.cargo, d.key)
		if !sum.passed {
			sum.before, c.bytes = d.before, c.bytes+len(d.before.row)+len(d.after.row)
		}
		if d.passed {
			sum.after, sum.passed = d.after, true
		}
		if d.passed || !d.tombstone.IsNull() {
			sum.tombstone = d.tombstone
		}
	}
}
