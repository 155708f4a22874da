package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// ConnectorCheck reads the options that a source's or a sink's kind has, and moves those that are secret to its Secrets.
type ConnectorCheck func(*catalog.Catalog, *catalog.Relation, *option.List) error

const (
	deadLettersOption = "dead_letters"
	discardOption     = "discard"
)

// mayConnect keeps connectors to administrators, since they reach whatever the server can.
func (e *Editor) mayConnect(kind catalog.Kind) error {
	if !e.rights().Superuser {
		return denied("must be superuser to create or alter a %s", kind)
	} else if e.CheckConnector == nil {
		return sqlerr.Unsupported("a %s in this database", kind)
	}
	return nil
}

func (e *Editor) createConnector(s *sql.CreateConnector) error {
	kind := kindOf(s.Kind)
	if err := e.mayConnect(kind); err != nil {
		return err
	} else if kind == catalog.ForeignTable {
		return e.createForeignTable(s)
	}
	d, was, err := e.draftQuery(s.Name, kind, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	d.Duty, d.Connector = &catalog.Duty{Kind: s.System.Text}, &catalog.Connector{}
	if kind == catalog.Sink {
		d.Kind = catalog.Subscription
		err = d.setQuery(s.Query, nil)
	} else {
		err = d.setTargets(s.Targets)
	}
	switch {
	case err != nil:
		return err
	case was != nil && was.Duty.Kind != d.Duty.Kind:
		return unchangeable(was, "is for "+was.Duty.Kind)
	case was != nil && !slices.Equal(was.Connector.Targets, d.Connector.Targets):
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "cannot change the targets of %s", describe(was)).
			WithHint("Drop it and create it again, or create another source.")
	}
	return d.saveConnector(was, s.Options)
}

func (d *draft) setTargets(names []sql.QualifiedName) error {
	for _, name := range names {
		target, err := d.editor.writable(name)
		if err != nil {
			return err
		} else if slices.Contains(d.Connector.Targets, target.ID) {
			return sqlerr.New(sqlerr.DuplicateAlias, "target %q is given more than once", target.Name).At(name.Pos)
		}
		d.Connector.Targets = append(d.Connector.Targets, target.ID)
	}
	return nil
}

// writable returns a table, or a stream that takes events.
func (e *Editor) writable(name sql.QualifiedName) (*catalog.Relation, error) {
	r, err := e.lookup(name, "", false)
	if err == nil && (!r.Stored() || r.Noun() != r.Kind || r.Derived()) {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table, or a stream that takes events", r.Name).At(name.Pos)
	}
	return r, err
}

// alterConnector keeps the options that it does not name.
func (e *Editor) alterConnector(s *sql.AlterConnector) error {
	if err := e.mayConnect(kindOf(s.Kind)); err != nil {
		return err
	}
	was, err := e.find(s.Name, kindOf(s.Kind), s.IfExists)
	if was == nil {
		return err
	}
	kept := map[string]string{}
	maps.Copy(kept, was.Duty.Options)
	maps.Copy(kept, was.Duty.Secrets)
	if r := e.catalog().Relation(was.Connector.DeadLetters); r != nil {
		kept[deadLettersOption] = r.Quoted()
	}
	written := slices.Clone(s.Set)
	for _, o := range s.Reset { // as NULL, so that its name is checked
		written = append(written, sql.Option{Node: o.Node, Name: o.Name, Value: &sql.Literal{Kind: sql.NullLiteral}})
	}
	for _, o := range written {
		delete(kept, o.Name)
	}
	d := e.draft(was)
	d.Duty, d.Connector = &catalog.Duty{Kind: was.Duty.Kind}, &catalog.Connector{Targets: was.Connector.Targets}
	return d.saveConnector(was, append(written, option.Written(kept)...))
}

