package session

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/census"
	"github.com/heddledb/heddle/internal/placement"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Partition 0's log holds a layout, which says where each other partition is to be. Three loops follow from it. Every
// node keeps the copies that the layout gives it (here). The owner of each partition makes its group's members agree
// with the layout (steer.go). The owner of partition 0 works out the next layout (place.go). Each looks only at how
// things are now, so any of them can be cut short anywhere.

// defaultPartitions keeps the cores of a small machine busy, and can be spread evenly over two or four nodes.
const defaultPartitions = 8

// loneNode is the id of a node that has no log.
const loneNode = "local"

// partitions is this node's part in those other than 0.
type partitions struct {
	db     *Database
	census *census.Census // nil on a lone node
	copies [catalog.MaxPartitions + 1]atomic.Pointer[Database]
	parsed atomic.Pointer[parsedLayout]

	opened  atomic.Bool               // the copies that were on disk have been
	newborn bool                      // there were none
	joined  atomic.Pointer[time.Time] // when partition 0 was first found ready
	ready   atomic.Bool

	mu      sync.Mutex
	changed chan struct{} // nil unless somebody is waiting
}

type parsedLayout struct {
	text string
	*placement.Layout
}

// next returns a channel that is closed when the layout, a copy, an owner or a node may next have changed. Take it before
// looking.
func (ps *partitions) next() <-chan struct{} {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.changed == nil {
		ps.changed = make(chan struct{})
	}
	return ps.changed
}

func (ps *partitions) signal() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.changed != nil {
		close(ps.changed)
		ps.changed = nil
	}
}

// until looks at a condition after each change, and returns once it holds or fails.
func (ps *partitions) until(ctx context.Context, holds func() (bool, error)) error {
	for {
		changed := ps.next()
		if done, err := holds(); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ps.db.life.Done():
			return errClosed
		}
	}
}

// watch calls look now and after each change, until ctx ends.
func (ps *partitions) watch(ctx context.Context, look func()) {
	_ = ps.until(ctx, func() (bool, error) { // it is why it ended
		look()
		return false, context.Cause(ctx)
	})
}

// layout returns the latest that this node has applied, or nil if there are no partitions.
func (ps *partitions) layout() *placement.Layout {
	text, last := ps.db.engine.Placement(), ps.parsed.Load()
	if last == nil || last.text != text {
		last = &parsedLayout{text: text}
		_ = json.Unmarshal([]byte(text), &last.Layout) // it is empty, or was written by Marshal
		ps.parsed.Store(last)
	}
	return last.Layout
}

// node returns this one's id.
func (ps *partitions) node() string {
	if ps.db.replica == nil {
		return loneNode
	}
	return ps.db.replica.Node()
}

// held returns this node's copies, in order.
func (ps *partitions) held() (copies []*Database) {
	for n := range ps.copies {
		if child := ps.copies[n].Load(); child != nil {
			copies = append(copies, child)
		}
	}
	return copies
}

// partition returns this node's copy of one, or nil if it has none that has caught up.
func (db *Database) partition(n int) *Database {
	if n == 0 {
		return db
	}
	child := db.partitions.copies[n].Load()
	if child == nil || !child.tenure.Load().owned && !child.replica.CaughtUp() {
		return nil
	}
	return child
}

// ownerOf returns the name of the node that is thought to own a partition, or "".
func (db *Database) ownerOf(n int) string {
	held, census := db.partition(n), db.partitions.census
	switch {
	case census == nil && held == nil:
		return ""
	case census == nil:
		return db.nodeName()
	case held == db:
		return census.Name(db.replica.Owner())
	case held != nil && held.replica.Owner() != "":
		return census.Name(held.replica.Owner())
	}
	return census.Name(census.Report(n).Owner)
}

// nodeName returns this node's.
func (db *Database) nodeName() string {
	if db.replica == nil {
		return cmp.Or(db.config.Storage.Name, loneNode)
	}
	return db.replica.Name()
}

// start opens the copies that are on disk, and from then on follows the layout.
func (ps *partitions) start() error {
	db := ps.db
	if db.replica != nil {
		var opening errgroup.Group
		held := db.replica.Held()
		for _, n := range held {
			opening.Go(func() error { return ps.open(n) })
		}
		if err := opening.Wait(); err != nil {
			return err
		}
		ps.newborn = len(held) == 0
	}
	if ps.census == nil {
		if err := ps.keep(); err != nil { // a crash may have come between the layout and its copies
			return err
		}
	} else {
		db.chore.Go(func() { ps.census.Run(db.life) })
		db.chore.Go(ps.report)
		db.chore.Go(db.serveCaptures)
	}
	ps.opened.Store(true)
	db.chore.Go(func() {
		ps.watch(db.life, func() {
			if err := ps.keep(); err != nil && db.Err() == nil {
				db.config.Logger.Error("a copy of a partition cannot be made or dropped", "error", err)
				db.tenure.Load().sleep(census.Period, nil)
			}
		})
	})
	return nil
}

// keep gives this node the copies that the layout lists for it, and no others.
func (ps *partitions) keep() error {
	layout := ps.layout()
	if layout == nil {
		return nil
	}
	var changing errgroup.Group
	for i := range layout.Partitions {
		n, wanted := i+1, uint64(0)
		if c := layout.Of(n).On(ps.node()); c != nil {
			wanted = c.Incarnation
		}
		last, open := ps.incarnation(n), ps.copies[n].Load() != nil
		if last <= layout.Version && (wanted > last || open && wanted != last) { // a layout that is being replayed knows less
			changing.Go(func() error { return ps.replace(n, wanted, layout.Of(n).Founders) })
		}
	}
	return changing.Wait()
}

