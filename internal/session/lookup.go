package session

import (
	"cmp"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// lookups is one statement's reading of cached tables. A key that its snapshot of the roster has is read in its snapshot of
// the table. Any other is asked for once, and read in the answer.
type lookups struct {
	*Session
	reading *txn.Statement
	fetched map[cachedKey]fetchedRow
	hold    time.Duration
	bytes   []byte
}

type cachedKey struct {
	table catalog.ID
	bytes string
}

type fetchedRow struct {
	row value.Row
	err error
}

// writeHold keeps a row that has been fetched from being evicted before the statement that is to write it has locked it.
const writeHold = time.Second

// caches returns nil for a statement that reads no cached table.
func (s *Session) caches(p *planned, statement *txn.Statement) query.Caches {
	if !p.extent.cached {
		return nil
	}
	l := &lookups{Session: s, reading: statement, fetched: map[cachedKey]fetchedRow{}}
	if p.stamped {
		l.hold = writeHold
	}
	return l
}

// Lookup implements query.Caches.
func (l *lookups) Lookup(r *catalog.Relation, key value.Row) (value.Row, error) {
	found, current := l.find(r, key)
	if !current {
		if err := l.Prefetch(r, []value.Row{key}); err != nil {
			return "", err
		}
		found, _ = l.find(r, key)
	}
	return found.row, found.err
}

// find returns what the statement has for a key, and whether that will do.
func (l *lookups) find(r *catalog.Relation, key value.Row) (_ fetchedRow, current bool) {
	l.bytes = catalog.AppendKey(l.bytes[:0], key)
	if found, ok := l.fetched[cachedKey{r.ID, string(l.bytes)}]; ok {
		return found, true
	}
	rows, roster, err := l.open(r)
	if err != nil {
		return fetchedRow{err: err}, true
	}
	row, entry := rows.Get(0, l.bytes), catalog.EntryOf(roster.Get(0, l.bytes), key.Len())
	switch {
	case entry.Standing.Usable() && !r.Cache.Overdue(entry, l.statementTime):
		if l.carrying() == nil {
			l.db.used.add(r.ID, key)
		}
		return fetchedRow{row: row}, true
	case !r.Foreign() && (row != "" || l.txn.Wrote(r.ID, l.bytes)): // what is written here is held from then on
		return fetchedRow{row: row}, true
	case entry.Standing.Answered():
		return fetchedRow{row: row}, false
	}
	return fetchedRow{err: errNotFetched}, false
}

// open returns a table and its roster as of one moment, which a guest's snapshots are not.
func (l *lookups) open(r *catalog.Relation) (rows, roster table.Reader, _ error) {
	rows, err := l.reading.Table(r.ID)
	if err == nil && l.txn.Visiting() != 0 {
		return l.db.cached(r)
	}
	roster, failure := l.reading.Table(r.Cache.Roster)
	return rows, roster, cmp.Or(err, failure)
}

var errNotFetched = sqlerr.New(sqlerr.InternalError, "a key has not been fetched")

// Prefetch implements query.Caches.
func (l *lookups) Prefetch(r *catalog.Relation, keys []value.Row) error {
	want, places := &txn.Want{Table: r.ID, Wait: true, Hold: l.hold}, []cachedKey(nil)
	for _, key := range keys {
		if found, current := l.find(r, key); !current {
			place := cachedKey{r.ID, string(l.bytes)}
			l.fetched[place], want.Keys, places = found, append(want.Keys, key), append(places, place)
		}
	}
	if places == nil {
		return nil
	}
	rows, err := l.ask(r, want)
	for i, place := range places {
		if err == nil {
			l.fetched[place] = fetchedRow{rows[2*i+1], catalog.EntryOf(rows[2*i], want.Keys[i].Len()).Err()}
		} else if l.fetched[place].err != nil || !outOfReach(err) { // an old row serves while there is nobody to ask
			l.fetched[place] = fetchedRow{err: err}
		}
	}
	return l.reading.Check()
}

func outOfReach(err error) bool {
	return sqlerr.Is(err, sqlerr.CannotConnectNow) || sqlerr.Is(err, sqlerr.SourceUnreachable)
}

func (l *lookups) ask(r *catalog.Relation, want *txn.Want) ([]value.Row, error) {
	switch {
	case l.txn.Defining() && l.db.engine.Catalog().Relation(r.ID) != r:
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cannot fetch rows of %q in the transaction that defines it", r.Name).
			WithHint("COMMIT first.")
	case l.Session == l.tenure.upkeep.receiver.Session: // other sessions' commits wait for it, so the rule goes on in the background
		return nil, sqlerr.New(sqlerr.LockNotAvailable, "a row of %q has yet to be fetched", r.Name)
	}
	return l.want(l.reading.Context, want)
}
