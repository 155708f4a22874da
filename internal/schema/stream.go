package schema

import (
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// defaultIdle is longer than a healthy source pauses, and short enough that a last window is not missed.
const defaultIdle = time.Minute

// defaultMaxAhead is more than a sender's clock drifts, and less than a mistake of time zone.
const defaultMaxAhead = 15 * time.Minute

func (e *Editor) createStream(s *sql.CreateStream) error {
	r, err := e.newRelation(s.Name, catalog.Stream, s.IfNotExists)
	if r == nil {
		return err
	}
	if len(s.Columns) == 0 {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "a stream must have at least one column").At(s.Name.Pos)
	}
	d := e.draft(r)
	d.keyByArrival()
	if err := d.addColumns(s.Columns); err != nil {
		return err
	}
	if err := d.addConstraints(s.Constraints); err != nil {
		return err
	}
	options := option.Read(s.Options, nil, nil)
	if name, given := options.Text("time"); given {
		if err := d.setTimeColumn(sql.Name{Node: sql.Node{Pos: options.Position("time")}, Text: name}); err != nil {
			return err
		}
	}
	if err := d.setTiming(&options); err != nil {
		return err
	}
	if err := d.partition(s.Partitioning); err != nil {
		return err
	}
	return d.save()
}

// keyByArrival leaves a stream with only its hidden columns, and gives it the index that holds its history.
func (d *draft) keyByArrival() {
	d.Columns = []catalog.Column{{Type: value.Int8.Type()}, {Type: value.Int8.Type()}}
	if d.Indexes == nil {
		parts := []catalog.IndexPart{{Slot: catalog.EventTimeSlot}, {Slot: catalog.EventNumberSlot}}
		d.Indexes = []catalog.Index{{ID: d.editor.newID(), Unique: true, Parts: parts}}
	}
}

func noKeys(what string) *sqlerr.Error {
	return sqlerr.New(sqlerr.WrongObjectType, "a stream cannot have %s", what).
		WithHint("Use a table, or read the stream through #unique(key) for the latest event of each key.")
}

func (d *draft) setTimeColumn(name sql.Name) error {
	slot, err := d.slot(name)
	if err != nil {
		return err
	}
	column := &d.Columns[slot]
	if !temporal.IsTime(column.Type) {
		return sqlerr.New(sqlerr.DatatypeMismatch, "the time column %q is of type %s", column.Name, column.Type).
			At(name.Pos).WithHint("It must be a timestamp, or an integer number of milliseconds since 1970.")
	}
	column.NotNull, d.Timing = true, catalog.Timing{Slot: slot, Idle: defaultIdle, MaxAhead: defaultMaxAhead}
	return nil
}

// setTiming reads the last of a stream's options. What is not given stays as it is.
func (d *draft) setTiming(options *option.List) error {
	d.Timing.Retention = options.Duration("retention", d.Timing.Retention)
	d.Timing.Lateness = options.Duration("lateness", d.Timing.Lateness)
	d.Timing.Idle = options.Duration("idle", d.Timing.Idle)
	d.Timing.MaxAhead = options.Duration("max_ahead", d.Timing.MaxAhead)
	d.Timing.MaxBytes = int(options.Bytes("max_queue", int64(d.Timing.MaxBytes)))
	d.Overflow = options.Bool(overflowOption, d.Overflow)
	for _, name := range []string{"lateness", "idle", "max_ahead"} {
		if at := options.Position(name); at != 0 && d.Timing.Slot == 0 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "option %q is only for a stream with a time column", name).
				At(at).WithHint("Name the column that says when an event happened: CREATE STREAM ... WITH (time = column).")
		}
	}
	return options.Err()
}

func (e *Editor) alterStream(s *sql.AlterStream) error {
	r, err := e.find(s.Name, catalog.Stream, s.IfExists)
	if r == nil {
		return err
	}
	d := e.draft(r)
	for _, action := range s.Actions {
		switch a := action.(type) {
		case *sql.SetOptions:
			err = d.alterTiming(a.Options)
		case *sql.AddColumn:
			err = d.addStreamColumn(a)
		default:
			err = d.alter(a)
		}
		if err != nil {
			return err
		}
	}
	if err := e.refreshLinks(r.ID); err != nil {
		return err
	}
	return e.checkDependents(r)
}

func (d *draft) alterTiming(written []sql.Option) error {
	options := option.Read(written, nil, nil)
	if at := options.Position("time"); at != 0 {
		return sqlerr.Unsupported("changing the time column of a stream").At(at).
			WithDetail("Its history and its windows are in the order of the time that it has.")
	}
	if err := d.setTiming(&options); err != nil {
		return err
	}
	return d.save()
}

// addStreamColumn changes no event that has been sent: the column is NULL in those.
func (d *draft) addStreamColumn(a *sql.AddColumn) error {
	name := a.Column.Name
	switch {
	case d.Slot(name.Text) >= 0:
		return d.editor.excuse(a.IfNotExists, d.columnExists(name))
	case d.Derived():
		return sqlerr.New(sqlerr.WrongObjectType, "the columns of stream %q are those of its query", d.Name).
			WithHint("Use CREATE OR REPLACE STREAM, with the new column last.")
	}
	if err := d.addColumns([]sql.ColumnDefinition{a.Column}); err != nil {
		return err
	}
	if err := d.addConstraints(a.Constraints); err != nil {
		return err
	}
	if d.Columns[len(d.Columns)-1].NotNull {
		return sqlerr.Unsupported("adding a NOT NULL column to a stream").At(name.Pos).
			WithDetail("It is NULL in the events that have been sent.").
			WithHint("CHECK (%s IS NOT NULL) applies to new events only.", sql.QuoteIdentifier(name.Text))
	}
	return d.save()
}
