package schema

import (
	"math"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var largest = map[value.Base]int64{value.Int2: math.MaxInt16, value.Int4: math.MaxInt32, value.Int8: math.MaxInt64}

// configure sets or changes a sequence's numbers. Its one column records their type.
func configure(sequence *catalog.Relation, t value.Type, o sql.SequenceOptions) (err error) {
	if o.OwnedBy != nil && o.OwnedBy.Table != "" {
		return sqlerr.Unsupported("OWNED BY").At(o.OwnedBy.Pos).WithHint("Use an identity column.")
	}
	if o.Type != nil {
		if t, err = bind.Type(*o.Type); err != nil {
			return err
		}
	}
	most, ok := largest[t.Base]
	if !ok || t.Array {
		return invalidSequence("the type of a sequence or identity column must be smallint, integer or bigint")
	}
	c, fresh := catalog.Counter{Increment: 1}, sequence.Counter == nil
	if !fresh {
		c = *sequence.Counter
		was := largest[sequence.Columns[0].Type.Base] // limits that were the old type's become the new one's
		o.NoMax, o.NoMin = o.NoMax || c.Increment > 0 && c.Max == was, o.NoMin || c.Increment < 0 && c.Min == -was-1
	}
	set := func(field *int64, written *int64, useDefault bool, ascending, descending int64) {
		switch {
		case written != nil:
			*field = *written
		case useDefault && c.Increment > 0:
			*field = ascending
		case useDefault:
			*field = descending
		}
	}
	set(&c.Increment, o.Increment, false, 0, 0)
	set(&c.Min, o.Min, fresh || o.NoMin, 1, -most-1)
	set(&c.Max, o.Max, fresh || o.NoMax, most, -1)
	set(&c.Start, o.Start, fresh, c.Min, c.Max)
	c.Cycle = o.Cycle || c.Cycle && !o.NoCycle

	switch {
	case c.Increment == 0:
		return invalidSequence("INCREMENT must not be zero")
	case c.Min < -most-1 || c.Max > most:
		return invalidSequence("MINVALUE and MAXVALUE must be in range for type %s", t)
	case c.Min >= c.Max:
		return invalidSequence("MINVALUE (%d) must be less than MAXVALUE (%d)", c.Min, c.Max)
	case c.Start < c.Min || c.Start > c.Max:
		return invalidSequence("START value (%d) must be from MINVALUE (%d) to MAXVALUE (%d)", c.Start, c.Min, c.Max)
	}
	sequence.Counter, sequence.Columns = &c, []catalog.Column{{Type: t}}
	return nil
}

func invalidSequence(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

func (e *Editor) createSequence(s *sql.CreateSequence) error {
	r, err := e.newRelation(s.Name, catalog.Sequence, s.IfNotExists)
	if r == nil {
		return err
	}
	return e.saveSequence(r, value.Int8.Type(), s.Options)
}

func (e *Editor) alterSequence(s *sql.AlterSequence) error {
	r, err := e.find(s.Name, catalog.Sequence, s.IfExists)
	if r == nil {
		return err
	}
	return e.saveSequence(r.Clone(), r.Columns[0].Type, s.Options)
}

func (e *Editor) saveSequence(r *catalog.Relation, t value.Type, o sql.SequenceOptions) error {
	if err := configure(r, t, o); err != nil {
		return err
	}
	if err := e.put(r); err != nil || !o.Restart {
		return err
	}
	r, err := e.restart(r)
	if err != nil || o.RestartWith == nil {
		return err
	}
	return e.Txn.SetValue(e.Context, r, *o.RestartWith, false)
}

// restart replaces a sequence with a new one like it. Unlike moving it, that can be rolled back.
func (e *Editor) restart(sequence *catalog.Relation) (*catalog.Relation, error) {
	fresh := sequence.Clone()
	fresh.ID = e.newID()
	change := &catalog.Change{Drop: []catalog.ID{sequence.ID}, Put: []*catalog.Relation{fresh}}
	for _, user := range e.catalog().Users(sequence.ID) {
		change.Put = append(change.Put, user.Redirected(sequence.ID, fresh.ID))
	}
	return fresh, e.apply(change)
}
