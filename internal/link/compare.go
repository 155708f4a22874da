package link

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// The creator compares a relation with the far side's when they first meet, and whenever changes may have been missed. No outbox
// flows meanwhile, so all that is written from then on follows.

// outOfStep stands in a note for the columns that were compared, when changes have been missed since.
const outOfStep = "out of step"

// copyRows is how many rows of a comparison a transaction takes, and so bounds how long it holds their locks.
const copyRows = 1000

// What the far side says of a bucket. The values are part of the protocol.
const (
	bucketSame  = 0
	bucketSplit = 1
	bucketList  = 2 // the creator is to send its marks
	bucketBare  = 3 // the far side has no row in it
)

func comparedNote(in catalog.Interest) string {
	return fmt.Sprintf("compared %d %d", in.Relation, in.Priority)
}

func (g *cargo) note() string { return comparedNote(g.interest) }

// setCompared notes the eras in which a relation has been compared, with its columns then or outOfStep.
func (s *store) setCompared(g *cargo, columns string) error {
	eras, _, _ := strings.Cut(g.compared, " ")
	if columns == outOfStep {
		if was, err := s.Note(s.record.ID, g.note()); err != nil || !strings.HasPrefix(was, eras+" ") {
			return err
		}
	}
	return s.SetNote(s.record.ID, g.note(), eras+" "+columns)
}

func (s *store) setAllCompared(all []*cargo, columns string) (err error) {
	for i := 0; i < len(all) && err == nil; i++ {
		err = s.setCompared(all[i], columns)
	}
	return err
}

// distrust has some relations compared on the next connection.
func (s *store) distrust(ctx context.Context, all []*cargo) error {
	if s.link.Accepted() {
		return violation("only the far side tells of a gap")
	}
	return s.transact(ctx, func() error { return s.setAllCompared(all, outOfStep) })
}

func (l *lane) compareAll(ctx context.Context) error {
	s := l.newStore()
	defer s.Close()
	defer l.comparison.Store(nil)
	for _, g := range l.cargo {
		noted := l.post.Notes()[g.note()]
		if g.stream() || noted == g.compared {
			continue
		}
		l.status.set(l.priority, comparing)
		eras, columns, _ := strings.Cut(g.compared, " ")
		c := &comparison{survey: survey{store: s, cargo: g, salt: rand.Uint64N(1 << (8 * markBytes))}, first: !strings.HasPrefix(noted, eras+" ")}
		c.told = map[string][]value.Value{}
		l.comparison.Store(c)
		if err := c.run(ctx); err != nil {
			return err
		} else if l.recompare.Load() { // a row did not fit, and may once the outbox is empty
			columns = outOfStep
		}
		if err := s.transact(ctx, func() error { return s.SetNote(l.record.ID, g.note(), eras+" "+columns) }); err != nil {
			return err
		}
	}
	return nil
}

// comparison is the creator's part in one.
type comparison struct {
	survey
	// first says that the sites have not been in step before, so that a row which the far side lacks is news to it. Otherwise it
	// has been deleted there, unless it is in the outbox.
	first bool

	mu   sync.Mutex
	told map[string][]value.Value // the keys of the rows that the far side has sent and that were not just taken
	// blocked is the rows whose unique values others held when they arrived. Those may yet change or go, so these are taken last.
	blocked []change
}

// postpone reports whether it has kept for later a unit that met an error. It may be called on nil.
func (c *comparison) postpone(changes []change, err error) bool {
	if c == nil || !sqlerr.Is(err, sqlerr.UniqueViolation) {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.blocked = append(c.blocked, changes...)
	return true
}

// note is told of each other unit that arrives, and how it came out if it did. It may be called on nil.
func (c *comparison) note(changes []change, merges []merge) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(merges) == 1 && merges[0].op == opPut && merges[0].alike(merges[0].next.values, merges[0].values) &&
		(merges[0].plain || merges[0].next.version.Origin == merges[0].version.Origin) {
		return
	}
	c.told[changes[0].identify(changes[0].values)] = changes[0].key()
}

func (c *comparison) run(ctx context.Context) error {
	e := c.encoder()
	e.number(c.number)
	e.mark(c.salt)
	if err := c.wire.send(ctx, kindSurvey, e.out); err != nil {
		return err
	}
	lacked, err := c.lacked(ctx)
	if err != nil {
		return err
	}
	unsent, err := c.unsentKeys(ctx)
	if err != nil {
		return err
	}
	blocked := map[string]change{} // a transaction that was tried again has given some twice
	for _, b := range c.blocked {
		key := b.identify(b.values)
		blocked[key], unsent[key] = b, true
	}
	if err := c.sendTold(ctx, unsent); err != nil { // first, since a delete may free a unique value
		return err
	} else if err := c.sendLacked(ctx, lacked, unsent); err != nil {
		return err
	} else if err := c.flight.drain(ctx); err != nil || len(blocked) == 0 {
		return err
	}
	return c.transact(ctx, func() error { return c.takeAll(slices.Collect(maps.Values(blocked)), copied) })
}

