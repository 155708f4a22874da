package txn

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxRowBytes keeps a row, as text too, within one protocol message.
	maxRowBytes = 512 << 20
	// entryBytes is about what a row costs in a buffer and the lock table, besides itself.
	entryBytes = 256
)

var errConcurrentUpdate = sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to concurrent update").
	WithHint("Try the transaction again.")

// errTriggeredChange is for a row that a statement and one of its triggers both write.
var errTriggeredChange = sqlerr.New(sqlerr.TriggeredDataChangeViolation,
	"the row to be written was already modified by an operation triggered by the current command").
	WithHint("Consider using an AFTER trigger instead of a BEFORE trigger to propagate changes to other rows.")

// Lock implements query.Store.
func (s *Statement) Lock(id catalog.ID, row value.Row, wait plan.Wait) (value.Row, error) {
	if r := s.spreadRelation(id); r != nil {
		latest, _, err := s.askAbout(r, OpLock, func(c *Call) { c.Wait = wait }, row)
		return latest, err
	}
	d := s.txn.drafts[id]
	key, err := s.txn.keyer.Key(d.layout, 0, row, "")
	if err != nil {
		return "", err
	}
	latest, err := s.claim(d, 0, key.Bytes, wait)
	switch {
	case wait == plan.SkipLocked && errors.Is(err, errLocked):
		return "", nil
	case err != nil || latest.Statement == s.number:
		return "", err
	case latest.Statement > s.number:
		return "", errTriggeredChange
	case s.txn.Isolation != ReadCommitted && latest.Row != row:
		return "", errConcurrentUpdate
	case latest.Row == "" && d.relation.Cache != nil && s.stamp != nil:
		return "", s.checkDeleted(d.relation, row)
	}
	return latest.Row, nil
}

// Conflict implements query.Store.
func (s *Statement) Conflict(id catalog.ID, index int, row value.Row) (value.Row, bool, error) {
	if r := s.spreadRelation(id); r != nil {
		return s.askAbout(r, OpConflict, func(c *Call) { c.Index = index }, row)
	}
	d := s.txn.drafts[id]
	key, err := s.txn.keyer.Key(d.layout, index, row, "")
	if err != nil || !key.Unique {
		return "", false, err
	}
	// Whoever writes a row locks all of its unique keys, so this row cannot change. Taking the lock in
	// the first index before this one, as updates do, keeps the two from deadlocking.
	if index > 0 {
		if err := s.lockHolder(d, index, key.Bytes); err != nil {
			return "", false, err
		}
	}
	latest, err := s.claim(d, index, key.Bytes, plan.Block)
	if err == nil && index > 0 {
		err = s.lockHolder(d, index, key.Bytes)
	}
	if err == nil {
		err = s.checkUnchanged(d, index, key.Bytes, latest)
	}
	return latest.Row, latest.Statement == s.number, err
}

// lockHolder locks the row, if any, that has a key of a secondary index.
func (s *Statement) lockHolder(d *draft, index int, key string) error {
	holder := s.latest(d, index, key, s.txn.manager.locks.peek(keyOf(d.relation, index, key)))
	if holder.Row == "" {
		return nil
	}
	primary, err := s.txn.keyer.Key(d.layout, 0, holder.Row, "")
	if err == nil {
		_, err = s.claim(d, 0, primary.Bytes, plan.Block)
	}
	return err
}

// Write implements query.Store.
func (s *Statement) Write(id catalog.ID, before, after value.Row) error {
	if len(after) > maxRowBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "row is too big: %d bytes, and the limit is %d", len(after), maxRowBytes)
	}
	if r := s.spreadRelation(id); r != nil {
		return s.writeSpread(r, before, after)
	}
	if len(after) > len(before) {
		if err := s.txn.manager.memory.Store(len(after) + entryBytes); err != nil {
			return err
		}
	}
	d := s.txn.drafts[id]
	if d.relation.Overflow && before != "" {
		if err := s.txn.displace(id, len(before)); err != nil {
			return err
		}
	}
	if err := cmp.Or(s.checkTime(d.relation, after), s.txn.visit.checkPlace(d.relation, after)); err != nil {
		return err
	}
	if d.relation.Versions != nil && s.stamp != nil {
		var err error
		if after, err = s.stamped(d.relation, before, after); err != nil {
			return err
		}
	}
	if d.relation.Kind == catalog.Stream {
		s.txn.events = append(s.txn.events, engine.Event{Stream: id, Number: s.txn.numberEvent(), Row: after})
		return nil
	}
	var oldPrimary, newPrimary string
	for index := range d.layout {
		from, err := s.key(d, index, before, oldPrimary)
		if err != nil {
			return err
		}
		to, err := s.key(d, index, after, newPrimary)
		if err != nil {
			return err
		}
		if index == 0 {
			oldPrimary, newPrimary = from.Bytes, to.Bytes
		}
		if err := s.move(d, index, from, to, after); err != nil {
			return err
		}
	}
	return nil
}

