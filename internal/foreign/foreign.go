// Package foreign owns the sources of foreign tables: asking PostgreSQL, an HTTP service or a Go function for the rows with
// some keys, and storing those. Which keys, and when, is the business of package cache.
package foreign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/cache"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

// Finder returns what a source has for each of some keys. Its error says that the source cannot be asked now.
// It is called from several goroutines.
type Finder func(ctx context.Context, keys []value.Row) ([]Found, error)

// Found is a source's answer for one key.
type Found struct {
	Row     []value.Value // a value for each column; nil if there is no such row
	Refusal error         // why the answer is of no use
}

// Table is how a foreign table is filled.
type Table struct {
	Find           Finder
	Close          func() // follows the last call of Find; may be nil
	Batch, Workers int
	Timeout        time.Duration       // of one call
	Censor         func(string) string // takes secrets out of an error
}

// Run is the table's duty.
func (t Table) Run(ctx context.Context, post *session.Post) error {
	if t.Close != nil {
		defer t.Close()
	}
	r := post.Relation
	report := func(outage error) {
		if outage != nil {
			post.Fail(outage)
		} else if post.Notes()[catalog.StateNote] != "running" {
			post.Report("running")
		}
	}
	report(nil)
	return cache.Serve(ctx, post, r, cache.Supply{
		Batch: t.Batch, Workers: t.Workers, Report: report,
		Fetch: func(ctx context.Context, keys []value.Row) (cache.Delivery, error) { return t.fetch(ctx, r, keys) },
		Evict: func(s *session.Session, key value.Row) error { return s.Store(r.ID, key, "") },
	})
}

func (t Table) fetch(ctx context.Context, r *catalog.Relation, keys []value.Row) (cache.Delivery, error) {
	var asked []value.Row
	var places []int
	for place, key := range keys {
		if key = fitted(r, key); key != "" {
			asked, places = append(asked, key), append(places, place)
		}
	}
	found, err := t.find(ctx, asked)
	if err != nil {
		return cache.Delivery{}, errors.New(t.Censor(err.Error()))
	}
	rows, refusals := make([]value.Row, len(keys)), map[int]error{}
	for i, f := range found {
		if f.Refusal == nil && f.Row != nil {
			rows[places[i]], f.Refusal = complete(r, asked[i], f.Row)
		}
		if f.Refusal != nil {
			refusals[places[i]] = errors.New(t.Censor(f.Refusal.Error()))
		}
	}
	return cache.Delivery{Refusals: refusals, Store: func(s *session.Session) (err error) {
		for i := 0; i < len(keys) && err == nil; i++ {
			err = s.Store(r.ID, keys[i], rows[i])
		}
		return err
	}}, nil
}

func (t Table) find(ctx context.Context, keys []value.Row) ([]Found, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	found, err := t.Find(ctx, keys)
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("the source has not answered within %s", t.Timeout)
	}
	return found, err
}

// Columns returns those of a foreign table, and those of its key.
func Columns(r *catalog.Relation) (all, key []value.Field) {
	for _, c := range r.Columns {
		all = append(all, value.Field{Name: c.Name, Type: c.Type})
	}
	for _, part := range r.Indexes[0].Parts {
		key = append(key, all[part.Slot])
	}
	return all, key
}

func textOf(v value.Value, t value.Type) string {
	return string(value.AppendText(nil, v, t.Plain(), time.UTC))
}

// fitted returns a key as the table's columns would hold it, or none if they could not, as an int cannot every bigint.
func fitted(r *catalog.Relation, key value.Row) value.Row {
	values := key.AppendValues(nil)
	for i, part := range r.Indexes[0].Parts {
		t := r.Columns[part.Slot].Type
		v, err := value.ParseText(textOf(values[i], t), t, time.UTC)
		if err != nil || value.Compare(v, values[i]) != 0 {
			return ""
		}
		values[i] = v
	}
	return value.Pack(values...)
}

// complete gives a row the key that was asked for, however its source writes that, and checks NOT NULL.
func complete(r *catalog.Relation, key value.Row, row []value.Value) (value.Row, error) {
	row = slices.Clone(row)
	for i, part := range r.Indexes[0].Parts {
		row[part.Slot] = key.Get(i)
	}
	for slot, c := range r.Columns {
		if c.NotNull && row[slot].IsNull() {
			return "", fmt.Errorf("column %q is NOT NULL, and the source has no value for it", c.Name)
		}
	}
	return value.Pack(row...), nil
}
