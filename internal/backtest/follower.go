package backtest

import (
	"context"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
	"github.com/heddledb/heddle/internal/watch"
)

// match is an event of a rule, or a change to its result.
type match struct {
	time   time.Time // in the zone in which to show it
	rule   string
	op     feed.Op
	fields []value.Field
	row    value.Row
	old    value.Row // of an update
}

// follower reads one rule's subscription.
type follower struct {
	db          *database
	name        string
	id          catalog.ID // 0 for a bare query
	shown       bool
	live        *session.Subscription
	fields      []value.Field     // no two of one name
	acknowledge *session.Prepared // if it is durable

	matches  int64
	failures int64 // how often its query has begun to fail
	failure  error // the latest
	failing  bool
}

// newFollower subscribes to every change. An interval would count the time that the replay takes.
func newFollower(ctx context.Context, db *database, name string, s *sql.Subscribe, r *catalog.Relation) (*follower, error) {
	f := &follower{db: db, name: name}
	s.Options = slices.DeleteFunc(s.Options, func(o sql.Option) bool { return o.Name == "interval" })
	s.Options = append(s.Options, sql.Option{Name: "interval", Value: &sql.Literal{Kind: sql.StringLiteral, Text: "0"}})
	p, err := db.session.Prepare(ctx, s, nil)
	if err == nil {
		_, err = db.session.Bind("", p, nil) // which refuses parameters
	}
	if err == nil {
		f.live, err = db.session.Subscribe(ctx, p, nil)
	}
	if err != nil {
		return f, err
	}
	f.fields = slices.Clone(f.live.Fields)
	for i, key := range watch.Keys(f.fields, func(field value.Field) string { return field.Name }) {
		f.fields[i].Name = key
	}
	if r != nil {
		if f.id = r.ID; r.Kind == catalog.Subscription {
			f.acknowledge, err = db.prepare("ACKNOWLEDGE "+r.Quoted()+" $1", value.Text.Type())
		}
	}
	return f, err
}

// collect passes on what is waiting. A query that fails stops no other, as on a server, and may recover.
func (f *follower) collect(ctx context.Context, now time.Time, print func(match)) error {
	if err := f.live.CatchUp(ctx); err != nil {
		return err
	}
	var old value.Row
	var position string
	failure := f.live.Read(func(item feed.Item) bool {
		switch position = item.Position; item.Op {
		case feed.Commit:
		case feed.Before:
			old = item.Row
		default:
			if item.Op == feed.Insert || item.Op == feed.Update {
				f.matches++
			}
			if f.shown {
				print(match{now.In(f.db.session.Zone()), f.name, item.Op, f.fields, item.Row, old})
			}
		}
		return true
	})
	if failure != nil && !f.failing {
		f.failures, f.failure = f.failures+1, failure
	}
	if f.failing = failure != nil; f.acknowledge != nil && position != "" {
		return f.db.commit(ctx, f.acknowledge, value.String(position)) // or its queue would keep it all
	}
	return nil
}
