package pgsource

import (
	"context"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/target"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxCopyBytes bounds a transaction of a copy, whose rows are all held twice until it commits. A smaller difference is atomic.
	maxCopyBytes = 32 << 20
	// changeBytes is what a transaction holds for a row besides its values.
	changeBytes = 250
	// insertRows is how many new rows one statement takes, so that they travel to their partitions together.
	insertRows = 512
)

// copy makes the tables equal to PostgreSQL's at the start of a new slot, and notes that position. If it is cut off there
// is no position, and the next copy finds less to write.
func (s *source) copy(ctx context.Context) (err error) {
	if err := s.unpublish(ctx, s.upstream); err != nil {
		return err
	}
	if err := s.session.Transact(ctx, s.define); err != nil {
		return err
	}
	if err := s.publish(ctx); err != nil {
		return err
	}
	s.post.Report("copying")
	start, err := s.openSnapshot(ctx)
	if err != nil {
		return err
	}
	seen, err := s.survey(ctx)
	if err != nil {
		return err
	} else if !reflect.DeepEqual(seen.Tables, s.layout.Tables) {
		return errRedefined
	}
	s.layout = seen
	err = s.session.Transact(ctx, func() error {
		c := copier{source: s, seed: maphash.MakeSeed()}
		for _, c.mirror = range s.mirrors {
			if err := c.copyTable(ctx); err != nil {
				return c.blame(err)
			}
		}
		if err := s.session.SetNote(s.post.Relation.ID, shapeNote, s.shape()); err != nil {
			return err
		}
		return s.advance(start)
	})
	if err == nil {
		_, err = s.upstream.Exec(ctx, "COMMIT")
	}
	return err
}

// copier writes the differences of one table after another.
type copier struct {
	*source
	seed    maphash.Seed
	written int // bytes, in the transaction

	*mirror
	unseen    map[string]held // the rows here that PostgreSQL has not given yet, by key
	fresh     []target.Row    // new rows that are not yet written
	postponed []target.Row    // rows that need a unique value which a stale row has
}

// held is as much of a row as it takes to tell whether it differs, and to delete it.
type held struct {
	key    value.Row
	digest uint64
}

func (c *copier) copyTable(ctx context.Context) error {
	c.unseen, c.postponed = map[string]held{}, nil
	err := c.Scan(func(values []value.Value) error {
		c.unseen[c.identify(values)] = held{value.Pack(c.KeyOf(values)...), c.digest(values)}
		return nil
	})
	if err == nil {
		err = c.read(ctx)
	}
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(c.unseen)) {
		if err := c.Delete(c.unseen[key].key.AppendValues(nil)); err != nil {
			return err
		} else if err := c.spend(len(key)); err != nil {
			return err
		}
	}
	return c.Insert(c.postponed...)
}

func (c *copier) read(ctx context.Context) error {
	var names []string
	for _, column := range c.Columns {
		names = append(names, quote(column.Name))
	}
	// After an error the rest is not waited for: the connection is closed.
	rows := c.upstream.PgConn().ExecParams(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+c.from.rows(), nil, nil, nil, nil)
	for rows.NextRow() {
		row, size := c.NewRow(), 0
		for place, text := range rows.Values() {
			if err := c.set(row, place, text); err != nil {
				return err
			}
			size += len(text)
		}
		if err := c.take(row, size); err != nil {
			return err
		}
	}
	if _, err := rows.Close(); err != nil {
		return err
	}
	return c.flush()
}

func (c *copier) take(row target.Row, size int) (err error) {
	key := c.identify(row.Values)
	here, found := c.unseen[key]
	delete(c.unseen, key)
	switch {
	case found && here.digest == c.digest(row.Values):
		return nil
	case c.mayCollide():
		err = c.writeOrPostpone(row)
	case found:
		_, err = c.Update(c.KeyOf(row.Values), c.updating(row, here.key.AppendValues(nil)))
	default:
		if c.fresh = append(c.fresh, row); len(c.fresh) == insertRows {
			err = c.flush()
		}
	}
	if err != nil {
		return err
	}
	return c.spend(size)
}

// mayCollide reports whether the copy has a unique index besides its key. PostgreSQL's rows come in no order that respects it.
func (c *copier) mayCollide() bool {
	return slices.ContainsFunc(c.Relation.Indexes[1:], func(x catalog.Index) bool { return x.Unique })
}

func (c *copier) writeOrPostpone(row target.Row) error {
	err := c.session.Attempt(func() error { return c.Upsert(row) })
	if sqlerr.Is(err, sqlerr.UniqueViolation) {
		c.postponed = append(c.postponed, row)
		return c.Delete(c.KeyOf(row.Values))
	}
	return err
}

func (c *copier) flush() error {
	err := c.Insert(c.fresh...)
	c.fresh = c.fresh[:0]
	return err
}

// spend counts a change, and commits if the transaction is full.
func (c *copier) spend(size int) error {
	c.rows++
	if c.written += changeBytes + size; c.written < maxCopyBytes {
		return nil
	}
	if err := c.flush(); err != nil {
		return err
	}
	c.written = 0
	return c.session.Chain()
}

func (c *copier) identify(values []value.Value) string {
	var key []byte
	for _, place := range c.Key {
		key = value.AppendKey(key, values[place])
	}
	return string(key)
}

func (c *copier) digest(values []value.Value) uint64 {
	return maphash.String(c.seed, string(value.Pack(values...)))
}
