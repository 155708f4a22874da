package demo

import (
	"context"
	"time"

	"github.com/heddledb/heddle"
)

// The hundred queries: the board, 60 alerts, 31 positions, and 8 for the sectors.
const (
	boardQuery = `SELECT symbol, sector, count(*) AS trades, sum(quantity) AS volume,
       round(avg(price), 2) AS average, min(price) AS low, max(price) AS high
FROM trades JOIN instruments USING (symbol) GROUP BY symbol, sector`
	alertQuery    = `SELECT id, at, price FROM trades WHERE symbol = $1 AND quantity > $2`
	positionQuery = `SELECT symbol, sum(quantity) AS held FROM trades WHERE account = $1 GROUP BY symbol`
	turnoverQuery = `SELECT sum(quantity * price) FROM trades JOIN instruments USING (symbol) WHERE sector = $1`
	blockQuery    = `SELECT id, symbol FROM trades JOIN instruments USING (symbol) WHERE sector = $1 AND quantity > 990`
)

var alertQuantities = []int{0, 500, 750, 900, 990}

type boardRow struct {
	Symbol, Sector, Trades, Volume, Average, Low, High string
}

type alertRow struct {
	ID    int64
	At    time.Time
	Price float64
}

// follower reads one subscription until ctx ends.
type follower = func(ctx context.Context) error

// registry starts subscriptions, and keeps the first error.
type registry struct {
	db        *heddle.DB
	meter     *meter
	followers []follower
	err       error
}

// register starts all the subscriptions. They end with the database.
func register(db *heddle.DB, meter *meter) (board *heddle.Subscription[boardRow], _ []follower, _ error) {
	r := &registry{db: db, meter: meter}
	board = add[boardRow](r, heddle.SubscribeOptions{KeepRows: true}, nil, boardQuery)
	measure := func(row alertRow) { meter.record(time.Since(row.At)) }
	for _, sector := range sectors {
		add[[]any](r, heddle.SubscribeOptions{}, nil, turnoverQuery, sector.name)
		add[[]any](r, heddle.SubscribeOptions{}, nil, blockQuery, sector.name)
		for _, symbol := range sector.symbols {
			for _, quantity := range alertQuantities {
				add(r, heddle.SubscribeOptions{}, measure, alertQuery, symbol, quantity)
			}
		}
	}
	for account := 1; account <= accounts; account++ {
		add[[]any](r, heddle.SubscribeOptions{}, nil, positionQuery, account)
	}
	return board, r.followers, r.err
}

// add starts a subscription, whose follower counts its changes and passes new rows to inserted, unless that is nil.
func add[T any](
	r *registry, options heddle.SubscribeOptions, inserted func(T), query string, args ...any,
) (subscription *heddle.Subscription[T]) {
	if r.err != nil {
		return nil
	}
	subscription, r.err = heddle.Subscribe[T](context.Background(), r.db, query, options, args...)
	r.followers = append(r.followers, func(ctx context.Context) error {
		for commit, err := range subscription.Commits(ctx) {
			if err != nil {
				return err
			}
			r.meter.changes.Add(int64(len(commit.Changes)))
			for _, change := range commit.Changes {
				if inserted != nil && change.Op == heddle.Insert {
					inserted(change.New)
				}
			}
		}
		return nil
	})
	return subscription
}
