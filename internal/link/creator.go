package link

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
)

const (
	// againPause keeps two sites that never agree from taking all of each other's time.
	againPause = 20 * time.Millisecond
	// followPause is how often the variables of the interests are looked at, and movePause how often at most the far side is
	// told. It then goes through all the rows that the lane carries.
	followPause = 100 * time.Millisecond
	movePause   = time.Second
)

// Duty returns the work for either end of a link.
func (site *Site) Duty(r *catalog.Relation) session.Duty {
	if r.Link.Accepted() {
		return site.host
	}
	var tables demands
	return func(ctx context.Context, p *session.Post) error {
		if tables == nil {
			tables = serveDemands(ctx, p)
		}
		return site.keep(ctx, p, tables)
	}
}

// keep is the creator's duty. All its lanes end if one fails.
func (site *Site) keep(ctx context.Context, p *session.Post, tables demands) error {
	c := &creator{site: site, post: p, demands: tables, status: newStatus(), pacer: newPacer(p.Relation.Link.Bandwidth)}
	lanes, together := errgroup.WithContext(ctx)
	var publishing sync.WaitGroup
	shown, stop := context.WithCancel(context.WithoutCancel(ctx))
	publishing.Go(func() { c.status.publish(shown, p, creatorPeriod) })
	for _, priority := range p.Relation.Link.Lanes() {
		lanes.Go(func() (err error) {
			for err = errAgain; again(err) && together.Err() == nil; bell.Pause(together, againPause) {
				err = c.connect(together, priority)
			}
			return err
		})
	}
	lanes.Go(func() error { return site.trunks.keep(together, c) })
	err := lanes.Wait()
	if ctx.Err() == nil {
		tables.fail(err)
	}
	stop()
	publishing.Wait()
	if ctx.Err() != nil { // it may pull no more
		site.recall()
	}
	if errors.Is(context.Cause(ctx), session.ErrDropped) {
		withdraw(p)
	}
	return err
}

// creator is the end of a link that makes its connections.
type creator struct {
	site   *Site
	post   *session.Post
	status *status
	pacer  *pacer

	demands demands
}

// connect works a lane over one connection.
func (c *creator) connect(ctx context.Context, priority int) error {
	p, r := c.post, c.post.Relation
	s := p.Session()
	defer s.Close()
	_ = s.Configure("TimeZone", r.Link.Zone) // it was loaded when the link was made
	var h *hello
	var definitions *catalog.Catalog
	say := func() (err error) {
		definitions = s.Catalog()
		if h, err = greet(s, p.Engine(), r, priority); err == nil && s.Catalog() != definitions {
			return errAgain
		}
		return err
	}
	if err := s.Transact(ctx, say); err != nil {
		return err
	}
	h.askNumbers(definitions, r.Link, p.Notes())
	w, answer, err := call(ctx, r, h, func(w *wire) {
		w.memory, w.traffic, w.pacer, w.priority = p.Memory(), &c.status.traffic, c.pacer, priority
	})
	if err != nil {
		return err
	}
	l, err := newLane(p, definitions, r, w, h.shapes(), answer.Shapes)
	if err == nil {
		l.site, l.peer, l.status = h.Site, answer.Site, c.status
		err = cmp.Or(c.site.checkAbove(l, answer), answer.skipNumbers(ctx, s, definitions, r.Link))
	}
	if err != nil {
		w.leave(err)
		return err
	}
	c.status.meet(l.peer)
	defer c.status.set(priority, down)
	defer l.attach(c.demands)()
	return l.run(ctx, func(ctx context.Context, start func(job)) error {
		if err := l.alignAll(ctx); err != nil {
			return err
		} else if err := l.compareAll(ctx); err != nil {
			return err
		}
		c.status.set(priority, catchingUp)
		if err := w.send(ctx, kindBegin, nil); err != nil {
			return err
		} else if len(l.onDemand()) > 0 {
			start(l.sendOrders)
		}
		if start(l.pump); !slices.ContainsFunc(l.cargo, func(g *cargo) bool { return g.shifting }) {
			_, err := take[struct{}](ctx, nil)
			return err
		}
		for last := h; ; last = h {
			if err := cmp.Or(bell.Sleep(ctx, followPause), s.Transact(ctx, say)); err != nil {
				return err
			} else if h.sameTests(last) {
				continue
			} else if err := cmp.Or(w.sendJSON(ctx, kindHello, h), bell.Sleep(ctx, movePause-followPause)); err != nil {
				return err
			}
		}
	})
}

func (h *hello) shapes() (shapes []shape) {
	for _, in := range h.Interests {
		shapes = append(shapes, in.Shape)
	}
	return shapes
}

func (h *hello) sameTests(other *hello) bool {
	return slices.EqualFunc(h.Interests, other.Interests, func(a, b interest) bool { return a.Where == b.Where })
}

// withdraw tells the far side that a link has been dropped, if it can be reached. If not, its queue lasts until it expires.
func withdraw(p *session.Post) {
	ctx, cancel := context.WithTimeout(p.Tenure(), connectTime)
	defer cancel()
	s := p.Session()
	defer s.Close()
	h := &hello{Oldest: protocol, Protocol: protocol, Purpose: toWithdraw, Site: s.Site(), Link: nameOf(p.Relation), Salt: p.Relation.Link.Salt}
	w, _, err := call(ctx, p.Relation, h, nil)
	if err != nil {
		p.Logger.Warn("the far side could not be told that the link is gone", "error", err)
		return
	}
	w.close()
}
