package link

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/schema"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// guest is a link that this site has accepted, with its connections.
type guest struct {
	*status
	pacer *pacer
	lanes map[int]*context.CancelCauseFunc // by priority
	users int                              // those, and its duty
}

var errReplaced = sqlerr.New(sqlerr.ObjectInUse, "another connection has taken the link over").
	WithHint("Do two sites have the same --site?")

// admit returns the guest of a name, until release is called.
func (site *Site) admit(name string) (g *guest, release func()) {
	site.mu.Lock()
	defer site.mu.Unlock()
	if site.guests == nil {
		site.guests = map[string]*guest{}
	}
	if site.guests[name] == nil {
		site.guests[name] = &guest{status: newStatus(), lanes: map[int]*context.CancelCauseFunc{}}
	}
	g = site.guests[name]
	g.users++
	return g, func() {
		site.mu.Lock()
		defer site.mu.Unlock()
		if g.users--; g.users == 0 {
			delete(site.guests, name)
		}
	}
}

// host is the duty of a link that has been accepted. Its work is done by whoever serves its connections.
func (site *Site) host(ctx context.Context, p *session.Post) error {
	g, release := site.admit(p.Relation.Name)
	defer release()
	g.publish(ctx, p, acceptorPeriod)
	return nil
}

// pace returns the pacer that the guest's connections share. The caller holds the site's lock.
func (g *guest) pace(bytesPerSecond int64) *pacer {
	if g.pacer == nil || g.pacer.bytesPerSecond != bytesPerSecond {
		g.pacer = newPacer(bytesPerSecond)
	}
	return g.pacer
}

// seat makes a connection that of its lane, in place of any whose end has not been noticed yet.
func (site *Site) seat(g *guest, l *lane, end context.CancelCauseFunc) (leave func()) {
	site.mu.Lock()
	defer site.mu.Unlock()
	if last := g.lanes[l.priority]; last != nil {
		(*last)(errReplaced)
	}
	g.lanes[l.priority], l.status, l.wire.traffic, l.wire.pacer = &end, g.status, &g.traffic, g.pace(l.link.Bandwidth)
	g.set(l.priority, comparing)
	return func() {
		site.mu.Lock()
		defer site.mu.Unlock()
		if g.lanes[l.priority] == &end {
			delete(g.lanes, l.priority)
			g.set(l.priority, down)
		}
	}
}

// Serve implements session.Links.
func (site *Site) Serve(ctx context.Context, p *session.Post, conn io.ReadWriteCloser) {
	w, s := newWire(conn, p.Memory()), p.Session()
	defer s.Close()
	stop := context.AfterFunc(ctx, w.close)
	h := new(hello)
	l, answer, err := receiveHello(ctx, p, s, w, h)
	if err == nil && h.Purpose == toDrill && stop() {
		site.hostTrunk(ctx, p, s, w, h)
		return
	}
	if l == nil || !stop() {
		if stop(); err == nil {
			err = w.sendJSON(ctx, kindWelcome, answer)
		}
		w.leave(err)
		return
	}
	g, release := site.admit(l.record.Name)
	defer release()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer site.seat(g, l, end)()
	answer.tellAbove(p.Engine(), l.link) // once it is seated, so that it misses no recall
	if err := w.sendJSON(ctx, kindWelcome, answer); err != nil {
		w.close()
		return
	}
	err = l.run(ctx, func(ctx context.Context, start func(job)) error { return l.obey(ctx, s, start) })
	p.Logger.Debug("a link's connection has ended", "link", l.record.Name, "cause", err)
}

// receiveHello does what a connection has come for, and returns the answer. It returns a lane too if the connection is one.
func receiveHello(ctx context.Context, p *session.Post, s *session.Session, w *wire, h *hello) (l *lane, answer *welcome, err error) {
	if err := w.receiveJSON(kindHello, h); err != nil {
		return nil, nil, err
	} else if err := h.check(s.Site()); err != nil {
		return nil, nil, err
	}
	defer keepAlive(ctx, w)() // a change of definitions may have to wait
	answer = &welcome{Protocol: protocol}
	switch h.Purpose {
	case toDescribe:
		return nil, answer, s.Transact(ctx, func() (err error) {
			answer.Shapes, err = describe(s, h)
			return err
		})
	case toDrill:
		return nil, answer, nil
	case toWithdraw:
		return nil, answer, s.Transact(ctx, func() error { return s.Redefine(&schema.Withdrawal{Peer: h.Site, Name: h.Link, Salt: h.Salt}) })
	}
	if err := accept(ctx, s, h); err != nil {
		return nil, nil, err
	}
	c := s.Catalog()
	r := c.Lookup(nil, catalog.HeddleSchema, schema.AcceptedName(h.Site, h.Link))
	if r == nil || r.Link.Salt != h.Salt || len(r.Link.Interests) != len(h.Interests) {
		return nil, nil, errAgain
	}
	answer.Site, answer.Shapes, w.priority = s.Site(), shapesOf(p.Engine(), c, r.Link), h.Lane
	if l, err = newLane(p, c, r, w, h.shapes(), answer.Shapes); err != nil {
		return nil, nil, err
	} else if err := answer.tellNumbers(ctx, s, c, r.Link, h); err != nil {
		return nil, nil, err
	}
	l.site, l.peer = answer.Site, h.Site
	return l, answer, nil
}

