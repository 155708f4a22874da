package heddle

import (
	"context"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/prefetch"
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
				shared, err := changerOf[T](db, c, fields)
				return &listening[T]{listener, shared}, err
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
	listener func(Change[T], error)
	*changer[T]
}

// changer is what listeners have in common whose rows are alike. They take turns, and so can share its space.
type changer[T any] struct {
	db     *DB
	fields []value.Field
	scan   govalue.Scanner[T]
	values []value.Value
	change Change[T]
}

// changerOf returns the connection's last one again if that will do.
func changerOf[T any](db *DB, c *connection, fields []value.Field) (*changer[T], error) {
	if last, ok := c.changer.(*changer[T]); ok && slices.Equal(last.fields, fields) {
		return last, nil
	}
	scan, err := govalue.NewScanner[T](fields)
	if err != nil {
		return nil, err
	}
	next := &changer[T]{db: db, fields: fields, scan: scan, values: make([]value.Value, len(fields))}
	c.changer = next
	return next, nil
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

func (c *changer[T]) read(row value.Row, dst *T) error {
	row.Read(c.values)
	return c.scan(c.values, dst)
}

// Parts implements prefetch.Whole.
func (l *listening[T]) Parts(list *prefetch.List) { list.Add(&l.listener, l.listener) }
