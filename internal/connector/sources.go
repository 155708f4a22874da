package connector

import (
	"cmp"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/kafkasource"
	"github.com/heddledb/heddle/internal/pgsource"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func kafkaSource(o *options) session.Duty {
	config := kafkasource.Config{
		Client: o.kafkaClient(), Topic: o.kafkaTopic(),
		Latest: o.choice("start", "earliest", "latest") == "latest", SkipGap: o.choice("out_of_range", "fail", "skip") == "skip",
		Reading: ingest.Options{
			Dates: chosen(o, "dates", ingest.DateOrders), Decimal: chosen(o, "decimal", ingest.DecimalMarks),
			Epoch: chosen(o, "epoch", ingest.EpochUnits), AllowExtra: o.choice("extra", "ignore", "refuse") == "ignore",
		},
	}
	switch c := o.relation.Connector; {
	case len(c.Targets) != 1:
		o.fail(sqlerr.New(sqlerr.InvalidObjectDefinition, "a kafka source writes INTO one table or stream"))
	case c.DeadLetters == 0:
		o.fail(sqlerr.New(sqlerr.InvalidParameterValue, `a kafka source needs the option "dead_letters"`).
			WithHint("It names the stream for bad messages, which is created if need be."))
	case c.DeadLetters == c.Targets[0]:
		o.refuse("dead_letters", "it must not be the target")
	default:
		config.Target = c.Targets[0]
	}
	return config.Run
}

// chosen returns the meaning of an option that is one of some words, or zero if it is not given.
func chosen[T any](o *options, name string, meanings map[string]T) (none T) {
	if _, given := o.Text(name); !given {
		return none
	}
	return meanings[o.choice(name, slices.Sorted(maps.Keys(meanings))...)]
}

func postgresSource(o *options) session.Duty {
	config := pgsource.Config{
		Server: o.postgresConfig(), Tables: o.sourceTables(), Slot: o.slot(),
		Publication: o.text("publication", ""), Overwrite: o.Bool("overwrite", false),
	}
	if o.relation.Connector.DeadLetters != 0 {
		o.refuse("dead_letters", "a postgres source has no dead letters, since it applies a transaction whole or not at all")
	}
	o.leave(config.Remove, config.Removal())
	return config.Run
}

// listedName is an item of a list of names, in which a comma may be quoted.
var listedName = regexp.MustCompile(`((?:[^,"]|"[^"]*"?)*),?`)

// sourceTables pairs the tables that are listed with the targets, or else with names like their own.
func (o *options) sourceTables() (tables []pgsource.Table) {
	schema, targets := o.text("schema", ""), o.relation.Connector.Targets
	for i, item := range listedName.FindAllStringSubmatch(o.required("tables"), -1) {
		name, err := sql.ParseName(item[1])
		if err != nil {
			o.refuse("tables", "it must list names, with commas between them")
			return nil
		}
		t := pgsource.Table{From: sql.QualifiedName{Schema: cmp.Or(name.Schema, "public"), Name: name.Name}}
		if i < len(targets) {
			t.Target = targets[i]
		} else {
			t.Into = sql.QualifiedName{Schema: cmp.Or(schema, t.From.Schema), Name: name.Name}
		}
		if slices.ContainsFunc(tables, func(other pgsource.Table) bool { return other.From == t.From || t.Target == 0 && other.Into == t.Into }) {
			o.refuse("tables", "it has %q more than once", name.Name)
		} else if r := o.catalog.Relation(t.Target); r != nil && r.Kind != catalog.Table {
			o.fail(sqlerr.New(sqlerr.WrongObjectType, "%q is a %s, but a postgres source writes tables", r.Name, r.Kind))
		} else if t.Target == 0 && o.checking {
			o.checkCopy(t.Into)
		}
		tables = append(tables, t)
	}
	if targets != nil && len(targets) != len(tables) {
		o.refuse("tables", "it must list one for each target of INTO, in the same order")
	} else if targets != nil && schema != "" {
		o.refuse("schema", "it means nothing with INTO")
	}
	return tables
}

// checkCopy refuses a name for a copy that belongs to something which cannot be one, as the source itself cannot.
func (o *options) checkCopy(name sql.QualifiedName) {
	r := o.catalog.Lookup(nil, name.Schema, name.Name)
	if name.Schema == o.relation.Schema && name.Name == o.relation.Name {
		r = o.relation
	}
	if r != nil && r.Noun() != catalog.Table {
		o.fail(sqlerr.New(sqlerr.DuplicateTable, "the copy of %q would have the name of a %s", name.Name, r.Noun()).At(o.Position("tables")).
			WithHint("Give that another name, or put the copy elsewhere with INTO or the option schema."))
	}
}

// notInSlot is what PostgreSQL refuses in the name of a slot.
var notInSlot = regexp.MustCompile(`[^a-z0-9_]`)

// slot returns the name of a source's slot. It is drawn once and kept among the options, so that it is known however the
// source ends, and is nobody else's.
func (o *options) slot() string {
	const option, mostOfName, drawn = "slot", 32, 12
	slot, given := o.Text(option)
	if o.Position(option) != 0 {
		o.refuse(option, "it cannot be set")
	} else if given {
		return slot
	}
	name := notInSlot.ReplaceAllString(strings.ToLower(o.relation.Name), "_")
	slot = "heddle_" + name[:min(len(name), mostOfName)] + "_" + strings.ToLower(rand.Text()[:drawn])
	if replaced := o.catalog.Relation(o.relation.ID); replaced != nil {
		slot = replaced.Duty.Options[option]
	}
	o.relation.Duty.Options[option] = slot
	return slot
}
