package schema

import (
	"cmp"
	"math/rand/v2"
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
	options := option.Read(s.Options, nil, nil)
	queue := catalog.Queue{
		Interval: options.Duration("interval", 0),
		MaxLag:   options.Duration("max_lag", defaultMaxLag),
		MaxBytes: int(options.Bytes("max_queue", defaultMaxQueue)),
	}
	if err := options.Err(); err != nil {
		return err
	}
	d, was, err := e.draftQuery(s.Name, catalog.Subscription, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	queue.Salt = cmp.Or(d.Queue.Salt, rand.Uint32())
	d.Queue = queue
	return d.saveQuery(was, s.Query, nil)
}
