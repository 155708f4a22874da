package session

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Duty is the work for a relation that has one. It runs on the owner until ctx ends. If it fails, it is run again.
type Duty func(ctx context.Context, p *Post) error

// ErrDropped is the cause with which a duty's context ends when its relation has been dropped.
var ErrDropped = errors.New("it was dropped")

const (
	// longestDutyPause bounds the back-off, and so how long an outage is noticed to be over.
	longestDutyPause = 5 * time.Second
	// soundRun is how long a duty must have run for its next failure to count as the first.
	soundRun = 30 * time.Second
)

// Post is where a duty is done: one definition of a relation, in one tenure. It is safe for concurrent use.
type Post struct {
	Relation *catalog.Relation
	Logger   *slog.Logger

	tenure  *tenure
	visitor visitor // if it has no relation
	end     context.CancelCauseFunc
	over    chan struct{}
	beside  sync.WaitGroup

	mu sync.Mutex // held while it notes its state
}

// attend keeps a post for each relation that has a duty. A relation's next post opens only when its last has closed.
func (t *tenure) attend() {
	posts := map[catalog.ID]*Post{}
	for t.life.Err() == nil {
		c := t.db.engine.Catalog()
		for id, p := range posts {
			if c.Relation(id) == nil {
				p.end(ErrDropped)
				delete(posts, id)
			}
		}
		for _, r := range c.OnDuty() {
			if last := posts[r.ID]; last == nil || last.Relation != r {
				posts[r.ID] = t.open(r, last)
			}
		}
		t.sleep(chorePeriod, t.db.redefined)
	}
}

func (t *tenure) open(r *catalog.Relation, last *Post) *Post {
	p := &Post{Relation: r, Logger: t.db.config.Logger.With(string(r.Noun()), r.Name), tenure: t, over: make(chan struct{})}
	var ctx context.Context
	ctx, p.end = context.WithCancelCause(t.life)
	t.db.chore.Go(func() {
		defer close(p.over)
		if last != nil {
			last.end(catalog.ErrStale)
			<-last.over
		}
		if duty := t.db.config.Duty(r); duty != nil {
			p.persist(ctx, duty)
			p.beside.Wait()
		}
		if dropped := t.db.config.Dropped; dropped != nil && t.db.engine.Catalog().Relation(r.ID) == nil {
			dropped(t.life, p)
		}
	})
	return p
}

func (p *Post) persist(ctx context.Context, duty Duty) {
	for pause := retryPause; ctx.Err() == nil; pause = min(2*pause, longestDutyPause) {
		start := time.Now()
		err := p.Contain(func() error { return duty(ctx, p) })
		if err == nil || ctx.Err() != nil {
			return
		} else if time.Since(start) > soundRun {
			pause = retryPause
		}
		p.Fail(err)
		bell.Pause(ctx, pause/2+rand.N(pause/2))
	}
}

// Contain makes an error of a bug in some work, which on a goroutine of its own would end the process.
func (p *Post) Contain(work func() error) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			p.Logger.Error("it failed on a bug", "panic", bug, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", bug)
		}
	}()
	return work()
}

// Go starts a second duty, which goes on while the first is run again. It must be given the first's context.
func (p *Post) Go(ctx context.Context, duty Duty) { p.beside.Go(func() { p.persist(ctx, duty) }) }

// Session returns a new session that has the role of the relation's owner, and that can write only during this tenure.
func (p *Post) Session() *Session {
	if p.Relation != nil {
		return p.tenure.pinnedSession(p.Relation.Owner)
	}
	s := p.tenure.pinnedSession(p.visitor.Role)
	s.user = p.visitor.User
	return s
}

// Engine returns the committed state.
func (p *Post) Engine() *engine.Engine { return p.tenure.db.engine }

// Memory is the limit on the heap.
func (p *Post) Memory() *memory.Gauge { return p.tenure.db.memory }

// Tenure ends when the node is no longer the owner.
func (p *Post) Tenure() context.Context { return p.tenure.life }

func (t *tenure) pinnedSession(role catalog.RoleID) *Session {
	s := t.newSession()
	s.id, s.ctx, s.pinned, s.login = t.db.sessions.Add(1), t.life, true, role
	s.defaults = s.defaults.as(t.db.engine.Catalog(), identity{login: role, role: role})
	s.preferences = preferences{s.defaults, s.defaults}
	return s
}

// Notes returns the relation's committed notes.
func (p *Post) Notes() map[string]string { return p.tenure.db.engine.Notes(p.Relation.ID) }

// Report notes the duty's state. The last error stays.
func (p *Post) Report(state string) { p.Note(map[string]string{catalog.StateNote: state}) }

// Fail notes an error, and the state "failing". One that only repeats the last is left out, so that an outage writes nothing.
func (p *Post) Fail(err error) {
	if notes := p.Notes(); notes[catalog.StateNote] == catalog.Failing && notes[catalog.ErrorNote] == err.Error() {
		return
	}
	p.Logger.Warn("it has failed, and will be tried again", "error", err)
	p.Note(map[string]string{
		catalog.StateNote: catalog.Failing, catalog.ErrorNote: err.Error(), catalog.ErrorAtNote: strconv.FormatInt(time.Now().UnixMicro(), 10),
	})
}

// Note commits some notes of the relation. It gives up if the log refuses, since the next change of state will try again.
func (p *Post) Note(notes map[string]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.Session()
	defer s.Close()
	_ = s.Transact(p.tenure.life, func() error {
		for name, text := range notes {
			if err := s.SetNote(p.Relation.ID, name, text); err != nil {
				return err
			}
		}
		return nil
	})
}
