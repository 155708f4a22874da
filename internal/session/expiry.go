package session

import (
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// expiryBatch is the most rows that one transaction deletes, and so bounds how long it holds a lock.
	expiryBatch = 1000
	// longestNap is how soon a table is looked at again at the latest, since the wall clock may be set forward.
	longestNap = time.Minute
)

// expire deletes a batch of the rows that are due in each table. It returns how long it is until more may be.
func (s *Session) expire() time.Duration {
	wait, c := forEver, s.txn.Catalog()
	for _, r := range c.Expiring() {
		e := expiry{Session: s, catalog: c, table: r, wait: forEver}
		if err := s.doChore(e.run); err != nil {
			s.db.config.Logger.Debug("expired rows are kept for now", "table", r.Name, "error", err)
			e.wait = retryPause
		}
		wait = min(wait, e.wait)
	}
	return wait
}

// nextExpiry returns when the first row is due, in microseconds since 1970.
func (db *Database) nextExpiry() (next int64) {
	defer shelf.Catch(new(error)) // a row that cannot be read cannot be deleted either, and the store has logged it
	next = temporal.Never
	for _, r := range db.engine.Catalog().Expiring() {
		rows, err := db.engine.Snapshot([]catalog.ID{r.ID}).Table(r)
		if err != nil { // it has just been dropped or altered
			continue
		}
		rows.Scan(r.ExpiryIndex(), table.Span{}, false, func(row value.Row) bool {
			if at := row.Get(r.Expiry.Slot); !at.IsNull() && !at.InfiniteTimestamp() {
				next = min(next, at.Instant().Add(r.Expiry.TTL).UnixMicro())
			}
			return false
		})
	}
	return next
}

// expiry is one transaction that deletes rows. If none is due it locks and commits nothing.
type expiry struct {
	*Session
	catalog *catalog.Catalog
	table   *catalog.Relation
	cutoff  int64 // the latest timestamp that a row is due with

	entered bool
	deleted int
	wait    time.Duration
}

// run goes through the rows in the order in which they expire, as far as the first that is not due.
func (e *expiry) run() error {
	defer e.statement.End()
	e.cutoff = value.Instant(e.began.Add(-e.table.Expiry.TTL)).Int()
	rows, err := e.db.engine.Snapshot([]catalog.ID{e.table.ID}).Table(e.table)
	if err != nil {
		return err
	}
	rows.Scan(e.table.ExpiryIndex(), table.Span{}, false, func(row value.Row) bool {
		switch {
		case !e.due(row):
			e.await(row.Get(e.table.Expiry.Slot))
		case e.deleted == expiryBatch:
			e.wait = 0
		default:
			err = e.delete(row)
			return err == nil
		}
		return false
	})
	return err
}

func (e *expiry) due(row value.Row) bool {
	at := row.Get(e.table.Expiry.Slot)
	return !at.IsNull() && at.Int() <= e.cutoff
}

// await notes when a row with the given timestamp comes due. The manual clock gets there only by a commit.
func (e *expiry) await(at value.Value) {
	if !at.IsNull() && !e.db.config.ManualClock {
		micros := min(at.Int(), e.cutoff+longestNap.Microseconds()) - e.cutoff
		e.wait = min(e.wait, time.Duration(micros)*time.Microsecond)
	}
}

// delete passes over a row that is locked, or that has been written since and is no longer due.
func (e *expiry) delete(row value.Row) error {
	if err := e.enterOnce(); err != nil {
		return err
	}
	latest, err := e.statement.Lock(e.table.ID, row, plan.SkipLocked)
	if err != nil || latest == "" || !e.due(latest) {
		e.wait = retryPause
		return err
	}
	e.deleted++
	return e.statement.Write(e.table.ID, latest, "")
}

func (e *expiry) enterOnce() error {
	if e.entered {
		return nil
	}
	e.entered = true
	if err := e.txn.ShareTable(e.ctx, e.table.ID, plan.NoWait); err != nil {
		return err
	}
	return e.txn.Begin(e.ctx, &e.statement, txn.Needs{Catalog: e.catalog})
}
