package pgsource

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/target"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// backlog is how many messages must be waiting for transactions to share a commit, and so a sync. Short of that each has
	// its own, and subscribers see every state that PostgreSQL has been in.
	backlog = maxWaiting / 2
	// maxShared is how many messages a commit may have, and still take one more transaction.
	maxShared = 4096
)

// applier turns the stream into transactions.
type applier struct {
	*source
	*receiver
	inside    bool      // a transaction has begun in the stream
	made      time.Time // when PostgreSQL committed the latest
	committed time.Time
	lag       time.Duration // between the last commit in PostgreSQL and here; 0 once it is idle
}

func (a *applier) run(ctx context.Context) error {
	for {
		message, sent, err := a.next(ctx)
		switch {
		case err != nil:
		case message != nil:
			err = a.commit(ctx, func() (pglogrepl.LSN, error) { return a.transactions(ctx, message) })
		case (sent > a.position || a.lag > 0) && time.Since(a.committed) >= pulse/2: // the tables are idle, but the slot must go on
			a.lag = 0
			err = a.commit(ctx, func() (pglogrepl.LSN, error) { return max(sent, a.position), nil })
		default:
			err = a.rebind()
		}
		if err != nil {
			return err
		}
	}
}

// next returns a message within a transaction, or else an LSN before which no transaction is unfinished or still to come.
func (a *applier) next(ctx context.Context) (pglogrepl.Message, pglogrepl.LSN, error) {
	for {
		message, sent, err := a.receiver.next(ctx)
		switch message := message.(type) {
		case *pglogrepl.BeginMessage:
			a.inside, a.made = true, message.CommitTime
		case *pglogrepl.CommitMessage:
			a.inside = false
			return nil, message.TransactionEndLSN, err
		case nil:
			if err != nil || !a.inside {
				return nil, sent, err
			}
		default:
			return message, 0, err
		}
	}
}

// commit does some work together with the position that it reaches, which may then be confirmed.
func (a *applier) commit(ctx context.Context, work func() (pglogrepl.LSN, error)) error {
	err := a.session.Transact(ctx, func() error {
		if err := a.rebind(); err != nil {
			return err
		}
		end, err := work()
		if err == nil {
			err = a.session.SetNote(a.post.Relation.ID, catalog.LagNote, strconv.FormatInt(a.lag.Microseconds(), 10))
		}
		if err != nil {
			return err
		}
		return a.advance(end)
	})
	if err == nil {
		a.committed = time.Now()
		a.confirmed.Store(uint64(a.position))
	}
	return err
}

// transactions applies the one that a message begins, and perhaps some more. It returns where the last one ends.
func (a *applier) transactions(ctx context.Context, message pglogrepl.Message) (end pglogrepl.LSN, err error) {
	for count := 0; err == nil; count++ {
		if message == nil && (len(a.waiting) < backlog || count >= maxShared) {
			a.lag = max(time.Since(a.made), 0)
			return end, nil
		} else if err = a.apply(message); err == nil {
			var sent pglogrepl.LSN
			message, sent, err = a.next(ctx)
			end = max(end, sent)
		}
	}
	return 0, err
}

func (a *applier) apply(message pglogrepl.Message) error {
	switch message := message.(type) {
	case *pglogrepl.RelationMessage:
		if slices.ContainsFunc(a.layout.Tables, func(t *table) bool { return t.OID == message.RelationID && !t.matches(message) }) {
			return errRedefined
		}
	case *pglogrepl.InsertMessage:
		return a.with(func(m *mirror) error { return m.insert(message) }, message.RelationID)
	case *pglogrepl.UpdateMessage:
		return a.with(func(m *mirror) error { return m.update(message) }, message.RelationID)
	case *pglogrepl.DeleteMessage:
		return a.with(func(m *mirror) error { return m.delete(message) }, message.RelationID)
	case *pglogrepl.TruncateMessage:
		return a.with((*mirror).Truncate, message.RelationIDs...)
	}
	return nil
}

// with does something to the copies of some tables. Somebody else's publication may have tables that have none.
func (a *applier) with(do func(*mirror) error, oids ...uint32) error {
	for _, m := range a.mirrors {
		if slices.Contains(oids, m.from.OID) {
			if err := do(m); err != nil {
				return m.blame(err)
			}
			a.rows++
		}
	}
	return nil
}

// row reads a tuple. It lacks the large values that an update has left unchanged.
func (m *mirror) row(tuple *pglogrepl.TupleData) (target.Row, error) {
	row := m.NewRow()
	for place, from := range m.places {
		if c := tuple.Columns[from]; c.DataType != pglogrepl.TupleDataTypeToast {
			if err := m.set(row, place, c.Data); err != nil {
				return row, err
			}
		}
	}
	return row, nil
}

func (m *mirror) insert(message *pglogrepl.InsertMessage) error {
	row, err := m.row(message.Tuple)
	if err != nil {
		return err
	}
	return m.Upsert(row)
}

func (m *mirror) delete(message *pglogrepl.DeleteMessage) error {
	old, err := m.row(message.OldTuple)
	if err != nil {
		return err
	}
	return m.Delete(m.KeyOf(old.Values))
}

func (m *mirror) update(message *pglogrepl.UpdateMessage) error {
	row, err := m.row(message.NewTuple)
	old := row
	if err == nil && message.OldTuple != nil { // the key has changed or is large, or the identity is FULL
		old, err = m.row(message.OldTuple)
	}
	if err != nil {
		return err
	}
	key := m.KeyOf(old.Values)
	found, err := m.Update(key, m.updating(row, key))
	switch {
	case err != nil || found:
		return err
	case slices.Contains(row.Given, false):
		return doubt(fmt.Sprintf("a row that PostgreSQL has updated in part is missing from the copy of %s", m.from))
	}
	return m.Upsert(row)
}

// updating returns the columns that an update of the row with a key must set: not those of the key that stay, if there are others.
func (m *mirror) updating(row target.Row, key []value.Value) target.Row {
	row.Given = slices.Clone(row.Given)
	for i, place := range m.Key {
		row.Given[place] = row.Given[place] && row.Values[place] != key[i]
	}
	if first := m.Key[0]; !slices.Contains(row.Given, true) {
		row.Values = slices.Clone(row.Values)
		row.Values[first], row.Given[first] = key[0], true
	}
	return row
}
