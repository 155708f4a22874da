package link

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// maxOrders is how many a lane may have sent that have had no answer. It is several times what its caches' workers place.
const maxOrders = 64

// order has the far side hold some keys, or release them.
type order struct {
	kind kind
	*cargo
	keys     []value.Row
	answered chan struct{} // is closed once all that the far side had for them is durable here
}

// orders are those of one end of a lane. The far side takes them one after another, and answers each with a batch.
type orders struct {
	placed  chan *order  // at the creator
	awaited chan *order  // likewise
	missed  atomic.Bool  // likewise: one was given up before it was sent
	taken   chan message // at the far side
}

func newOrders() *orders {
	return &orders{placed: make(chan *order), awaited: make(chan *order, maxOrders), taken: make(chan message, maxOrders)}
}

// line is a table's way to the far side, over one connection.
type line struct {
	*orders
	*cargo
}

// place reports whether an order will be sent, and so before any later one.
func (l *line) place(ctx context.Context, lost <-chan struct{}, o *order) bool {
	o.answered = make(chan struct{})
	select {
	case l.placed <- o:
		return true
	case <-ctx.Done():
		l.missed.Store(true)
	case <-lost:
	}
	return false
}

// hold reports whether the far side has answered for some keys.
func (l *line) hold(ctx context.Context, lost <-chan struct{}, keys []value.Row) bool {
	o := &order{kind: kindHold, cargo: l.cargo, keys: keys}
	if !l.place(ctx, lost, o) || !l.demand.note(l, keys) {
		return false
	}
	select {
	case <-o.answered:
		return true
	case <-ctx.Done():
	case <-lost:
	}
	return false
}

// attach makes the lane the line of its tables on demand, until detach is called.
func (l *lane) attach(all demands) (detach func()) {
	for _, g := range l.cargo {
		if g.demand = all[g.ID]; g.demand != nil {
			g.demand.set(&line{l.orders, g}, nil)
		}
	}
	return func() {
		for _, g := range l.onDemand() {
			g.demand.set(nil, nil)
		}
	}
}

func (l *lane) onDemand() []*cargo {
	return slices.DeleteFunc(slices.Clone(l.cargo), func(g *cargo) bool { return g.demand == nil })
}

// sendOrders is a job of the creator's.
func (l *lane) sendOrders(ctx context.Context) error {
	s, tables := l.newStore(), l.onDemand()
	defer s.Close()
	for missed := true; ; missed = l.orders.missed.Swap(false) {
		for i := 0; i < len(tables) && missed; i++ {
			if err := l.adoptAll(ctx, tables[i]); err != nil {
				return err
			}
		}
		o, err := take(ctx, l.orders.placed)
		if err != nil {
			return err
		}
		changes := o.named(o.keys)
		if o.kind == kindHold {
			err = s.transact(ctx, func() error { return s.date(changes) })
		}
		e := l.encoder()
		if e.changes(changes); err != nil {
			return err
		} else if err := cmp.Or(give(ctx, l.orders.awaited, o), l.wire.send(ctx, o.kind, e.out)); err != nil {
			return err
		}
	}
}

// named returns a change that only names each of some keys. It leaves out those that their columns cannot hold, which a query
// may look for but no row has.
func (g *cargo) named(keys []value.Row) (changes []change) {
	var binary []byte
	for _, key := range keys {
		values, fits := key.AppendValues(nil), true
		for i, v := range values {
			binary = value.AppendBinary(binary[:0], v, g.column(i).Type)
			read, err := value.ParseBinary(binary, g.column(i).Type.Plain())
			fits = fits && err == nil && value.Compare(read, v) == 0
		}
		if fits {
			changes = append(changes, change{cargo: g, op: opAsk, values: values})
		}
	}
	return changes
}

// date turns the change for each row that the far side has had into the one that it is to send back if it has it no longer.
func (s *store) date(changes []change) error {
	for i, c := range changes {
		if v, found, err := s.peek(c.cargo, c.key()); err != nil {
			return err
		} else if found && s.echoes(v) {
			changes[i].op, changes[i].version = opLeave, v
		}
	}
	return nil
}

