package link

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/value"
)

// The far side's part in an interest on demand is to keep its catalog.Demand.Keys as the creator says. The outbox does the rest.

// The kinds of message for that.
const (
	kindHold       kind = 20 // changes, which ask for their keys, or are those to send back if there is no row
	kindRelease    kind = 21 // changes, which name their keys
	kindKeySum     kind = 22 // cargo | the sum of the marks of the keys that the creator holds
	kindKeyVerdict kind = 23 // bucketSame or bucketList
	kindKeys       kind = 24 // changes, which name them all
)

// takeOrder passes one to the pump, even if that is waiting for its interval.
func (l *lane) takeOrder(m message) error {
	select {
	case l.orders.taken <- m:
		bell.Ring(l.news)
		return nil
	default:
		return violation("it has sent too many orders")
	}
}

// rest returns after some time, or once there is an order.
func (l *lane) rest(ctx context.Context, d time.Duration) error {
	for end := time.Now().Add(d); time.Now().Before(end) && len(l.orders.taken) == 0; {
		select {
		case <-l.news:
		case <-time.After(time.Until(end)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if len(l.orders.taken) > 0 { // its ring may have been taken here
		bell.Ring(l.news)
	}
	return nil
}

// fillOrders carries out the orders that are waiting. It returns their answers, which are to follow all that the outboxes now hold.
func (s *store) fillOrders(ctx context.Context, outboxes []*outbox) (answers []*parcel, err error) {
	for n := len(s.orders.taken); len(answers) < n; answers = append(answers, &parcel{batch: &batch{flags: answering}}) {
		if err := s.fillOne(ctx, <-s.orders.taken); err != nil {
			return nil, err
		}
	}
	if i := slices.IndexFunc(outboxes, func(o *outbox) bool { return o.Merged }); i >= 0 && answers != nil {
		err = s.Collect(ctx, outboxes[i].Relation)
	}
	return answers, err
}

func (s *store) fillOne(ctx context.Context, m message) error {
	keys, err := s.decodeKeys(m.body)
	if err != nil {
		return err
	} else if m.kind == kindRelease {
		return s.setTickets(ctx, keys, released)
	} else if err := s.setTickets(ctx, keys, s.Tick()); err != nil {
		return err
	}
	return s.tellAbsent(ctx, keys)
}

func (l *lane) decodeKeys(body []byte) ([]change, error) {
	d := l.decoder(body)
	changes := d.changes()
	if slices.ContainsFunc(changes, func(c change) bool {
		return c.interest.Keys == 0 || c.op != opAsk && c.op != opLeave || slices.ContainsFunc(c.values, value.Value.IsNull)
	}) {
		d.fail("it has named what is no key of a table on demand")
	}
	return changes, d.err
}

// released is the ticket of a key that is not held.
const released = 0

func (s *store) setTicket(c change, ticket int64) error {
	key := c.Key(c.row(c.key()))
	was, err := s.Lock(c.interest.Keys, value.Pack(key...))
	var is value.Row
	if ticket != released {
		is = value.Pack(append(key, value.Int(ticket))...)
	}
	if err != nil || is == was {
		return err
	}
	return s.Put(c.interest.Keys, was, is)
}

// tellAbsent sends what the outbox cannot say of keys that have been asked for: that a row was deleted before, so that the
// creator's next write follows the deletion, or that a row which it has is not to be had here.
func (s *store) tellAbsent(ctx context.Context, asked []change) error {
	var absent []change
	err := s.transact(ctx, func() error {
		absent = nil
		for _, c := range asked {
			if told, err := s.absence(c); err != nil {
				return err
			} else if told != nil {
				absent = append(absent, *told)
			}
		}
		return nil
	})
	out := copier{lane: s.lane}
	for i := 0; i < len(absent) && err == nil; i++ {
		err = out.add(ctx, absent[i])
	}
	if err != nil {
		return err
	}
	return out.flush(ctx)
}

func (s *store) absence(c change) (told *change, err error) {
	if err := s.Rights().Check(catalog.Select, c.Relation); err != nil { // its outbox has no rows then
		return nil, err
	}
	var h held
	key := catalog.AppendKey(nil, value.Pack(c.Key(c.row(c.key()))...))
	if h.row, err = s.Peek(c.ID, key); err == nil && h.row == "" {
		h.tombstone, err = s.Peek(c.Versions.Tombstones, key)
	}
	if err != nil || h.tombstone == "" && c.op != opLeave {
		return nil, err
	}
	switch may, err := s.may(catalog.Select, c.cargo, c.key(), h); {
	case err != nil || may && h.row != "":
		return nil, err
	case may && h.tombstone != "":
		return new(c.told(c.key(), state{version: lineage.Of(c.Buried(h.tombstone), s.site)})), nil
	case c.op == opLeave:
		return &c, nil
	}
	return nil, nil
}

func (g *cargo) markKey(key []value.Value) uint64 { return xxhash.Sum64String(g.identify(key)) }

// answerKeySum is the far side of alignAll.
func (l *lane) answerKeySum(ctx context.Context, d *decoder) error {
	g, sum := l.cargo[d.below(len(l.cargo))], d.mark()
	if d.err != nil || g.interest.Keys == 0 {
		return violation("only a table on demand has keys")
	}
	s := l.newStore()
	defer s.Close()
	held, err := s.keysHeld(ctx, g)
	if err != nil {
		return err
	}
	for _, c := range held {
		sum -= g.markKey(c.values)
	}
	if sum%(1<<(8*markBytes)) == 0 {
		return l.wire.send(ctx, kindKeyVerdict, []byte{bucketSame})
	} else if d, err = l.ask(ctx, kindKeyVerdict, []byte{bucketList}, kindKeys); err != nil {
		return err
	}
	wanted, err := l.decodeKeys(d.rest)
	if err != nil {
		return err
	}
	lacking := slices.DeleteFunc(wanted, func(c change) bool {
		_, found := held[c.identify(c.values)]
		delete(held, c.identify(c.values))
		return found
	})
	return cmp.Or(s.setTickets(ctx, slices.Collect(maps.Values(held)), released), s.setTickets(ctx, lacking, s.Tick()))
}

func (s *store) setTickets(ctx context.Context, keys []change, ticket int64) error {
	for some := range slices.Chunk(keys, copyRows) {
		err := s.transact(ctx, func() (err error) {
			for i := 0; i < len(some) && err == nil; i++ {
				err = s.setTicket(some[i], ticket)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// keysHeld returns a change that names each, by what identifies it.
func (s *store) keysHeld(ctx context.Context, g *cargo) (map[string]change, error) {
	held := map[string]change{}
	return held, s.transact(ctx, func() error {
		keys := s.Catalog().Relation(g.interest.Keys)
		if keys == nil {
			return errAgain
		}
		p, err := s.Statement(fmt.Sprintf("SELECT %s FROM %s", keys.Packed(), keys.Quoted()))
		if err != nil {
			return err
		}
		_, err = s.Run(p, nil, func(out []value.Value) error {
			key := g.keyOfTombstone(value.Row(out[0].Str()))
			held[g.identify(key)] = change{cargo: g, values: key}
			return nil
		})
		return err
	})
}
