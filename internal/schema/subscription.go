package schema

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
)

// A durable subscription outlasts a night's outage by default, and cannot fill a small disk.
const (
	defaultMaxLag   = 24 * time.Hour
	defaultMaxQueue = 1 << 30
)

func (e *Editor) createSubscription(s *sql.CreateSubscription) error {
	d, was, err := e.draftQuery(s.Name, catalog.Subscription, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	if was == nil {
		if err := e.checkSubscriptionLimit(); err != nil {
			return err
		}
	}
	options := option.Read(s.Options, nil, nil)
	d.Queue.Interval = options.Duration("interval", 0)
	d.setQueue(&options)
	discard := options.Bool("discard", false)
	if err := options.Err(); err != nil {
		return err
	}
	if err := d.setQuery(s.Query, nil); err != nil {
		return err
	}
	return d.saveQuery(was, discard)
}

func (e *Editor) checkSubscriptionLimit() error {
	own := e.rights()
	if own.MaxSubscriptions == nil || own.Superuser {
		return nil
	}
	_, owned := e.owned(own.ID)
	owned = slices.DeleteFunc(owned, func(r *catalog.Relation) bool { return r.Kind != catalog.Subscription })
	if len(owned) >= *own.MaxSubscriptions {
		return own.TooManySubscriptions()
	}
	return nil
}

func (d *draft) setQueue(options *option.List) {
	d.Queue.MaxLag = options.Duration("max_lag", defaultMaxLag)
	d.Queue.MaxBytes = int(options.Bytes("max_queue", defaultMaxQueue))
	d.Queue.Salt = cmp.Or(d.Queue.Salt, rand.Uint32())
}
