package schema

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func (e *Editor) createDerivedStream(s *sql.CreateStream) error {
	d, was, err := e.draftQuery(s.Name, catalog.Stream, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	if was != nil && !was.Derived() {
		return sqlerr.New(sqlerr.WrongObjectType, "stream %q has no query to replace", was.Name).
			WithHint("To feed it from a query, use CREATE RULE name AS INSERT INTO %s SELECT ...", was.Name)
	}
	options := option.Read(s.Options, nil, nil)
	for _, name := range []string{"time", "lateness", "idle"} {
		if at := options.Position(name); at != 0 {
			return sqlerr.New(sqlerr.InvalidParameterValue, "option %q is not for a stream that has a query", name).
				At(at).WithDetail("Its events happen when the query gives them.")
		}
	}
	d.Timing.Retention = options.Duration("retention", d.Timing.Retention) // so that replacing it keeps its history
	d.Timing.MaxBytes = int(options.Bytes("max_queue", int64(d.Timing.MaxBytes)))
	d.Overflow = options.Bool(overflowOption, d.Overflow)
	discard, err := d.setTrigger(&options)
	if err != nil {
		return err
	}
	fields, err := e.shaper().DefineStream(d.Relation, s.Query)
	if err != nil {
		return err
	}
	d.keyByArrival()
	if err := d.appendFields(fields, s.ColumnNames); err != nil {
		return err
	}
	return d.saveQuery(was, discard)
}

// setTrigger reads the last options of a derived stream or a rule.
func (d *draft) setTrigger(options *option.List) (discard bool, err error) {
	t := catalog.Trigger{Hold: options.Duration("hold", 0)}
	if words, given := options.Text("on"); given {
		flags := map[string]*bool{"enter": &t.Enter, "change": &t.Change, "leave": &t.Leave}
		for word := range strings.SplitSeq(strings.ToLower(words), ",") {
			flag := flags[strings.TrimSpace(word)]
			if flag == nil {
				return false, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option \"on\": %q", words).
					At(options.Position("on")).WithHint("List some of enter, change and leave, with commas between them.")
			}
			*flag = true
		}
	} else {
		t.Enter = t.Hold > 0
	}
	d.Trigger, discard = t, options.Bool("discard", false)
	return discard, options.Err()
}

func (e *Editor) createRule(s *sql.CreateRule) error {
	d, was, err := e.draftQuery(s.Name, catalog.Rule, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	options := option.Read(s.Options, nil, nil)
	d.setQueue(&options)
	discard, err := d.setTrigger(&options)
	if err != nil {
		return err
	}
	fields, err := e.shaper().DefineRule(d.Relation, s.Insert)
	if err != nil {
		return err
	}
	d.Columns = nil
	if e.catalog().Relation(d.Target).NeedsTransaction() {
		d.setEventColumns(fields)
	} else if at := max(options.Position("max_lag"), options.Position("max_queue")); at != 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "only a rule into a table, or into a stream with triggers, has a queue").At(at)
	} else {
		d.Queue = catalog.Queue{}
	}
	if was == nil || d.keepsQueue(was) {
		return d.saveQuery(was, discard)
	}
	return d.succeed(was, discard)
}

// setEventColumns describes the events in a rule's queue.
func (d *draft) setEventColumns(fields []value.Field) {
	for _, field := range fields {
		d.Columns = append(d.Columns, catalog.Column{Name: field.Name, Type: field.Type})
	}
}

// succeed saves a rule under a new ID, so that nothing that was queued for the one that it replaces is taken for its own.
func (d *draft) succeed(was *catalog.Relation, discard bool) error {
	e, committed := d.editor, d.editor.Txn.Engine()
	if committed.Catalog().Relation(was.ID) != nil {
		d.Succeeds = was.ID
	}
	if !discard && slices.Contains(committed.Backlog(), d.Succeeds) {
		return sqlerr.New(sqlerr.ObjectInUse,
			"cannot change the target or the columns of rule %q while it has events to write", d.Name).
			WithHint("See its queue in heddle.subscriptions, and try again when that is empty. " +
				"To lose them, add WITH (discard = true).")
	}
	if err := e.dropRelations([]*catalog.Relation{was}, false); err != nil {
		return err
	}
	d.ID = e.newID()
	if err := d.saveQuery(nil, false); err != nil {
		return err
	}
	return e.checkDiscards(d.Relation, discard)
}

// keepsQueue reports whether a rule can go on with the rows that are queued for the one that it replaces.
func (d *draft) keepsQueue(was *catalog.Relation) bool {
	if was.Queue == (catalog.Queue{}) && d.Queue == was.Queue {
		return true
	}
	return d.Received() == was.Received() && d.Target == was.Target && slices.EqualFunc(d.Columns, was.Columns, func(a, b catalog.Column) bool {
		return a.Name == b.Name && a.Type.OID() == b.Type.OID()
	})
}
