package query

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// onlyKept returns the step of a node that has no meaning in a query that is run once.
func onlyKept(what string) step {
	return func() error {
		return sqlerr.New(sqlerr.FeatureNotSupported, "%s needs a query that keeps running", what).
			WithHint("Use SUBSCRIBE, or read it from a materialized view or a derived stream.")
	}
}

// temporal gives the rows that a window would hold if it were started now, or the events that a machine would
// have given: it replays the history of its stream.
func (c compiler) temporal(n *plan.Temporal, next step) step {
	traits := n.Machine.Traits()
	if !traits.Replays && (traits.Events || !traits.Recalls) || len(n.Inputs) != 1 {
		return onlyKept("a pattern, an output rate or a window that counts from the query's start")
	}
	arm := n.Inputs[0]
	scan := plan.Origin(arm.Input)
	if scan == nil {
		return onlyKept("a window or MATCH_RECOGNIZE on events that are not those of one stream")
	}
	time, number := scan.Columns[catalog.EventTimeSlot], scan.Columns[catalog.EventNumberSlot]
	history := c.sorter(c.layout(append([]expr.ColumnID{time}, arm.Columns...)), nil,
		[]plan.SortKey{{Column: time}, {Column: number}})
	input := c.node(arm.Input, expr.SetOf(arm.Columns...).With(time, number), history.add)
	r := &replay{event: c.layout(arm.Columns), time: time}
	rows := c.layout(n.Columns)
	if c.single = false; traits.Events {
		r.give = func(event value.Row) error { return rows.replay(event, next) }
	}
	return func() error {
		machine, err := n.Machine.New(temporal.Setting{Params: c.env.Params, Zone: c.env.Zone, Columns: len(c.env.Columns)})
		if err != nil {
			return err
		}
		if err := history.fill(input); err != nil {
			return err
		}
		now, err := c.streamTime(scan.Relation)
		if err != nil {
			return err
		}
		held, err := r.run(machine, history, now)
		for i := 0; i < len(held) && err == nil; i++ {
			err = rows.replay(held[i].Row, next)
		}
		return err
	}
}

// streamTime returns the time of a stream: the present, or if it has a time column, that of its latest event.
func (p *Program) streamTime(stream *catalog.Relation) (now int64, err error) {
	if stream.Timing.Slot == 0 {
		return p.env.Host.StatementTime().UnixMicro(), nil
	}
	history, err := p.in.Source.Table(stream.ID)
	if err == nil {
		history.Scan(0, table.Span{}, true, func(latest value.Row) bool {
			now = latest.Get(catalog.EventTimeSlot).Int()
			return false
		})
	}
	return now, err
}

// replay gives a machine a history.
type replay struct {
	give  func(value.Row) error // takes the machine's events; if nil, all that it gives on the way is thrown away
	event layout
	time  expr.ColumnID
}

func (r *replay) run(machine temporal.Machine, history *sorter, now int64) ([]table.Change, error) {
	var out temporal.Output
	advance := func(to int64) {
		if machine.Deadline() <= to {
			machine.Wake(to, &out)
		}
	}
	start, event := now, make([]table.Change, 1)
	if len(history.entries) > 0 {
		start = history.entries[0].row.Get(0).Int()
	}
	machine.Start(start, nil, func(func(int, table.Change) bool) {}, &out)
	err := history.replayAll(history.entries, func() error {
		at := r.event.env.Columns[r.time].Int()
		row, err := r.event.pack()
		if err != nil {
			return err
		}
		advance(at)
		event[0] = table.Change{Row: row, Weight: 1}
		machine.Take(at, 0, event, &out)
		return r.drain(&out)
	})
	if err != nil {
		return nil, err
	}
	advance(now)
	return machine.Rows(), r.drain(&out)
}

func (r *replay) drain(out *temporal.Output) error {
	given := *out
	*out = temporal.Output{Changes: given.Changes[:0]}
	if r.give == nil || given.Halt != nil {
		return given.Halt
	} else if given.Skipped != nil {
		return given.Skipped[0]
	}
	for _, c := range given.Changes {
		for range c.Weight {
			if err := r.give(c.Row); err != nil {
				return err
			}
		}
	}
	return nil
}
