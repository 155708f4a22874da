package session

import (
	"context"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/census"
	"github.com/heddledb/heddle/internal/placement"
	"github.com/heddledb/heddle/internal/replica"
)

// loadSmoothing is the weight of the last period in a partition's load, so that a burst of a second or two moves nothing.
const loadSmoothing = 0.2

// steer has the group of a partition follow the layout, for as long as this node owns it.
func (t *tenure) steer() {
	db, ps := t.db, t.db.root.partitions
	ps.watch(t.life, func() {
		layout := ps.layout()
		if layout == nil || db.replica.Term() == 0 {
			return
		}
		action, whom, settled := layout.Steer(db.number, ps.node(), t.members())
		if settled && t.settled.Swap(layout.Version) != layout.Version {
			ps.signal()
		}
		if action == placement.Rest {
			return
		}
		if t.act(action, replica.Copy{Node: whom.Node, Incarnation: whom.Incarnation}) != nil {
			t.sleep(census.Period/2, nil)
		}
		ps.signal()
	})
}

func (t *tenure) members() (members []placement.Member) {
	for _, standing := range t.db.replica.Roll() {
		m := placement.Member{Node: standing.Node, Incarnation: standing.Incarnation, Voter: standing.Voter, Health: placement.Down}
		if standing.InTouch {
			m.Health = t.db.root.partitions.census.Health(t.db.number, standing.Copy)
		}
		members = append(members, m)
	}
	return members
}

func (t *tenure) act(action placement.Action, whom replica.Copy) error {
	switch group := t.db.replica; action {
	case placement.Enrol:
		return group.Enrol(whom)
	case placement.Promote:
		return group.Promote(whom)
	case placement.Dismiss:
		return group.Dismiss(whom)
	default:
		defer t.drain(t.life)()
		if err := group.HandOverTo(t.db.life, whom); err != nil || t.life.Err() != nil {
			return err
		}
		return errNoOwner // the heir was out of touch
	}
}

// report keeps the other nodes told of this one's copies: of a change at once, and of their rows and load each period.
func (ps *partitions) report() {
	ticker := time.NewTicker(census.Period)
	defer ticker.Stop()
	var told []census.Copy
	for due := false; ; {
		changed := ps.next()
		if copies := ps.describe(); !slices.Equal(copies, told) || due && ps.layout() != nil {
			told = slices.Clone(copies)
			ps.census.Publish(ps.measure(copies, due))
		}
		select {
		case <-changed:
			due = false
		case <-ticker.C:
			due = true
		case <-ps.db.life.Done():
			return
		}
	}
}

func (ps *partitions) describe() (copies []census.Copy) {
	for _, child := range ps.held() {
		c := census.Copy{Partition: child.number, Incarnation: child.replica.Self().Incarnation, CaughtUp: child.replica.CaughtUp()}
		if t := child.tenure.Load(); t.owned {
			c.Term, c.Settled = child.replica.Term(), t.settled.Load()
		}
		copies = append(copies, c)
	}
	return copies
}

// measure completes a status. A new owner goes on from the load of the last, or else every move would call for another.
func (ps *partitions) measure(copies []census.Copy, periodEnded bool) census.Status {
	for i := range copies {
		c := &copies[i]
		if child := ps.copies[c.Partition].Load(); child != nil && c.Term > 0 {
			c.Rows, c.Load = child.engine.Rows(), ps.census.Report(c.Partition).Load
			if periodEnded {
				c.Load += loadSmoothing * (float64(child.tenure.Load().entered.Swap(0))/census.Period.Seconds() - c.Load)
			}
		}
	}
	status := census.Status{Node: ps.node(), Copies: copies}
	status.UsedBytes, status.LimitBytes = ps.db.memory.Data()
	return status
}

// handOver passes on one log, if this node owns it, and takes it no more.
func (db *Database) handOver(ctx context.Context) error {
	defer db.tenure.Load().drain(ctx)()
	return db.replica.HandOver(ctx)
}