// incarnation returns that of the last copy that this node was given of a partition, or 0.
func (ps *partitions) incarnation(n int) uint64 {
	if r := ps.db.replica; r != nil {
		return r.Incarnation(n)
	} else if ps.copies[n].Load() != nil {
		return placement.FirstVersion
	}
	return 0
}

// replace drops any copy of a partition, and takes an empty one unless its incarnation is 0.
func (ps *partitions) replace(n int, incarnation uint64, founders []string) error {
	r := ps.db.replica
	if r == nil {
		return ps.open(n)
	}
	if old := ps.copies[n].Swap(nil); old != nil {
		ps.signal()
		if err := cmp.Or(old.close(errMoved), r.Drop(n)); err != nil {
			return err
		}
		ps.weigh()
	}
	if incarnation == 0 {
		return nil
	}
	if err := r.Hold(n, incarnation, firstCopies(founders...)); err != nil {
		return err
	}
	return ps.open(n)
}

func firstCopies(nodes ...string) (copies []replica.Copy) {
	for _, node := range nodes {
		copies = append(copies, replica.Copy{Node: node, Incarnation: placement.FirstVersion})
	}
	return copies
}

// weigh brings the figure for the memory in use up to date, if placement goes by it.
func (ps *partitions) weigh() {
	if ps.db.memory != nil {
		runtime.GC()
	}
}

// open starts a copy that this node has been given.
func (ps *partitions) open(n int) (err error) {
	root := ps.db
	child := newDatabase(root.config, root, n)
	if root.replica != nil {
		if child.replica, err = root.replica.OpenGroup(n, machine{child.engine, child.applied}); err != nil {
			child.end(err)
			return err
		}
	}
	child.turn(ps.census == nil)
	ps.copies[n].Store(child)
	if ps.census != nil {
		child.replica.OnOwnership(child.turn)
		if child.chore.Go(func() { ps.attend(child) }); !root.config.ManualClock {
			child.chore.Go(child.remindOwner)
		}
	}
	child.chore.Go(child.doChores)
	ps.signal()
	return nil
}

// attend passes on the news of a copy's group.
func (ps *partitions) attend(child *Database) {
	if child.replica.AwaitReady(child.life) == nil && child.replica.Self().Incarnation > placement.FirstVersion {
		ps.weigh()
	}
	for child.life.Err() == nil {
		changed := child.replica.Changed()
		ps.signal()
		select {
		case <-changed:
		case <-child.life.Done():
		}
	}
}

// each does something to all of this node's copies at once, and returns the first failure.
func (ps *partitions) each(do func(*Database) error) error {
	var all errgroup.Group
	for _, child := range ps.held() {
		all.Go(func() error { return do(child) })
	}
	return all.Wait()
}

// startPartitions makes them, unless that has been done, and returns how many there are once each has an owner. It is for
// the owner of partition 0.
func (db *Database) startPartitions(ctx context.Context) (int, error) {
	ps := db.partitions
	layout, err := db.tenure.Load().changeLayout(func(layout *placement.Layout) (*placement.Layout, error) {
		if layout != nil {
			return nil, nil
		}
		return ps.found(cmp.Or(db.config.Partitions, defaultPartitions))
	})
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, foundingPatience, errNoOwner)
	defer cancel()
	return len(layout.Partitions), ps.until(ctx, func() (bool, error) {
		for i := range layout.Partitions {
			if db.ownerOf(i+1) == "" {
				return false, db.Err()
			}
		}
		return true, nil
	})
}

// foundingPatience allows for a slow disk, as each copy takes a few syncs.
const foundingPatience = 30 * time.Second

func (ps *partitions) found(count int) (*placement.Layout, error) {
	if ps.census == nil {
		return placement.Alone(count, ps.node()), nil
	}
	if layout := placement.Found(count, ps.census.Cluster(0, time.Time{})); layout != nil {
		return layout, nil
	}
	return nil, errNoOwner
}

// awaitReady returns once this node's copies have caught up for the first time. A new node also waits for those that it
// is given in place of lost ones, so that the next node may then be stopped. It soon gives up on a partition with no owner.
func (ps *partitions) awaitReady(ctx context.Context) error {
	if ps.census == nil || ps.ready.Load() {
		return nil
	}
	ps.joined.CompareAndSwap(nil, new(time.Now()))
	if ps.until(ctx, func() (bool, error) { return ps.caughtUp(time.Since(*ps.joined.Load()) > ownerPatience), nil }) != nil {
		return sqlerr.New(sqlerr.CannotConnectNow, "this node's copies of the partitions have not yet caught up")
	}
	ps.ready.Store(true)
	return nil
}

func (ps *partitions) caughtUp(impatient bool) bool {
	layout := ps.layout()
	if layout == nil {
		return true
	}
	cluster := ps.census.Cluster(len(layout.Partitions), time.Time{})
	filling := ps.newborn
	for i, p := range layout.Partitions {
		switch c, owned := p.On(ps.node()), cluster.Reports[i].Owner != ""; {
		case !owned && !impatient:
			return false
		case !owned || c == nil || c.Leaving:
		case c.Joining:
			filling = true
		case ps.db.partition(i+1) == nil:
			return false
		}
	}
	return !filling || !layout.Restoring(cluster)
}
