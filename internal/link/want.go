package link

import (
	"context"

	"github.com/heddledb/heddle/internal/lineage"
)

// place is that of a change in a batch.
type place struct{ unit, change int }

// askWhole has the sender give all the columns of the patches, from a unit on, that will have nothing to be laid over. If that
// has been foreseen wrongly before, it asks for all.
func (r *receiver) askWhole(ctx context.Context, b *batch, from int, all bool) error {
	var places []place
	err := r.transact(ctx, func() (err error) {
		places, err = r.baseless(b, from, all)
		return err
	})
	if err != nil || places == nil {
		return err
	}
	e := r.encoder()
	e.number(r.received)
	e.number(len(places))
	for _, p := range places {
		e.number(p.unit)
		e.number(p.change)
	}
	if err := r.wire.send(ctx, kindWant, e.out); err != nil {
		return err
	}
	body, err := take(ctx, r.supplies)
	if err != nil {
		return err
	}
	d := r.decoder(body)
	whole := d.changes()
	if len(whole) != len(places) {
		d.fail("it has not sent the rows that were asked for")
	}
	for i := 0; i < len(places) && d.err == nil; i++ {
		if c := &b.units[places[i].unit].changes[places[i].change]; whole[i].op == opPut && whole[i].cargo == c.cargo {
			*c = whole[i]
		} else {
			d.fail("it has not sent a whole row")
		}
	}
	return d.err
}

func (r *receiver) baseless(b *batch, from int, all bool) (places []place, err error) {
	expected := map[string]lineage.Version{}
	for i := from; i < len(b.units); i++ {
		for j, c := range b.units[i].changes {
			key := c.identify(c.values)
			have, found := expected[key]
			if !found && c.op == opPatch {
				if have, _, err = r.peek(c.cargo, c.key()); err != nil {
					return nil, err
				}
			}
			fits := have.Origin == c.base && have.Origin.Time != 0 || c.plain && have.Origin.Site == r.peer
			if c.op == opPatch && (!fits && (c.plain || have.Choose(c.version) != lineage.Keep) || all) {
				places = append(places, place{i, j})
			} else if c.plain {
				have.Origin.Site = r.peer
			} else if c.op == opPut || fits {
				have = c.version
			}
			expected[key] = have
		}
	}
	return places, nil
}

// supply answers the other end's askWhole.
func (l *lane) supply(ctx context.Context) error {
	for {
		body, err := take(ctx, l.wants)
		if err != nil {
			return err
		}
		d := l.decoder(body)
		b := l.flight.batch(d.unsigned())
		if b == nil {
			return violation("it asks about a batch that it has answered")
		}
		var whole []change
		for count := d.count(); len(whole) < count && d.err == nil; {
			changes := b.units[d.below(len(b.units))].changes
			whole = append(whole, changes[d.below(len(changes))].whole())
		}
		if d.err != nil {
			return d.err
		}
		e := l.encoder()
		e.changes(whole)
		if err := l.wire.send(ctx, kindSupply, e.out); err != nil {
			return err
		}
	}
}
