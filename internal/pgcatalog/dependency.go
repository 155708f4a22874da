package pgcatalog

import (
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// dependencyTables describe named queries, what depends on what, and comments.
var dependencyTables = []relation{
	{id: rewriteTable, name: "pg_rewrite", rows: rewriteRows, columns: `oid oid, rulename name, ev_class oid, ev_type text,
		ev_enabled text = 'O', is_instead bool`},
	{id: 6100, name: "pg_subscription", rows: subscriptionRows, columns: `oid oid, subdbid oid = 5, subskiplsn text = '0/0',
		subname name, subowner oid, subenabled bool = true, subbinary bool = false, substream bool = false,
		subtwophasestate text = 'd', subdisableonerr bool = false, subconninfo text = '', subslotname name = NULL,
		subsynccommit text = 'on', subpublications text[], subnamespace oid, subquery text`},
	{id: 2608, name: "pg_depend", rows: dependRows, columns: `classid oid, objid oid, objsubid int4 = 0, refclassid oid,
		refobjid oid, refobjsubid int4, deptype text`},
	{id: 2609, name: "pg_description", rows: descriptionRows, columns: `objoid oid, classoid oid, objsubid int4, description text`},
}

// rewriteRows shows a rule as one of its target. As in PostgreSQL, the query of a view is a rule too.
func rewriteRows(d *directory, add adder) {
	const onSelect, onInsert = "1", "3"
	for _, r := range d.Relations() {
		if r.Kind == catalog.Rule {
			add(r.ID, r.Name, r.Target, onInsert, false)
		} else if r.Query != nil && classKind(r) != "" {
			add(r.ID, "_RETURN", r.ID, onSelect, true)
		}
	}
}

func (q *Inquirer) ruleText(n oid, _ bool) string {
	r := q.Catalog.Relation(n)
	switch {
	case r == nil || r.Query == nil || r.Kind == catalog.Subscription:
		return ""
	case r.Kind == catalog.Rule:
		return fmt.Sprintf("CREATE RULE %s AS %s;", sql.QuoteIdentifier(r.Name), r.Query.SQL)
	}
	return fmt.Sprintf(`CREATE RULE "_RETURN" AS ON SELECT TO %s DO INSTEAD %s;`, q.className(n), r.Query.SQL)
}

// subscriptionRows shows the relations that a durable subscription or a listener reads as its publications.
func subscriptionRows(d *directory, add adder) {
	for _, r := range d.Relations() {
		if r.Kind != catalog.Subscription {
			continue
		}
		sources := []string{}
		for _, use := range r.Query.Uses {
			if source := d.Relation(use.ID); source != nil && !use.Called && !slices.Contains(sources, source.Name) {
				sources = append(sources, source.Name)
			}
		}
		add(r.ID, r.Name, roleOID(r.Owner), sources, d.schemaOID(r.Schema), r.Query.SQL)
	}
}

func dependRows(d *directory, add adder) {
	for _, r := range d.classes {
		for _, a := range attributesOf(r) {
			if a.Sequence != 0 {
				add(classTable, a.Sequence, classTable, r.ID, a.number, choose(a.identity(), "i", "a"))
			}
		}
		for _, x := range indexesOf(r) {
			if x.Constraint {
				add(classTable, x.ID, constraintTable, x.ID, 0, "i")
			}
			for _, number := range x.key() {
				add(choose(x.Constraint, constraintTable, classTable), x.ID, classTable, r.ID, number, "a")
			}
		}
	}
	for _, r := range d.Relations() {
		if r.Query == nil || r.Kind == catalog.Subscription || r.BuiltIn() {
			continue
		}
		add(rewriteTable, r.ID, classTable, choose(r.Kind == catalog.Rule, r.Target, r.ID), 0, "i")
		for _, use := range r.Query.Uses {
			numbers := []int{0}
			if len(use.Read) > 0 {
				numbers = attributeNumbers(d.Relation(use.ID), use.Read...)
			}
			for _, number := range numbers {
				add(rewriteTable, r.ID, choose(use.Called, procTable, classTable), use.ID, number, "n")
			}
		}
	}
}

// described is what a comment is on.
type described struct {
	object, table oid
	column        int
}

func (d *directory) eachComment(visit func(described, string)) {
	note := func(object, table oid, column int, comment string) {
		if comment != "" {
			visit(described{object, table, column}, comment)
		}
	}
	for _, r := range d.classes {
		note(r.ID, classTable, 0, r.Comment)
		for _, a := range attributesOf(r) {
			note(r.ID, classTable, a.number, choose(a.Name == "", "", a.Comment))
		}
		for _, x := range indexesOf(r) {
			note(x.ID, classTable, 0, x.Comment)
			note(x.ID, constraintTable, 0, x.ConstraintComment)
		}
		for _, c := range r.Checks {
			note(d.checkOID(r, c), constraintTable, 0, c.Comment)
		}
	}
}

func descriptionRows(d *directory, add adder) {
	d.eachComment(func(on described, comment string) { add(on.object, on.table, on.column, comment) })
}

func (q *Inquirer) comment(on described) value.Value {
	if q.comments == nil {
		q.comments = map[described]string{}
		q.directory().eachComment(func(on described, comment string) { q.comments[on] = comment })
	}
	return orNull(q.comments[on])
}

func objectDescription(q *Inquirer, args []value.Value) (any, error) {
	table := q.Catalog.Lookup(nil, catalog.PostgresSchema, args[1].Str())
	if table == nil {
		return nil, nil
	}
	return q.comment(described{oidOf(args[0]), table.ID, 0}), nil
}

func columnDescription(q *Inquirer, args []value.Value) (any, error) {
	return q.comment(described{oidOf(args[0]), classTable, int(args[1].Int())}), nil
}
