package link

import (
	"context"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/schema"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// longestTrunkPause bounds the back-off of a trunk that fails while its link's lanes do not.
const longestTrunkPause = pulse

// trunks has those of a site's links. The zero value is ready for use.
type trunks struct {
	mu   sync.Mutex
	open map[catalog.ID]*trunk
	// dialers has the links that this site has created and is working.
	dialers map[catalog.ID]*dialer
}

// dialer is what a relay knows of the goroutine that makes a link's trunk.
type dialer struct {
	wanted  chan struct{} // rings for a trunk
	failure error         // of the latest try, if that failed
}

// keep is the creator's part. It has a trunk open all the time if the far side may ask, and else while this side does.
func (all *trunks) keep(ctx context.Context, c *creator) error {
	r, d := c.post.Relation, &dialer{wanted: make(chan struct{}, 1)}
	defer enter(&all.mu, &all.dialers, r.ID, d)()
	for pause := againPause; ; pause = min(2*pause, longestTrunkPause) {
		if !r.Link.DrillDown {
			if _, err := take(ctx, d.wanted); err != nil {
				return err
			}
		}
		w, err := c.dialTrunk(ctx)
		all.mu.Lock()
		d.failure = err
		all.mu.Unlock()
		if err == nil {
			all.work(newTrunk(ctx, c.post, r, w))
			pause = againPause
		}
		if err := bell.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (c *creator) dialTrunk(ctx context.Context) (*wire, error) {
	p, r := c.post, c.post.Relation
	s := p.Session()
	defer s.Close()
	h := &hello{Oldest: protocol, Protocol: protocol, Purpose: toDrill, Site: s.Site(), Link: nameOf(r), Salt: r.Link.Salt, Terms: r.Link.Terms}
	w, _, err := call(ctx, r, h, func(w *wire) {
		w.memory, w.traffic, w.pacer, w.priority = p.Memory(), &c.status.traffic, c.pacer, trunkPriority
	})
	return w, err
}

// hostTrunk is the far side's part. It is for the lanes to bring the link's end up to date first.
func (site *Site) hostTrunk(ctx context.Context, p *session.Post, s *session.Session, w *wire, h *hello) {
	r := p.Engine().Catalog().Lookup(nil, catalog.HeddleSchema, schema.AcceptedName(h.Site, h.Link))
	if r == nil || r.Link == nil || r.Owner != s.Rights().ID || r.Link.Salt != h.Salt || r.Link.Terms != h.Terms {
		w.leave(sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "it has not accepted the link"))
		return
	}
	g, release := site.admit(r.Name)
	defer release()
	site.mu.Lock()
	w.traffic, w.pacer, w.priority = &g.traffic, g.pace(r.Link.Bandwidth), trunkPriority
	site.mu.Unlock()
	if w.sendJSON(ctx, kindWelcome, welcome{Protocol: protocol}) != nil {
		w.close()
		return
	}
	site.trunks.work(newTrunk(ctx, p, r, w))
}

// work runs a trunk as its link's, in place of any whose end has not been noticed yet.
func (all *trunks) work(t *trunk) {
	all.mu.Lock()
	if last := all.open[t.record.ID]; last != nil {
		last.end(errReplaced)
	}
	all.mu.Unlock()
	defer enter(&all.mu, &all.open, t.record.ID, t)()
	t.post.Logger.Debug("a link's connection for drill-downs has ended", "link", t.record.Name, "cause", t.run())
}

// enter puts something in a map, until leave is called or something else takes its place.
func enter[T any](mu *sync.Mutex, in *map[catalog.ID]*T, id catalog.ID, v *T) (leave func()) {
	mu.Lock()
	defer mu.Unlock()
	if *in == nil {
		*in = map[catalog.ID]*T{}
	}
	(*in)[id] = v
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if (*in)[id] == v {
			delete(*in, id)
		}
	}
}

// find returns a link's trunk, or else asks for one and says why there is none, if that is known.
func (all *trunks) find(id catalog.ID) (*trunk, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if t := all.open[id]; t != nil && t.current() {
		return t, nil
	} else if d := all.dialers[id]; d != nil {
		bell.Ring(d.wanted)
		return nil, d.failure
	}
	return nil, nil
}

// await returns a link's trunk. Counting from a time, it waits for one that may be on its way, but not long if the link is down.
func (all *trunks) await(ctx context.Context, p *session.Post, id catalog.ID, since time.Time) (*trunk, error) {
	for {
		r := p.Engine().Catalog().Relation(id)
		if r == nil || r.Link == nil {
			return nil, errLinkChanged
		} else if r.Link.Accepted() && !r.Link.DrillDown {
			return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "site %q does not allow drilling down through link %q", r.Link.Peer, r.Name).
				WithHint("Create the link there WITH (drill_down = role).")
		}
		t, failure := all.find(id)
		if t != nil {
			return t, nil
		}
		state, waited := p.Engine().Notes(id)[catalog.StateNote], time.Since(since)
		if waited > patience || waited > pulse && (state == catalog.Failing || state == phaseNames[down]) {
			err := sqlerr.New(sqlerr.ConnectionFailure, "link %q is down", r.Name).WithHint("See heddle.links.")
			if failure != nil {
				err = err.WithDetail("%s.", sqlerr.From(failure).Message)
			}
			return nil, err
		} else if err := bell.Sleep(ctx, againPause); err != nil {
			return nil, err
		}
	}
}
