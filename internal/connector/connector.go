// Package connector owns sources, sinks and foreign tables: their options, and the work that the owner does for them with the databases,
// brokers and services around a cluster. It reaches the data only through a session.
package connector

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/foreign"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// kind is a source from, or a sink into, one sort of system.
type kind struct {
	noun catalog.Kind
	name string
	// configure asks for every option that the kind has, even after a bad one, and returns the work. It is called both to
	// check a definition and before each run, and so does nothing itself.
	configure func(*options) session.Duty
}

var kinds = []kind{
	{catalog.Source, "postgres", postgresSource},
	{catalog.Source, "kafka", kafkaSource},
	{catalog.Sink, "postgres", postgresSink},
	{catalog.Sink, "kafka", kafkaSink},
	{catalog.Sink, "webhook", webhookSink},
	{catalog.ForeignTable, "postgres", postgresTable},
	{catalog.ForeignTable, "http", httpTable},
	{catalog.ForeignTable, "go", goTable},
}

// Program is what the program that runs a database adds to its connectors.
type Program struct {
	Lookups map[string]foreign.Native
}

// Check reports what is wrong with a new definition or its options, and sets its secrets apart.
func (program Program) Check(c *catalog.Catalog, r *catalog.Relation, list *option.List) error {
	o := &options{List: list, Program: program, catalog: c, relation: r, checking: true}
	if _, err := o.configure(); err != nil {
		return err
	}
	r.Duty.Secrets = map[string]string{}
	for _, name := range o.secretNames {
		r.Duty.Secrets[name] = r.Duty.Options[name]
	}
	maps.DeleteFunc(r.Duty.Options, func(name, _ string) bool { return slices.Contains(o.secretNames, name) })
	return nil
}

// Run is the duty of every connector. No error that it returns has a secret in it.
func (program Program) Run(ctx context.Context, p *session.Post) error {
	o, duty, err := program.load(p)
	if err == nil {
		err = duty(ctx, p)
	}
	return o.conceal(err)
}

func (program Program) load(p *session.Post) (*options, session.Duty, error) {
	s := p.Session()
	list := option.Read(append(option.Written(p.Relation.Duty.Options), option.Written(p.Relation.Duty.Secrets)...), nil, nil)
	o := &options{List: &list, Program: program, catalog: s.Catalog(), relation: p.Relation}
	s.Close()
	for _, name := range schemaOptions {
		list.Text(name) // they took effect in the definition
	}
	duty, err := o.configure()
	return o, duty, err
}

// schemaOptions are those that package schema reads.
var schemaOptions = []string{"key", "max_lag", "max_queue", "max_keys", "max_age", "max_wait"}

func (o *options) configure() (session.Duty, error) {
	noun, name := o.relation.Noun(), o.relation.Duty.Kind
	own := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return k.noun != noun })
	var names []string
	for _, k := range own {
		if names = append(names, k.name); k.name == name {
			duty := k.configure(o)
			return duty, cmp.Or(o.Err(), o.failure)
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "there is no kind of %s called %q", noun, name).
		WithHint("The kinds are %s.", strings.Join(names, ", "))
}