// keepAlive sends pulses until stop is called.
func keepAlive(ctx context.Context, w *wire) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	over := make(chan struct{})
	go func() {
		defer close(over)
		for bell.Sleep(ctx, pulse) == nil && w.send(ctx, kindPulse, []byte{0}) == nil {
		}
	}()
	return func() {
		cancel()
		<-over
	}
}

// accept makes this end of a link as a hello has it, unless it is so already.
func accept(ctx context.Context, s *session.Session, h *hello) (err error) {
	proposal := &schema.Proposal{Name: h.Link, Renumber: h.Renumber}
	proposal.Terms, proposal.Peer, proposal.Salt = h.Terms, h.Site, h.Salt
	for _, in := range h.Interests {
		wanted := sql.Interest{Name: sql.QualifiedName{Schema: in.Schema, Name: in.Name}, Priority: in.Priority, OnDemand: in.OnDemand}
		if !in.Shape.Derived && h.Pull { // else only the creator has use for it
			if wanted.Where.Expr, err = sql.ParseExpr(in.Where); err != nil {
				return err
			}
			wanted.Where.Source = in.Where
		}
		proposal.Wanted, proposal.Inbound = append(proposal.Wanted, wanted), append(proposal.Inbound, in.Shape.Derived)
		for _, c := range in.Shape.Columns {
			if c.First != 0 && h.Push {
				if proposal.Ranges == nil {
					proposal.Ranges = map[string]int64{}
				}
				proposal.Ranges[fmt.Sprint(in.Name, ".", c.Name)] = c.First
			}
		}
	}
	for tries := 1; ; tries++ {
		err = s.Transact(ctx, func() error {
			if err := s.Redefine(proposal); err != nil {
				return err
			}
			return checkRanges(s.Catalog(), s.Catalog().Lookup(nil, catalog.HeddleSchema, schema.AcceptedName(h.Site, h.Link)))
		})
		if tries == maxTries || !sqlerr.Is(err, sqlerr.DeadlockDetected) {
			return err
		}
		time.Sleep(againPause)
	}
}

// checkRanges refuses a link whose creator would give the same identity numbers as this site, or as another that it has accepted.
func checkRanges(c *catalog.Catalog, link *catalog.Relation) error {
	for _, in := range link.Link.Interests {
		r := c.Relation(in.Relation)
		for _, column := range r.Columns {
			name, rival := fmt.Sprint(in.Name, ".", column.Name), ""
			first, numbered := link.Link.Ranges[name]
			if sequence := c.SequenceOf(column); numbered && sequence != nil && sequence.Counter.Min == first && sequence.Counter.Increment > 0 {
				rival = "the far side"
			}
			if i := slices.IndexFunc(c.Links(r.ID), func(other *catalog.Relation) bool {
				return numbered && other.ID < link.ID && other.Link.Peer != link.Link.Peer && other.Link.Ranges[name] == first
			}); i >= 0 {
				rival = fmt.Sprintf("site %q", c.Links(r.ID)[i].Link.Peer)
			}
			if rival != "" {
				return sqlerr.New(sqlerr.DuplicateObject, "the numbers of %s start at %d at %s too", name, first, rival).
					WithHint("Give the link another id_block.")
			}
		}
	}
	return nil
}

// obey is the far side's own goroutine. It does as the creator says.
func (l *lane) obey(ctx context.Context, s *session.Session, start func(job)) error {
	for begun := false; ; {
		m, err := take(ctx, l.talk)
		switch {
		case err != nil:
		case m.kind == kindSurvey && !begun:
			err = l.answerSurvey(ctx, l.decoder(m.body))
		case m.kind == kindKeySum && !begun:
			err = l.answerKeySum(ctx, l.decoder(m.body))
		case m.kind == kindBegin && !begun:
			begun = true
			l.status.set(l.priority, catchingUp)
			start(l.pump)
		case m.kind == kindHello:
			h := new(hello)
			if err = json.Unmarshal(m.body, h); err == nil && schema.AcceptedName(h.Site, h.Link) == l.record.Name && h.Site == l.peer {
				err = accept(ctx, s, h)
			} else {
				err = violation("it has changed its name")
			}
		default:
			err = violation("a message of kind %d is out of place", m.kind)
		}
		if err != nil {
			return err
		}
	}
}
