package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"runtime/debug"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// itemsBytes is about the most that goes in one message, and so how long one drill-down holds up the others.
	itemsBytes = 16 << 10
	// mendPause is how often a query that is failing is tried, since nothing signals its recovery.
	mendPause = 100 * time.Millisecond
)

var errEnough = errors.New("the watcher has gone")

// informant runs a subscription for the other site.
type informant struct {
	trunk  *trunk
	number uint64
	life   context.Context
	end    context.CancelCauseFunc
	ahead  chan struct{} // has one for each message that the watcher is not known to have read
}

func newInformant(t *trunk, number uint64) *informant {
	in := &informant{trunk: t, number: number, ahead: make(chan struct{}, drillWindow)}
	in.life, in.end = context.WithCancelCause(t.life)
	return in
}

// hear takes a message from the watcher, and does not wait.
func (in *informant) hear(k kind) {
	if k == kindEnough {
		in.end(errEnough)
	}
	for range min(drillWindow/2, len(in.ahead)) {
		<-in.ahead
	}
}

func (in *informant) run(question []byte) {
	defer in.end(nil)
	if err := in.answer(question); err != nil && in.life.Err() == nil {
		_ = in.say(kindOver, troubleOf(err)) // a failure ends the trunk
	} else if in.trunk.life.Err() == nil {
		_ = in.trunk.send(kindOver, in.number, nil) // likewise
	}
}

func (in *informant) say(k kind, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return in.trunk.send(k, in.number, body)
}

func (in *informant) answer(body []byte) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			in.trunk.post.Logger.Error("a drill-down failed on a bug", "panic", bug, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", bug)
		}
	}()
	var q question
	if json.Unmarshal(body, &q) != nil {
		return violation("a question cannot be read")
	}
	s, err := in.trunk.viewer()
	if err != nil {
		return err
	}
	defer s.Close()
	p, err := q.prepare(in.life, s)
	if err != nil {
		return err
	} else if !q.Start {
		return in.say(kindOutline, outlineOf(p.Params, s.Fields(p)[2:])) // without _pos and _op
	}
	args, err := q.arguments(p.Params)
	if err != nil {
		return err
	}
	live, err := s.Subscribe(in.life, p, args)
	if err != nil {
		return err
	}
	defer func() { live.Close(in.trunk.life.Err() != nil) }() // after a cut it can be resumed, as after any lost connection
	o := outlineOf(p.Params, live.Fields)
	o.Events, o.Key = live.Events(), live.Key()
	if err := cmp.Or(s.Sync(), in.say(kindOutline, o)); err != nil {
		return err
	}
	return in.follow(live, &itemWriter{fields: live.Fields, zone: s.Zone(), key: o.Key})
}

// viewer returns a session with the role that the other end's subscriptions run as.
func (t *trunk) viewer() (*session.Session, error) {
	switch r := t.record; {
	case !t.current():
		t.end(errLinkChanged)
		return nil, errLinkChanged
	case r.Link.Accepted():
		return t.post.SessionAs(r.Owner)
	case r.Link.DrillDown:
		return t.post.SessionAs(r.Link.Viewer)
	}
	return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "the link does not allow drilling down")
}

// prepare makes a SUBSCRIBE of the question, whatever its text may be.
func (q *question) prepare(ctx context.Context, s *session.Session) (*session.Prepared, error) {
	statement, err := sql.ParseSubject(q.Subject)
	types, unknown := typesOf(q.Params)
	if err := cmp.Or(err, unknown, s.Configure("TimeZone", q.Zone)); err != nil {
		return nil, err
	} else if _, onward := q.Options["link"]; onward {
		return nil, violation("a drill-down goes through one link only")
	}
	statement.Options = option.Written(q.Options)
	p, err := s.Prepare(ctx, statement, types)
	if err == nil && p.Durable() { // reading one takes it from its reader, and resuming one is a write
		return nil, sqlerr.Unsupported("drilling down to a durable subscription").WithHint("Subscribe to its query.")
	}
	return p, err
}

// follow sends what a subscription gives, and reads it only when the watcher has room.
func (in *informant) follow(live *session.Subscription, w *itemWriter) (err error) {
	var told error // the failure that the watcher knows of
	for err == nil {
		if err := give(in.life, in.ahead, struct{}{}); err != nil {
			return err
		}
		told, err = in.sendNext(live, w, told)
	}
	return err
}

// sendNext waits for news and sends one message. It returns the failure that the watcher then knows of.
func (in *informant) sendNext(live *session.Subscription, w *itemWriter, told error) (_, err error) {
	for limit := min(itemsBytes, in.trunk.wire.pacer.chunkBytes()); err == nil && in.life.Err() == nil; {
		if skipped := live.Skipped(); skipped != nil {
			t := troubleOf(skipped.Last)
			t.Skipped = skipped.Count
			return told, in.say(kindTrouble, t)
		}
		w.out = w.out[:0]
		failure := live.Read(func(item feed.Item) bool {
			w.item(item, live.Key)
			return len(w.out) < limit
		})
		switch {
		case len(w.out) > 0 || failure == nil && told != nil:
			return nil, in.trunk.send(kindItems, in.number, w.out)
		case failure == nil:
			_, err = live.Wait(in.life, nil)
		case told == nil || told.Error() != failure.Error():
			return failure, in.say(kindTrouble, troubleOf(failure))
		default:
			err = bell.Sleep(in.life, mendPause)
		}
	}
	return nil, cmp.Or(err, context.Cause(in.life))
}
