package schema

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// forEver is the max_lag of the writes that a link's creator has yet to send, which are never given up.
const forEver = 100 * 365 * 24 * time.Hour

func newSalt() uint32 { return rand.Uint32() | 1 }

// keepOutboxes gives a link the queues that it needs, and drops others. Was is its earlier definition, if any.
//
// The tables of a priority share one, so that a transaction stays whole. Each stream and view has its own. An outbox's rows
// are a relation's ID, whether the row is of interest (NULL if only at another priority), the row itself, packed, and
// the ticket of its key if it is held on demand.
func (e *Editor) keepOutboxes(link, was *catalog.Relation, discard bool) error {
	l, queries := link.Link, map[catalog.Outbox]string{}
	var order []catalog.Outbox
	for _, priority := range l.Lanes() {
		for _, in := range l.Lane(priority) {
			if l.Sends() && !in.Inbound {
				o := in.Outbox(e.catalog())
				if queries[o] == "" {
					order = append(order, o)
				}
				queries[o] += outboxQuery(e.catalog(), l, in) + " UNION ALL "
			}
		}
	}
	if was != nil {
		if err := e.retireOutboxes(link, was, discard); err != nil {
			return err
		}
	}
	outboxes := e.catalog().Outboxes(link.ID)
	for _, o := range order {
		text := strings.TrimSuffix(queries[o], " UNION ALL ")
		if r := e.catalog().Relation(o.Of); r == nil || r.Kind != catalog.Stream {
			text += " UNION ALL " + markerQuery(e.catalog(), l, o)
		}
		var last *catalog.Relation
		if i := slices.IndexFunc(outboxes, func(r *catalog.Relation) bool { return *r.Outbox == o }); i >= 0 {
			last = outboxes[i]
		}
		if err := e.saveOutbox(link, o, text, last); err != nil {
			return err
		}
	}
	return nil
}

// outboxQuery returns the part of an outbox's query for a relation. The creator queues all changes to a table, since it must
// also send those that take a row out of its interest.
func outboxQuery(c *catalog.Catalog, l *catalog.Link, in catalog.Interest) string {
	if in.Keys != 0 {
		return heldQuery(c, in)
	}
	r := c.Relation(in.Relation)
	test := l.Test(c, r.ID, func(other catalog.Interest) bool { return other.Priority == in.Priority })
	source := in.Source(c)
	if r.Timing.Slot != 0 {
		source = strings.Replace(source, r.Quoted(), r.Quoted()+"#"+catalog.Arrivals, 1)
	}
	if r.Kind == catalog.Stream { // an event goes once, at its highest priority
		test += " AND " + l.Test(c, r.ID, func(other catalog.Interest) bool { return other.Priority > in.Priority }) + " IS NOT TRUE"
	}
	text := fmt.Sprintf("SELECT %d::int8 AS relation, true AS wanted, %s AS packed, 0::int8 AS ticket FROM %s WHERE %s", r.ID, r.Packed(), source, test)
	if r.Kind != catalog.Table {
		return text
	}
	if !l.Accepted() {
		others := l.Test(c, r.ID, func(other catalog.Interest) bool { return other.Priority != in.Priority })
		text = fmt.Sprintf("SELECT %d::int8 AS relation, CASE WHEN %s THEN true WHEN %s THEN NULL ELSE false END AS wanted, %s AS packed, 0::int8 AS ticket FROM %s",
			r.ID, test, others, r.Packed(), in.Source(c))
	}
	graves := c.Relation(r.Versions.Tombstones)
	return text + fmt.Sprintf(" UNION ALL SELECT %d::int8, true, %s, 0 FROM %s", graves.ID, graves.Packed(), graves.Quoted())
}

// markerQuery returns the row of no relation, whose change tells that a commit is the difference made by a new definition.
// It has a digest of the tests, and then the salts of the interests.
func markerQuery(c *catalog.Catalog, l *catalog.Link, o catalog.Outbox) string {
	tests, salts := xxhash.New(), ""
	for _, in := range l.Interests {
		if in.Outbox(c) == o {
			_, _ = tests.WriteString(in.Where.SQL) // it cannot fail
			salts += fmt.Sprintf(", %d::int8", in.Salt)
		}
	}
	return fmt.Sprintf("SELECT 0::int8, true, pg_catalog.packed_row(ROW(%d::int8%s)), 0", tests.Sum64()>>1, salts)
}

// retireOutboxes drops those whose interests have all gone. It refuses to lose changes that are waiting, unless it is told to.
func (e *Editor) retireOutboxes(link, was *catalog.Relation, discard bool) error {
	for _, outbox := range e.catalog().Outboxes(link.ID) {
		needed := false
		for _, in := range was.Link.Interests {
			switch {
			case in.Inbound || in.Outbox(e.catalog()) != *outbox.Outbox:
			case slices.ContainsFunc(link.Link.Interests, func(other catalog.Interest) bool { return other.Salt == in.Salt }):
				needed = true
			case !discard && e.Txn.Engine().Unacknowledged(outbox.ID):
				return sqlerr.New(sqlerr.ObjectInUse, "link %q may have changes of %q that it has yet to send", link.Name, in.Name).
					WithHint("See heddle.links, and try again when it has sent them. To do without, add WITH (discard = true).")
			}
		}
		if !needed {
			if err := e.apply(&catalog.Change{Drop: []catalog.ID{outbox.ID}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Editor) saveOutbox(link *catalog.Relation, o catalog.Outbox, text string, was *catalog.Relation) (err error) {
	query, err := sql.ParseQuery(text)
	if err != nil {
		return err
	}
	r := was
	if was == nil {
		id := e.newID()
		r = &catalog.Relation{
			ID: id, Schema: catalog.HeddleSchema, Name: fmt.Sprintf("%s:%d", link.Name, id), Kind: catalog.Subscription,
			Access: catalog.Access{Owner: link.Owner}, PartOf: link.ID, Outbox: &o, Queue: catalog.Queue{Salt: newSalt()},
		}
	}
	defer func(zone *time.Location) { e.Zone, e.parts = zone, false }(e.Zone)
	if e.Zone, err = value.LoadZone(link.Link.Zone); err != nil {
		return err
	}
	d := e.draft(r)
	e.parts = true
	if d.Queue.MaxLag, d.Queue.MaxBytes = link.Link.MaxLag, link.Link.MaxBytes; !link.Link.Accepted() && o.Of == 0 {
		d.Queue.MaxLag, d.Queue.MaxBytes = forEver, math.MaxInt
	}
	if err := d.setQuery(query, nil); err != nil {
		return err
	}
	return d.saveQuery(was, true)
}

// refreshLinks has the outboxes of a relation hold the columns that it now has.
func (e *Editor) refreshLinks(id catalog.ID) error {
	for _, link := range e.catalog().Links(id) {
		if err := e.keepOutboxes(link, nil, true); err != nil {
			return err
		}
	}
	return nil
}