// saveConnector gives a draft its options, and saves it in place of was unless that is nil.
func (d *draft) saveConnector(was *catalog.Relation, written []sql.Option) error {
	e, options := d.editor, option.Read(written, nil, nil)
	d.Duty.Options = options.Texts()
	delete(d.Duty.Options, deadLettersOption) // it is kept by its ID
	delete(d.Duty.Options, discardOption)     // it is for this statement only
	read := d.setDeadLetters
	if d.Foreign() {
		read = d.limitCache
	}
	if err := read(&options); err != nil {
		return err
	}
	if d.Query == nil {
		if err := e.CheckConnector(e.catalog(), d.Relation, &options); err != nil {
			return err
		}
		return d.save()
	}
	d.setQueue(&options)
	discard := options.Bool(discardOption, false)
	if err := d.setKey(&options); err != nil {
		return err
	}
	if err := e.CheckConnector(e.catalog(), d.Relation, &options); err != nil {
		return err
	}
	if was != nil && was.Connector.Key != nil && !was.Connector.Events && !slices.Equal(was.Connector.Key, d.Connector.Key) {
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "cannot change the key of %s", describe(was)).
			WithDetail("The rows that it has sent are known by the old one.").WithHint("Drop it, and create it again.")
	}
	if err := d.saveQuery(was, discard); err != nil {
		return err
	}
	if letters := e.catalog().Relation(d.Connector.DeadLetters); letters != nil && slices.Contains(e.catalog().Under(d.Query), letters) {
		return catalog.Cycle(d.Relation, letters, d.Relation).WithHint("Give it another stream for its dead letters.")
	}
	return nil
}

// setKey takes a sink's key from its option, or else from its query if that shows one.
func (d *draft) setKey(options *option.List) error {
	if err := d.editor.checkQuery(d.Relation); err != nil {
		return err
	}
	q, _, err := engine.PrepareNamed(d.editor.catalog(), d.Relation)
	if err != nil {
		return err
	}
	c := d.Connector
	c.Events = q.Events()
	list, given := options.Text("key")
	if !given {
		if !c.Events && !slices.ContainsFunc(q.Key(), func(slot int) bool { return slot >= len(d.Columns) }) {
			c.Key = q.Key()
		}
		return nil
	}
	for text := range strings.SplitSeq(list, ",") {
		name, err := sql.ParseName(text)
		if err != nil || name.Schema != "" {
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option \"key\": %q", list).
				At(options.Position("key")).WithHint("List columns, with commas between them.")
		}
		slot, err := d.slot(sql.Name{Node: sql.Node{Pos: options.Position("key")}, Text: name.Name})
		if err != nil {
			return err
		} else if !slices.Contains(c.Key, slot) {
			c.Key = append(c.Key, slot)
		}
	}
	return nil
}

// deadLetterStream is what is made for dead letters if their name is free. A week outlasts a holiday.
const deadLetterStream = "CREATE STREAM letters (" + catalog.DeadLetterColumns + ") WITH (retention = '7 days', overflow = true)"

func (d *draft) setDeadLetters(options *option.List) error {
	e := d.editor
	text, given := options.Text(deadLettersOption)
	if !given {
		return nil
	}
	name, err := sql.ParseName(text)
	if name.Pos = options.Position(deadLettersOption); err != nil || name.Name == d.Name {
		return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: it must name a stream", deadLettersOption).At(name.Pos)
	}
	parsed, _ := sql.Parse(deadLetterStream) // it is a constant
	model := parsed[0].(*sql.CreateStream)
	if model.Name = name; e.catalog().Lookup(e.Path, name.Schema, name.Name) == nil {
		if err := e.createStream(model); err != nil {
			return err
		}
		e.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "stream %q has been created for dead letters", name.Name))
	}
	letters, err := e.writable(name)
	if err != nil {
		return err
	}
	wanted := e.draft(&catalog.Relation{Kind: catalog.Stream})
	if err := wanted.addColumns(model.Columns); err != nil {
		return err
	}
	var unfit *sqlerr.Error
	for _, c := range wanted.Columns {
		if slot := letters.Slot(c.Name); slot < 0 || letters.Columns[slot].Type != c.Type {
			unfit = cmp.Or(unfit, sqlerr.New(sqlerr.DatatypeMismatch, "%s has no column %q of type %s", describe(letters), c.Name, c.Type))
		}
	}
	if unfit != nil {
		return unfit.At(name.Pos).WithHint("Dead letters need (%s). Give a new name, and such a stream is created.", catalog.DeadLetterColumns)
	}
	d.Connector.DeadLetters = letters.ID
	return nil
}