// checkTime refuses an event whose own time is of no use. A branch leaves that to its transaction.
func (s *Statement) checkTime(r *catalog.Relation, event value.Row) error {
	if r.Timing.Slot == 0 || s.txn.Present == nil {
		return nil
	}
	return engine.CheckTime(r, event, s.txn.Present())
}

func (s *Statement) key(d *draft, index int, row value.Row, primary string) (table.Key, error) {
	if row == "" {
		return table.Key{}, nil
	}
	return s.txn.keyer.Key(d.layout, index, row, primary)
}

// move gives up one key of an index and takes another, or the same, for a row.
func (s *Statement) move(d *draft, index int, from, to table.Key, row value.Row) error {
	if from.Unique && index > 0 { // the caller has locked it in the first
		if _, err := s.claim(d, index, from.Bytes, plan.Block); err != nil {
			return err
		}
	}
	if from != to {
		if to.Unique {
			if err := s.checkFree(d, index, to.Bytes, row); err != nil {
				return err
			}
		}
		if from.Bytes != "" {
			d.buffer.Set(index, from.Bytes, table.Entry{Statement: s.number})
		}
	}
	if to.Bytes != "" {
		d.buffer.Set(index, to.Bytes, table.Entry{Row: row, Statement: s.number})
	}
	return nil
}

func (s *Statement) checkFree(d *draft, index int, key string, row value.Row) error {
	if d.relation.Indexes[index].Name == "" {
		return nil // a row id is given out once, and nobody else sees the row before it is committed
	}
	latest, err := s.claim(d, index, key, plan.Block)
	if err != nil {
		return err
	}
	// Having read that the key is free, a serializable transaction fails in the way that is retried.
	if latest.Row == "" || s.txn.reads.has(d.relation, index, key) {
		if err := s.checkUnchanged(d, index, key, latest); err != nil || latest.Row == "" {
			return err
		}
	}
	return duplicate(d.relation, d.layout, index, row,
		"duplicate key value violates unique constraint %q", "Key (%s)=(%s) already exists.")
}

// claim locks a key of a unique index, and returns what it holds now. Statement is 0 unless this
// transaction wrote that.
func (s *Statement) claim(d *draft, index int, key string, wait plan.Wait) (table.Entry, error) {
	var ahead version
	var err error
	if !d.exclusive {
		ahead, err = s.txn.lock(s.Context, keyOf(d.relation, index, key), exclusive, wait)
	}
	return s.latest(d, index, key, ahead), err
}

func (s *Statement) latest(d *draft, index int, key string, ahead version) table.Entry {
	if e, ok := d.buffer.Lookup(index, key); ok {
		return e
	}
	if d.private != nil {
		return table.Entry{Row: d.private.Lookup(index, key)}
	}
	return table.Entry{Row: s.txn.manager.resolve(d.relation, index, key, ahead)}
}

// resolve returns the latest row at a key, given its version in the lock table.
func (m *Manager) resolve(r *catalog.Relation, index int, key string, ahead version) value.Row {
	if ahead.commit != nil {
		return ahead.row
	}
	row, _ := m.engine.Get(r, index, []byte(key)) // an index that is gone has no row
	return row
}

// checkUnchanged fails if another transaction has written a key since this one's snapshot.
func (s *Statement) checkUnchanged(d *draft, index int, key string, latest table.Entry) error {
	if s.txn.snapshot == nil || latest.Statement != 0 || d.private != nil {
		return nil
	}
	then, err := s.txn.snapshot.Table(d.relation)
	if err == nil && then.Lookup(index, key) != latest.Row {
		return errConcurrentUpdate
	}
	return err
}

// duplicate returns the error for a row whose key is taken. The message is formatted with the index's
// name, and the detail with the key's columns and values.
func duplicate(r *catalog.Relation, layout table.Layout, index int, row value.Row, message, detail string) error {
	x := r.Indexes[index]
	parts, _ := layout[index].Parts(nil, row) // its key has been made already
	var names, texts []string
	for i, part := range x.Parts {
		name, text := r.Columns[part.Slot].Name, "null"
		if part.Expr != nil {
			name = part.Expr.SQL
		}
		if !parts[i].IsNull() {
			text = string(value.AppendText(nil, parts[i], layout[index].Types[i], time.UTC))
		}
		names, texts = append(names, name), append(texts, text)
	}
	err := sqlerr.New(sqlerr.UniqueViolation, message, x.Name).
		WithDetail(detail, strings.Join(names, ", "), strings.Join(texts, ", "))
	err.Schema, err.Table, err.Constraint = r.Schema, r.Name, x.Name
	return err
}
