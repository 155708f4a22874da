package schema

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxTriggers bounds the calls that writing one row makes.
const maxTriggers = 100

func describeTrigger(h catalog.Hook, on *catalog.Relation) string {
	return "trigger " + h.Name + " on " + describe(on)
}

// hook checks what a trigger or a listener is to do for a relation.
func (e *Editor) hook(name string, s *sql.Hook, on *catalog.Relation) (h catalog.Hook, err error) {
	h = catalog.Hook{Name: name, After: s.After, Args: s.Args}
	for _, command := range s.Commands {
		h.Commands |= catalog.PrivilegeNamed(command.Text)
	}
	for _, column := range s.Of {
		slot, err := e.draft(on).slot(column)
		if err != nil {
			return h, err
		} else if slices.Contains(h.Of, slot) {
			return h, sqlerr.New(sqlerr.DuplicateColumn, "column %q specified more than once", column.Text).At(column.Pos)
		}
		h.Of = append(h.Of, slot)
	}
	if s.When.Expr != nil {
		if h.When, err = e.shaper().DefineWhen(on, &h, s.When); err != nil {
			return h, err
		}
	}
	function, err := e.lookupRoutine(sql.Signature{Name: s.Function, Listed: true}, sql.FunctionObject, false)
	if err != nil {
		return h, sqlerr.From(err).At(s.Function.Pos)
	} else if !function.Routine.Trigger {
		return h, sqlerr.New(sqlerr.InvalidObjectDefinition, "function %s must return type trigger", function.Name).At(s.Function.Pos)
	}
	h.Function = function.ID
	return h, e.rights().Check(catalog.Execute, function)
}

func checkCommands(commands []sql.Name, on *catalog.Relation) error {
	for _, command := range commands {
		if on.Kind == catalog.Stream && command.Text != "insert" {
			return sqlerr.New(sqlerr.WrongObjectType, "the events of stream %q are only ever inserted", on.Name).At(command.Pos)
		}
	}
	return nil
}

// trigger returns the place of the one that has a name, or else where it would go.
func (d *draft) trigger(name string) (place int, found bool) {
	return slices.BinarySearchFunc(d.Hooks, name, func(h catalog.Hook, name string) int { return cmp.Compare(h.Name, name) })
}

func (e *Editor) createTrigger(s *sql.CreateTrigger) error {
	d, err := e.draftSecured(s.Table, false)
	if err != nil {
		return err
	} else if d.Derived() {
		return sqlerr.New(sqlerr.WrongObjectType, "stream %q cannot have triggers, as its events are those of its query", d.Name).
			WithHint("Use CREATE LISTENER, or a stream with columns and a rule that inserts into it.")
	} else if err := checkCommands(s.Commands, d.Relation); err != nil {
		return err
	}
	h, err := e.hook(s.Name.Text, &s.Hook, d.Relation)
	if err != nil {
		return err
	}
	switch place, found := d.trigger(h.Name); {
	case found && !s.OrReplace:
		return e.excuse(s.IfNotExists, sqlerr.New(sqlerr.DuplicateObject, "trigger %q for relation %q already exists", h.Name, d.Name))
	case found:
		d.Hooks[place] = h
	case len(d.Hooks) == maxTriggers:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a %s can have at most %d triggers", d.Kind, maxTriggers)
	default:
		d.Hooks = slices.Insert(d.Hooks, place, h)
	}
	if err := d.save(); err != nil {
		return err
	}
	return e.queueRules(d.Relation)
}

// queueRules gives a queue to each rule into a stream that has gained a trigger. Until now their events were sent within
// the commits that caused them, on every node, where no function may be called.
func (e *Editor) queueRules(stream *catalog.Relation) error {
	for _, was := range e.catalog().Users(stream.ID) {
		if was.Target != stream.ID || was.Received() {
			continue
		}
		d := e.draft(was)
		d.setQueue(&option.List{})
		bound, err := e.shaper().Rule(d.Relation)
		if err != nil {
			return err
		}
		d.setEventColumns(bound.Fields)
		if err := d.succeed(was, false); err != nil {
			return err
		}
	}
	return nil
}

func (e *Editor) dropTrigger(s *sql.DropTrigger) error {
	d, err := e.draftSecured(s.Table, s.IfExists)
	if d == nil {
		return err
	}
	place, found := d.trigger(s.Name.Text)
	if !found {
		return e.excuse(s.IfExists, sqlerr.New(sqlerr.UndefinedObject, "trigger %q for %s does not exist", s.Name.Text, describe(d.Relation)))
	}
	d.Hooks = slices.Delete(d.Hooks, place, place+1)
	return d.save()
}

// dropTriggers drops by cascade those that depend on something, or without cascade fails for the first.
func (d *draft) dropTriggers(what string, depends func(catalog.Hook) bool, cascade bool) error {
	for _, h := range d.Hooks {
		if depends(h) && !cascade {
			return stillNeeded(what, describeTrigger(h, d.Relation))
		} else if depends(h) {
			d.editor.cascades(describeTrigger(h, d.Relation))
		}
	}
	d.Hooks = slices.DeleteFunc(d.Hooks, depends)
	return nil
}
