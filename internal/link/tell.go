package link

import (
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/value"
)

// tell returns what the other end is to be told of a delta, if anything. A write is one that was part of its commit's
// transaction. Otherwise the row is as it was, and has only come to be of interest.
func (l *lane) tell(d *delta) (c *change, write bool) {
	switch {
	case d.stream():
		return l.tellEvent(d), true
	case d.plain && d.after.row == "":
		return &change{cargo: d.cargo, op: opDelete, values: d.key}, true
	case d.plain:
		if c = d.change(lineage.Version{}, lineage.Write{}); c.op == opPatch && c.changed == nil {
			return nil, false
		}
		return c, true
	case d.after.row == "":
		return l.tellAbsence(d), true
	case l.link.Accepted():
		return l.tellCreator(d), true
	}
	return l.tellFarSide(d)
}

// tellEvent adds this site to those that the event has passed, and so never comes to again.
func (l *lane) tellEvent(d *delta) *change {
	v := d.version(d.after.row, l.site)
	if v.Knows(l.peer) {
		return nil
	}
	return &change{cargo: d.cargo, op: opPut, values: d.values(d.after.row), version: v.Next(l.site, v.Origin.Time, v.Writer)}
}

// echoes reports whether the other end is known to have had a version.
func (l *lane) echoes(v lineage.Version) bool { return v.Shared && v.Peer == l.peer }

// concerns reports whether the creator's row is the lane's to send. One that the far side has had remains so when it is
// of no lane's interest, until it has been evicted.
func (l *lane) concerns(d *delta, v lineage.Version) bool {
	last := d.after
	if last.row == "" {
		last = d.before
	}
	return !d.filtered || d.before.in() || d.after.in() || d.receives && v.Knows(l.peer) && (last.row == "" || !last.wanted.IsNull())
}

func (l *lane) tellAbsence(d *delta) *change {
	c := &change{cargo: d.cargo, op: opDelete, values: d.key, before: d.before.row}
	if d.tombstone.IsNull() {
		if c.op, c.version = opLeave, d.version(d.before.row, l.site); !l.link.Accepted() || !d.passed {
			return nil
		}
		return c
	}
	c.version = lineage.Of(d.tombstone, l.site)
	if l.echoes(c.version) || l.link.Accepted() && !d.passed || !l.link.Accepted() && !l.concerns(d, c.version) {
		return nil
	}
	return c
}

// tellCreator mentions a row that comes to be of interest even if the creator has had it, since it may have evicted it.
func (l *lane) tellCreator(d *delta) *change {
	if d.before.ticket != d.after.ticket { // it has been asked for again
		d.before = side{}
	}
	v, was := d.version(d.after.row, l.site), d.version(d.before.row, l.site)
	switch {
	case d.before.row == "" && (l.echoes(v) || v.Origin.Site == l.peer):
		return d.mention(v)
	case l.echoes(v) || d.before.row != "" && v.Same(was):
		return nil
	}
	return d.change(v, was.Origin)
}

func (l *lane) tellFarSide(d *delta) (c *change, write bool) {
	v, was := d.version(d.after.row, l.site), d.version(d.before.row, l.site)
	write = d.before.row == "" || !v.Same(was)
	switch {
	case l.echoes(v) || !l.concerns(d, v):
		return nil, false
	case write && v.Origin.Site == l.peer:
		c = d.mention(v)
	case write:
		if c = d.change(v, was.Origin); d.filtered && !d.before.in() && !was.Knows(l.peer) {
			*c = c.whole()
		}
	case d.after.in() && !d.before.in() && !v.Knows(l.peer), v.Peer == l.peer && was.Peer != l.peer:
		c = d.mention(v)
	default:
		return nil, false
	}
	c.before, c.review = d.before.row, d.receives && d.filtered && (d.shifting || !d.after.in() || v.Peer != l.peer)
	return c, write
}

// change returns the row after a delta, as a patch if there was one before.
func (d *delta) change(v lineage.Version, base lineage.Write) *change {
	c := &change{cargo: d.cargo, op: opPut, version: v, values: d.values(d.after.row)}
	if d.before.row == "" {
		return c
	}
	c.op, c.base = opPatch, base
	for i := d.keys; i < len(d.slots); i++ {
		if !same(c.values[i], d.before.row.Get(d.slots[i])) {
			c.changed = append(c.changed, i)
		}
	}
	return c
}

// mention returns a patch of no column, for a write that the other end is likely to have.
func (d *delta) mention(v lineage.Version) *change {
	return &change{cargo: d.cargo, op: opPatch, version: v, base: v.Origin, values: d.values(d.after.row)}
}

// gap returns the batch which says that an outbox has lost changes.
func (o *outbox) gap() *batch {
	b := &batch{flags: gapped}
	for _, g := range o.cargo {
		if !g.stream() {
			b.units = append(b.units, unit{changes: []change{{cargo: g, op: opDelete, values: make([]value.Value, g.keys)}}})
		}
	}
	return b
}
