package engine

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
)

var errLeapt = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
	"the subscription has ended: this node fell behind and caught up from a snapshot, which lacks the events between").
	WithHint("Use CREATE SUBSCRIPTION, whose queue is on every node.")

var errRestored = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "it fell behind and caught up from a snapshot")

// Restore replaces the state with a later one, which a checkpoint wrote. To plain subscriptions that is one commit,
// unless they would miss events. The readers of durable ones go on from where they are.
func (e *Engine) Restore(checkpoint io.Reader) error {
	return e.locked(func() error {
		e.endTaps(errRestored)
		before, suspended, durables := e.Catalog(), e.suspendPlain(), e.durables
		e.forget()
		if err := e.loadAll(bufio.NewReader(checkpoint)); err != nil {
			return err
		}
		e.cutOff(newReview(before, e.Catalog()))
		suspended = slices.DeleteFunc(suspended, func(s *subscription) bool { return s.suspension.Load() == nil })
		for id, was := range durables {
			e.succeed(was, e.durables[id])
		}
		e.graph.Advance(e.graph.Clock, e.clock)
		if err := e.keepNamed(e.blank, e.Catalog(), false); err != nil {
			return err
		} else if err := e.keepPortions(true); err != nil {
			return err
		} else if err := e.keepNamed(e.blank, e.mergeCatalog(), true); err != nil {
			return err
		}
		e.reviveSome(suspended)
		e.finishKeeping()
		e.advance(e.clock)
		e.rest()
		clear(e.dispatches.open[:]) // whatever the shares have to say, they said before the checkpoint
		e.dispatches.urgent.Store(0)
		return nil
	})
}

// suspendPlain returns, oldest first, the plain subscriptions that were running.
func (e *Engine) suspendPlain() (suspended []*subscription) {
	for _, s := range e.subscriptions {
		if s.kept != nil && s.durable() == nil {
			s.suspension.Store(&suspension{result: s.kept.Result(), catalog: e.Catalog(), timed: s.kept.Timed(), leapt: true})
			s.kept, suspended = nil, append(suspended, s)
		}
	}
	slices.SortFunc(suspended, compareAges)
	return suspended
}

// forget empties the logged state, and drops every operator.
func (e *Engine) forget() {
	maps.DeleteFunc(e.tables, func(_ catalog.ID, t *stored) bool { return t.relation.Kind != catalog.SystemView })
	for _, r := range builtInTables {
		e.tables[r.ID] = &stored{relation: r, rows: newSystemTable(r)}
	}
	e.counts, e.streams, e.rules = map[catalog.ID]Count{}, map[catalog.ID]*stream{}, map[catalog.ID]*rule{}
	e.views, e.durables = map[catalog.ID]*view{}, map[catalog.ID]*durable{}
	e.writers, e.timelines, e.stepped = map[writerPool]map[string]Writer{}, nil, time.Time{}
	e.forgetPacts()
	e.merges.forget()
	e.graph = flow.NewGraph((*liveTables)(e))
	e.graph.Room, e.graph.Shelf, e.graph.Wants = e.config.Room, e.config.Shelf, e.config.Wants
}

func (e *Engine) loadAll(r io.Reader) error {
	if err := binary.Read(r, binary.LittleEndian, &e.position); err != nil {
		return err
	}
	var chunk []byte
	for definitions := e.blank; ; {
		var size uint64
		if err := binary.Read(r, binary.LittleEndian, &size); errors.Is(err, io.EOF) || err == nil && size == 0 {
			return nil
		} else if err != nil {
			return err
		}
		chunk = slices.Grow(chunk[:0], int(size))[:size]
		if _, err := io.ReadFull(r, chunk); err != nil {
			return err
		}
		c, err := Decode(chunk)
		if err != nil {
			return err
		}
		definitions = c.catalogAfter(definitions)
		e.catalog.Store(definitions)
		if err := e.store(c); err != nil {
			return err
		}
	}
}

func (e *Engine) load(id catalog.ID, q *Queued) {
	if e.durables[id] == nil {
		e.newDurable(e.named(id), q.Acknowledged)
	}
	e.durables[id].queue.Load(q.Last, q.Records)
}

// succeed passes the reader of a durable subscription to the one that has been loaded in its place, which may be nil.
func (e *Engine) succeed(was, is *durable) {
	if is == nil || is.feed.Name() != was.feed.Name() {
		was.feed.End(errEnded("%q was dropped", was.relation.Name))
		delete(e.subscriptions, was.feed.Name())
		return
	}
	was.queue.Become(is.queue)
	is.queue, is.feed, is.number, is.session = was.queue, was.feed, was.number, was.session
}
