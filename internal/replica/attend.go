package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	reportPeriod = 250 * time.Millisecond
	// joinPause is the time between attempts while a node is starting.
	joinPause = 50 * time.Millisecond
	// quietTime is how long a node waits for the cluster before it logs why, and then between two such lines.
	quietTime = 3 * time.Second
)

// A report is what each node keeps telling the owner. The first asks for admission.
type report struct {
	Card    card
	Cluster string
	Veteran bool // it has been a member, so if it is none now it was removed
	State   State
}

var errRemoved = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this node has been removed from its cluster").
	WithHint("Stop it. To have it join again, start it with an empty directory.")

// attend is a node's life in the cluster: it finds or founds it, is admitted, catches up, and keeps reporting.
func (c *cluster) attend() {
	r := c.replica
	var l line
	entered, troubled, logged := c.identity().Cluster != "", time.Now(), ""
	for owning := false; r.Err() == nil; {
		var err error
		if !entered {
			err = c.enter()
			entered = err == nil
		}
		reign, period := c.currentReign(), reportPeriod
		if entered {
			if !owning {
				owning = true
				close(c.entered)
			}
			err = c.checkIn(&l, reign)
			entered = r.hasData() || err == nil // with none of its log, the node is not yet bound to this cluster
		}
		if err == nil {
			troubled, logged = time.Now(), ""
		} else if cause := sqlerr.From(err); r.Err() == nil && time.Since(troubled) > quietTime && cause.Message != logged {
			r.config.Logger.Warn("waiting for the cluster", "reason", cause.Message, "hint", cause.Hint)
			troubled, logged = time.Now(), cause.Message
		}
		if c.ready.Err() != nil {
			c.setBookmark(r.applier.applied.Load())
		} else if logged == "" {
			period = joinPause
		}
		bell.Pause(reign.life, period)
	}
}

// checkIn reports to the owner, and takes the next step towards being ready.
func (c *cluster) checkIn(l *line, reign *reign) error {
	r := c.replica
	if err := c.report(c.life, l, reign); err != nil || c.ready.Err() != nil {
		return err
	}
	started := time.Now()
	if err := r.Confirm(c.life); err != nil || time.Since(started) > heartbeatTimeout {
		return err // or else more has been written while it caught up
	}
	c.caughtUp.Store(true)
	up := 0
	for _, m := range r.Members() {
		if m.State == Up {
			up++
		} else if m.Self {
			return nil
		}
	}
	if up < c.awaited {
		return notYet("%d of the %d first members have joined", up, c.awaited)
	}
	if err := r.log.put(veteranVariable, "yes"); err != nil {
		return err
	}
	c.veteran.Store(true)
	c.setBookmark(r.applier.applied.Load())
	c.becomeReady()
	return nil
}

func (c *cluster) report(ctx context.Context, l *line, reign *reign) error {
	ctx, release := either(ctx, reign.life)
	defer release()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	owner, err := c.findOwner(ctx, reign)
	if err != nil {
		return err
	}
	own := report{Card: c.self, Cluster: c.identity().Cluster, Veteran: c.veteran.Load(), State: Joining}
	if c.leaving.Load() {
		own.State = Leaving
	} else if c.caughtUp.Load() {
		own.State = Up
	}
	answer, err := c.ask(ctx, l, owner, request{Report: &own})
	if err != nil {
		if cause := sqlerr.From(err); cause.Code == errRemoved.Code {
			c.setBookmark(0)
			return c.replica.fuse.blow(cause)
		}
		return err
	}
	c.reported.Store(new(time.Now()))
	_ = c.lag.check(c.replica.applier, answer.Index) // Ready tells of it
	if owner.ID != c.self.ID {
		c.setStates(answer.States)
	}
	return nil
}

// findOwner asks around if no leader is calling this node, which may be new, removed, or at a new address.
func (c *cluster) findOwner(ctx context.Context, reign *reign) (card, error) {
	if server, known := c.member(reign.owner); known {
		return parseCard(server.Address), nil
	}
	addresses := c.listed()
	for _, server := range c.servers() {
		if server.ID != c.self.ID {
			addresses = append(addresses, parseCard(server.Address).Address)
		}
	}
	slices.Sort(addresses)
	answers, err := survey(ctx, c.port, slices.Compact(addresses))
	for _, s := range answers {
		switch {
		case s.Cluster == c.identity().Cluster && s.Owner.ID != "":
			return s.Owner, nil
		case s.Cluster != c.identity().Cluster && s.Cluster != "":
			err = sqlerr.New(sqlerr.CannotConnectNow, "the node at %s belongs to another cluster", s.Card.Address).
				WithHint("After a forced recovery, every node but the survivor must start with an empty directory.")
		}
	}
	if reign.hopeless() && ctx.Err() == nil {
		c.setStates(c.guessStates(answers))
	}
	return card{}, cmp.Or(err, error(errNoOwner))
}

// guessStates stands in for the owner's view while there is none: a member is down unless it has answered this node.
func (c *cluster) guessStates(answers []*status) map[raft.ServerID]State {
	states := map[raft.ServerID]State{}
	for _, server := range c.servers() {
		if server.ID != c.self.ID && !slices.ContainsFunc(answers, func(s *status) bool { return s.Card.ID == server.ID }) {
			states[server.ID] = Down
		} else if states[server.ID] = c.state(server.ID); states[server.ID] == Down {
			states[server.ID] = Joining
		}
	}
	return states
}
