package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// routineTables describe users' routines, and the triggers that call them.
var routineTables = []relation{
	{id: procTable, name: "pg_proc", rows: routineRows, columns: `oid oid, proname name, pronamespace oid, proowner oid,
		prolang oid, procost float4 = 100, prorows float4 = 0, provariadic oid = 0, prokind text, prosecdef bool = false,
		proleakproof bool = false, proisstrict bool, proretset bool = false, provolatile text, proparallel text = 'u',
		pronargs int2, pronargdefaults int2, prorettype oid, proargtypes oidvector, proallargtypes oid[] = NULL,
		proargmodes text[] = NULL, proargnames text[], prosrc text, probin text = NULL, prosqlbody text = NULL,
		proconfig text[] = NULL, proacl text[]`},
	{id: 2612, name: "pg_language", rows: languageRows, columns: `oid oid, lanname name, lanowner oid = 10, lanispl bool,
		lanpltrusted bool, lanplcallfoid oid = 0, laninline oid = 0, lanvalidator oid = 0, lanacl text[], tableoid oid = 2612`},
	{id: 2620, name: "pg_trigger", rows: triggerRows, columns: `oid oid, tgrelid oid, tgparentid oid = 0, tgname name,
		tgfoid oid, tgtype int2, tgenabled text = 'O', tgisinternal bool = false, tgconstrrelid oid = 0, tgconstrindid oid = 0,
		tgconstraint oid = 0, tgdeferrable bool = false, tginitdeferred bool = false, tgnargs int2, tgattr int2vector,
		tgqual text, tgoldtable name = NULL, tgnewtable name = NULL`},
}

var volatilityWords = [...]string{
	expr.Immutable: "immutable", expr.Zoned: "stable", expr.Stable: "stable", expr.Volatile: "volatile",
}

func routineRows(d *directory, add adder) {
	for _, r := range d.Relations() {
		f := r.Routine
		if f == nil {
			continue
		}
		types, names := make([]oid, len(f.Params)), make([]string, len(f.Params))
		for i, p := range f.Params {
			types[i], names[i] = oid(p.Type.OID()), p.Name
		}
		language, source := catalog.SQL, "aggregate_dummy"
		if f.Body != nil {
			language, source = f.Language, f.Body.SQL
		}
		add(r.ID, r.Name, d.schemaOID(r.Schema), roleOID(r.Owner), d.Language(language).ID, string(r.Kind[:1]), f.Strict,
			choose(r.Kind == catalog.Procedure || f.Trigger, "v", volatilityWords[f.Volatility][:1]), len(types), len(f.Defaults), resultOID(f), types,
			choose(strings.Join(names, "") == "", nil, names), source, d.accessList(r.Access, catalog.Execute))
	}
}

func resultOID(f *catalog.Routine) oid { return choose(f.Trigger, triggerOID, oid(f.Result.OID())) }

func languageRows(d *directory, add adder) {
	for _, name := range []catalog.Language{catalog.SQL, catalog.Starlark, catalog.Go} {
		r := d.Language(name)
		add(r.ID, r.Name, name != catalog.SQL, name != catalog.Go, d.accessList(r.Access, catalog.Usage))
	}
}

// The bits of tgtype.
const (
	rowTrigger = 1 << iota
	beforeTrigger
	insertTrigger
	deleteTrigger
	updateTrigger
)

func triggerRows(d *directory, add adder) {
	for _, r := range d.classes {
		for _, h := range r.Hooks {
			on := func(command catalog.Privilege, bit int) int { return choose(h.Commands&command != 0, bit, 0) }
			kind := rowTrigger | choose(h.After, 0, beforeTrigger) |
				on(catalog.Insert, insertTrigger) | on(catalog.Delete, deleteTrigger) | on(catalog.Update, updateTrigger)
			add(d.numbers[part{triggerPart, r.ID, h.Name}], r.ID, h.Name, h.Function, kind, len(h.Args),
				attributeNumbers(r, h.Of...), orNull(rowText(r, h.When)))
		}
	}
}

func (q *Inquirer) triggerText(n oid, pretty bool) string {
	p := q.directory().parts[n]
	if p.kind != triggerPart {
		return ""
	}
	r := q.Catalog.Relation(p.relation)
	h := r.Hooks[slices.IndexFunc(r.Hooks, func(h catalog.Hook) bool { return h.Name == p.name })]
	var events, args []string
	for _, command := range []catalog.Privilege{catalog.Insert, catalog.Delete, catalog.Update} {
		if h.Commands&command != 0 {
			events = append(events, privilegeWord(command))
		}
	}
	for _, arg := range h.Args {
		args = append(args, sql.QuoteLiteral(arg))
	}
	return fmt.Sprintf("CREATE TRIGGER %s %s %s%s ON %s FOR EACH ROW%s EXECUTE FUNCTION %s(%s)",
		sql.QuoteIdentifier(h.Name), choose(h.After, "AFTER", "BEFORE"), strings.Join(events, " OR "),
		choose(len(h.Of) > 0, " OF "+columnList(r, h.Of), ""), choose(pretty, q.className(r.ID), sql.QuoteName(r.Schema, r.Name)),
		choose(h.When != nil, " WHEN ("+prettyIf(pretty, rowText(r, h.When))+")", ""), q.routineName(h.Function), strings.Join(args, ", "))
}

// parameterList returns a routine's parameters as CREATE has them.
func parameterList(r *catalog.Relation, withDefaults bool) string {
	f := r.Routine
	list := make([]string, len(f.Params))
	for i, p := range f.Params {
		list[i] = choose(r.Kind == catalog.Procedure, "IN ", "") +
			choose(p.Name == "", "", sql.QuoteIdentifier(p.Name)+" ") + p.Type.Plain().String()
		if place := i - len(f.Params) + len(f.Defaults); withDefaults && place >= 0 {
			list[i] += " DEFAULT " + typedText(f.Defaults[place].SQL, p.Type)
		}
	}
	return strings.Join(list, ", ")
}

func resultText(r *catalog.Relation) string {
	return choose(r.Kind == catalog.Procedure && r.Routine.Result.Is(value.Void), "", typeName(resultOID(r.Routine), -1))
}

// routineText returns the statement that makes a function or a procedure, and "" for an aggregate.
func routineText(r *catalog.Relation) string {
	f := r.Routine
	if f.Body == nil {
		return ""
	}
	text := fmt.Sprintf("CREATE OR REPLACE %s %s(%s)\n", strings.ToUpper(string(r.Kind)), sql.QuoteName(r.Schema, r.Name), parameterList(r, true))
	if result := resultText(r); result != "" {
		text += " RETURNS " + result + "\n"
	}
	text += " LANGUAGE " + string(f.Language) + "\n"
	traits := choose(f.Volatility == expr.Volatile, "", " "+strings.ToUpper(volatilityWords[f.Volatility])) + choose(f.Strict, " STRICT", "")
	if traits != "" && r.Kind == catalog.Function && !f.Trigger {
		text += traits + "\n"
	}
	quote := "$" + string(r.Kind)
	for strings.Contains(f.Body.SQL, quote) {
		quote += "x"
	}
	return text + "AS " + quote + "$" + f.Body.SQL + quote + "$\n"
}