// lacked returns the marks of the rows that the far side does not have as they are here. By then it has sent those of its own.
func (c *comparison) lacked(ctx context.Context) (map[uint64]bool, error) {
	all, err := c.take(ctx)
	if err != nil {
		return nil, err
	}
	lacked := map[uint64]bool{}
	var listed []entry
	for buckets := []bucket{all}; buckets != nil; {
		e := c.encoder()
		for _, b := range buckets {
			if e.number(len(b.entries)); len(b.entries) > 0 {
				e.mark(b.sum())
			}
		}
		d, err := c.ask(ctx, kindSums, e.out, kindVerdicts)
		if err != nil {
			return nil, err
		}
		var parts []bucket
		for _, b := range buckets {
			switch verdict := d.take(1)[0]; {
			case verdict == bucketSplit && b.divisible() && len(b.entries) > leafRows:
				parts = b.appendParts(parts)
			case verdict == bucketList:
				listed = append(listed, b.entries...)
			case verdict == bucketBare:
				for _, entry := range b.entries {
					lacked[entry.mark] = true
				}
			case verdict != bucketSame:
				d.fail("a bucket cannot be split")
			}
		}
		if buckets = parts; d.err != nil {
			return nil, d.err
		}
	}
	e := c.encoder()
	for _, entry := range listed {
		e.mark(entry.mark)
	}
	d, err := c.ask(ctx, kindMarks, e.out, kindLacks)
	if err != nil {
		return nil, err
	}
	bits := d.take((len(listed) + 7) / 8)
	for i, entry := range listed {
		if bits[i/8]>>(i%8)&1 != 0 {
			lacked[entry.mark] = true
		}
	}
	return lacked, d.err
}

func (l *lane) ask(ctx context.Context, k kind, body []byte, answer kind) (*decoder, error) {
	if err := l.wire.send(ctx, k, body); err != nil {
		return nil, err
	}
	return l.expect(ctx, answer)
}

// unsentKeys returns those that have changes in the outbox. They are left to it, so that transactions stay whole and in order.
func (c *comparison) unsentKeys(ctx context.Context) (map[string]bool, error) {
	outboxes, err := c.openOutboxes(ctx, c.store)
	if err != nil {
		return nil, err
	}
	defer closeAll(outboxes)
	keys := map[string]bool{}
	for _, o := range outboxes {
		if !slices.Contains(o.cargo, c.cargo) || c.plain {
			continue
		}
		if _, err := o.read(func(queued *commit) bool {
			for _, d := range queued.deltas {
				if told, _ := c.tell(d); told != nil && d.cargo == c.cargo {
					keys[d.identify(d.key)] = true
				}
			}
			return true
		}); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// sendLacked goes through the rows that the far side lacks and has not sent in another form. It sends those that are news,
// and asks what has become of the others.
func (c *comparison) sendLacked(ctx context.Context, lacked map[uint64]bool, unsent map[string]bool) error {
	if len(lacked) == 0 && (c.first || !c.filtered) {
		return nil
	}
	out := copier{lane: c.lane}
	var gone []change
	err := c.scan(ctx, func(f found) error {
		if !lacked[f.mark] && f.wanted {
			return nil
		}
		key := c.identify(f.values)
		_, told := c.told[key]
		switch {
		case c.plain && c.sends:
			return out.add(ctx, c.cargo.told(nil, f.state))
		case unsent[key] || told:
		case c.plain:
			gone = append(gone, c.cargo.told(f.values[:c.keys], state{}))
		case c.sends && f.wanted && (c.first || !c.receives):
			put := c.cargo.told(nil, f.state)
			put.review = c.receives && c.filtered
			return out.add(ctx, put)
		case c.receives && !c.first && (c.echoes(f.version) || c.sends && (f.wanted || f.version.Peer == c.peer)):
			return out.add(ctx, change{cargo: c.cargo, op: opAsk, version: f.version, values: f.values[:c.keys]})
		}
		return nil
	})
	for some := range slices.Chunk(gone, copyRows) {
		err = cmp.Or(err, c.transact(ctx, func() error { return c.salvage(some, copied) }))
	}
	return cmp.Or(err, out.flush(ctx))
}

// sendTold answers the rows that the far side has sent in vain, with what is here in their place.
func (c *comparison) sendTold(ctx context.Context, unsent map[string]bool) error {
	if !c.sends {
		return nil
	}
	out := copier{lane: c.lane}
	for id, key := range c.told {
		answer, skip := c.cargo.told(key, state{}), unsent[id]
		if c.plain { // the row is gone from the view, or else has been sent
			_, skip = slices.BinarySearchFunc(c.entries, c.hash(key), func(e entry, hash uint64) int { return cmp.Compare(e.hash, hash) })
		} else if err := c.transact(ctx, func() error {
			h, err := c.hold(c.cargo, key)
			answer, skip = c.cargo.told(key, h.state), skip || h.version.Origin.Time == 0
			return err
		}); err != nil {
			return err
		}
		if !skip {
			if err := out.add(ctx, answer); err != nil {
				return err
			}
		}
	}
	return out.flush(ctx)
}

// copier sends the changes of a comparison, each as a unit of its own.
type copier struct {
	*lane
	parcel *parcel
}

func (c *copier) add(ctx context.Context, one change) error {
	if c.parcel == nil {
		c.parcel = &parcel{batch: &batch{flags: loose | copied}}
	}
	if c.parcel.add(unit{changes: []change{one}}); c.parcel.bytes < batchBytes && len(c.parcel.units) < copyRows {
		return nil
	}
	return c.flush(ctx)
}

func (c *copier) flush(ctx context.Context) error {
	p := c.parcel
	if c.parcel = nil; p == nil {
		return nil
	}
	return c.dispatch(ctx, p)
}
