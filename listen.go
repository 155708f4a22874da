package heddle

import (
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

// Listen has a function called for each row of a query's result so far, and then for each change or event, until stop
// is called or the database is closed. The query and T are as for [Subscribe]. ctx governs only the call of Listen.
//
// All of a database's listeners are called one at a time, in the order of the commits. The goroutine that made a
// commit calls them before it returns, unless another is calling listeners already; that one then does. Timers and
// clients of [DB.Serve] have a goroutine for it. So a listener may use the database, but should be quick.
//
// If the query fails or ends, or a row does not fit a T, the function is given the error and no change. A failure
// such as a division by zero lasts until the data is corrected, and the changes meanwhile then come as their sum.
func Listen[T any](
	ctx context.Context, db *DB, query string, listener func(Change[T], error), args ...any,
) (stop func(), err error) {
	var live *session.Subscription
	err = db.use(func(c *connection) error {
		values, err := c.prepareSubscription(ctx, query, SubscribeOptions{}, args)
		if err == nil {
			live, err = c.session.Listen(ctx, c.subscription.prepared, values, func(fields []value.Field) (feed.Callee, error) {
				scan, err := scannerOf[T](&c.subscription, fields)
				return &listening[T]{db: db, listener: listener, scan: scan, width: len(fields)}, err
			})
		}
		return err
	})
	if err != nil {
		return nil, publicIn(ctx, err)
	}
	return sync.OnceFunc(func() { live.Close(false) }), nil
}

// listening turns rows into the changes that a listener takes.
type listening[T any] struct {
	db       *DB
	listener func(Change[T], error)
	scan     govalue.Scanner[T]
	width    int
	change   Change[T]
}

// Call implements feed.Callee.
func (l *listening[T]) Call(op feed.Op, old, next value.Row, err error) {
	if err != nil && l.db.life.Err() != nil {
		return
	}
	l.change = Change[T]{Op: Op(op)}
	if old != "" {
		err = l.read(old, &l.change.Old)
	}
	if next != "" && err == nil {
		err = l.read(next, &l.change.New)
	}
	if err != nil {
		l.change, err = Change[T]{}, public(err)
	}
	l.listener(l.change, err)
}

func (l *listening[T]) read(row value.Row, dst *T) error {
	values := l.db.heard[:0]
	for slot := range l.width {
		values = append(values, row.Get(slot))
	}
	l.db.heard = values
	return l.scan(values, dst)
}