// answer takes the batch that follows all that the far side had for the oldest order. If changes have been lost, the rows may be
// among them. The order is then left for the next connection, which is about to be made.
func (r *receiver) answer(ctx context.Context) error {
	select {
	case o := <-r.orders.awaited:
		err := r.AwaitCommits(ctx)
		if err == nil && r.post.Notes()[o.note()] == o.compared {
			close(o.answered)
		}
		return err
	default:
		return violation("it has answered an order that was not sent")
	}
}

// eachRow passes yield the key of each committed row of a table on demand. It returns the table's roster.
func (l *lane) eachRow(g *cargo, yield func(key, row value.Row, standing catalog.Standing)) (table.Reader, error) {
	if g.Cache == nil {
		return nil, errAgain
	}
	rows, roster, err := l.post.Cached(g.Relation)
	if err != nil {
		return nil, errAgain
	}
	rows.Scan(0, table.Span{}, false, func(row value.Row) bool {
		key := value.Pack(g.Key(row)...)
		yield(key, row, catalog.EntryOf(roster.Get(0, catalog.AppendKey(nil, key)), g.keys).Standing)
		return true
	})
	return roster, nil
}

// adoptAll is adopt for all the rows that it may have passed over: those from before the link, and those of a lost connection.
func (l *lane) adoptAll(ctx context.Context, g *cargo) error {
	var keys []value.Row
	_, err := l.eachRow(g, func(key, _ value.Row, standing catalog.Standing) {
		if standing != catalog.Fresh {
			keys = append(keys, key)
		}
	})
	if err != nil {
		return err
	}
	return l.want(ctx, g, keys)
}

// heldKeys returns, in order, those that the far side is to hold when the lane begins. A row that it has not had is in the outbox,
// and is adopted once it has gone, unless the two have yet to meet.
func (l *lane) heldKeys(g *cargo) ([]value.Row, error) {
	g.demand.mu.Lock()
	held := maps.Clone(g.demand.asked)
	g.demand.mu.Unlock()
	eras, _, _ := strings.Cut(g.compared, " ")
	first := !strings.HasPrefix(l.post.Notes()[g.note()], eras+" ")
	roster, err := l.eachRow(g, func(key, row value.Row, _ catalog.Standing) {
		if first || l.echoes(g.version(row, l.site)) {
			held[key] = struct{}{}
		}
	})
	if err != nil {
		return nil, err
	}
	roster.Scan(0, table.Span{}, false, func(row value.Row) bool {
		if catalog.EntryOf(row, g.keys).Standing.Answered() {
			held[value.Pack(row.AppendValues(nil)[:g.keys]...)] = struct{}{}
		}
		return true
	})
	var a, b []byte
	compare := func(x, y value.Row) int {
		a, b = catalog.AppendKey(a[:0], x), catalog.AppendKey(b[:0], y)
		return bytes.Compare(a, b)
	}
	return slices.CompactFunc(slices.SortedFunc(maps.Keys(held), compare), func(x, y value.Row) bool { return compare(x, y) == 0 }), nil
}

// alignAll has the far side hold just the keys that are held here. They differ if orders were lost with a connection, or if either
// site has been restored. The rows are then compared too.
func (l *lane) alignAll(ctx context.Context) error {
	s := l.newStore()
	defer s.Close()
	for _, g := range l.onDemand() {
		keys, err := l.heldKeys(g)
		if err != nil {
			return err
		}
		changes, sum := g.named(keys), uint64(0)
		for _, c := range changes {
			sum += g.markKey(c.values)
		}
		e := l.encoder()
		e.number(g.number)
		e.mark(sum)
		d, err := l.ask(ctx, kindKeySum, e.out, kindKeyVerdict)
		if err != nil {
			return err
		} else if d.take(1)[0] == bucketSame && d.err == nil {
			continue
		} else if err := s.distrust(ctx, []*cargo{g}); err != nil {
			return err
		}
		e = l.encoder()
		e.changes(changes)
		if err := l.wire.send(ctx, kindKeys, e.out); err != nil {
			return err
		}
	}
	return nil
}
