package connector

import (
	"context"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/session"
)

const (
	// removalPatience bounds one try, which holds up a node that is closing.
	removalPatience = 5 * time.Second
	// longestRemovalPause is the most between tries, whose far side may be gone for good.
	longestRemovalPause = time.Minute
)

// leave notes how to remove what a connector makes on the far side, and the statements that do so by hand.
func (o *options) leave(remove func(context.Context) error, statements string) {
	o.remove = remove
	if c := o.relation.Connector; c.Removal == "" { // else it is in a catalog, and must not be written
		c.Removal = statements
	}
}

// Remove follows the dropping of a relation that had a duty. It tries at least once, and then until ctx ends.
func (program Program) Remove(ctx context.Context, p *session.Post) {
	if p.Relation.Connector == nil || p.Relation.Connector.Removal == "" {
		return
	}
	o, _, invalid := program.load(p)
	try := func() error {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), removalPatience)
		defer cancel()
		return o.conceal(o.remove(brief))
	}
	err := invalid
	if invalid == nil {
		if err = try(); err == nil {
			return
		}
	}
	p.Logger.Error("it has been dropped, but what it made on the far side remains, and may fill the disk there",
		"error", err, "run_there", p.Relation.Connector.Removal)
	for pause := time.Second; invalid == nil; pause = min(2*pause, longestRemovalPause) {
		if bell.Sleep(ctx, pause) != nil {
			return
		}
		if try() == nil {
			p.Logger.Info("what it made on the far side has now been removed")
			return
		}
	}
}
