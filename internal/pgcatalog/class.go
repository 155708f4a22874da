package pgcatalog

import (
	"cmp"
	"fmt"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
)

// classTables describe schemas, relations and their columns.
var classTables = []relation{
	{id: 2615, name: "pg_namespace", rows: namespaceRows, columns: `oid oid, nspname name, nspowner oid, nspacl text[]`},
	{id: classTable, name: "pg_class", rows: classRows, columns: `oid oid, relname name, relnamespace oid, reltype oid = 0,
		reloftype oid = 0, relowner oid, relam oid, relfilenode oid = 0, reltablespace oid = 0, relpages int4 = 0,
		reltuples float4 = -1, relallvisible int4 = 0, reltoastrelid oid = 0, relhasindex bool, relisshared bool = false,
		relpersistence text = 'p', relkind text, relnatts int2, relchecks int2, relhasrules bool, relhastriggers bool,
		relhassubclass bool = false, relrowsecurity bool, relforcerowsecurity bool, relispopulated bool = true,
		relreplident text, relispartition bool = false, relrewrite oid = 0, relacl text[], reloptions text[],
		relpartbound text = NULL`},
	{id: 1249, name: "pg_attribute", rows: attributeRows, columns: `attrelid oid, attname name, atttypid oid,
		attstattarget int4 = -1, attlen int2, attnum int2, attndims int4, attcacheoff int4 = -1, atttypmod int4, attstorage text,
		attcompression text = '', attnotnull bool, atthasdef bool, atthasmissing bool = false, attidentity text,
		attgenerated text, attisdropped bool, attislocal bool = true, attinhcount int4 = 0, attcollation oid,
		attacl text[] = NULL, attoptions text[] = NULL, attfdwoptions text[] = NULL`},
	{id: 2604, name: "pg_attrdef", rows: defaultRows, columns: `oid oid, adrelid oid, adnum int2, adbin text`},
	{id: 2224, name: "pg_sequence", rows: sequenceRows, columns: `seqrelid oid, seqtypid oid, seqstart int8,
		seqincrement int8, seqmax int8, seqmin int8, seqcache int8 = 1, seqcycle bool`},
}

func namespaceRows(d *directory, add adder) {
	for _, name := range d.Schemas() {
		access := d.SchemaAccess(name)
		add(d.schemaOID(name), name, roleOID(access.Owner), d.accessList(access, catalog.Usage|catalog.Create))
	}
}

func classRows(d *directory, add adder) {
	ruled := map[catalog.ID]bool{}
	for _, r := range d.Relations() {
		ruled[r.Target] = true
	}
	for _, r := range d.classes {
		kind, schema, owner, indexes := classKind(r), d.schemaOID(r.Schema), roleOID(r.Owner), indexesOf(r)
		stored := kind == "r" || kind == "m"
		method := choose(r.Kind == catalog.Stream, streamMethod, choose(stored, heapMethod, 0))
		add(r.ID, r.Name, schema, owner, method, indexes != nil, kind, len(attributesOf(r)), len(r.Checks),
			r.Query != nil || ruled[r.ID], len(r.Hooks) > 0, r.Security.Enabled && !r.BuiltIn(), r.Security.Forced, choose(stored, "d", "n"),
			d.accessList(r.Access, r.Privileges()), optionsOf(r))
		for _, x := range indexes {
			add(x.ID, x.Name, schema, owner, btreeMethod, false, "i", len(x.Parts), 0, false, false, false, false, "n", nil, nil)
		}
	}
}

// optionsOf returns the WITH list of a table or a stream.
func optionsOf(r *catalog.Relation) (options []string) {
	span := func(name string, d time.Duration) {
		if d != 0 {
			options = append(options, name+"="+spanText(d))
		}
	}
	if e := r.Expiry; e != nil {
		options = append(options, "ttl="+spanText(e.TTL))
		if column := r.Columns[e.Slot].Name; column != "" {
			options = append(options, "ttl_column="+column)
		}
	}
	span("retention", r.Timing.Retention)
	if r.Timing.Slot != 0 {
		options = append(options, "time="+r.Columns[r.Timing.Slot].Name)
		span("lateness", r.Timing.Lateness)
		span("idle", r.Timing.Idle)
	}
	if r.Overflow {
		options = append(options, "overflow=true")
	}
	return options
}

// spanText writes a length of time as an interval, in the largest unit that divides it.
func spanText(d time.Duration) string {
	size, name := time.Microsecond, "microsecond"
	for larger, word := range map[time.Duration]string{
		time.Millisecond: "millisecond", time.Second: "second", time.Minute: "minute", time.Hour: "hour", 24 * time.Hour: "day",
	} {
		if larger > size && d%larger == 0 {
			size, name = larger, word
		}
	}
	return fmt.Sprintf("%d %s%s", d/size, name, choose(d == size, "", "s"))
}

func attributeRows(d *directory, add adder) {
	addOne := func(class oid, a attribute) {
		t, dropped := a.Type, a.Name == ""
		add(class, cmp.Or(a.Name, fmt.Sprintf("........pg.dropped.%d........", a.number)), choose(dropped, 0, oid(t.OID())),
			int(t.Size()), a.number, choose(t.Array, 1, 0), int(t.Modifier()), storageOf(t), a.NotNull && !dropped, a.hasDefault(),
			choose(a.identity(), choose(a.Always, "a", "d"), ""), choose(a.Generated != nil, "s", ""), dropped, collationOf(t))
	}
	for _, r := range d.classes {
		for _, a := range attributesOf(r) {
			addOne(r.ID, a)
		}
		for _, x := range indexesOf(r) {
			for i, p := range x.Parts {
				c := catalog.Column{Name: "expr"} // the catalog does not have the type of an expression
				if p.Expr == nil {
					c.Name, c.Type = r.Columns[p.Slot].Name, r.Columns[p.Slot].Type
				}
				addOne(x.ID, attribute{Column: &c, number: i + 1})
			}
		}
	}
}

func defaultRows(d *directory, add adder) {
	for _, r := range d.classes {
		for _, a := range attributesOf(r) {
			if a.hasDefault() {
				add(d.numbers[a.defaultPart(r)], r.ID, a.number, d.defaultText(a.Column))
			}
		}
	}
}

func sequenceRows(d *directory, add adder) {
	for _, r := range d.classes {
		if c := r.Counter; r.Kind == catalog.Sequence {
			add(r.ID, oid(r.Columns[0].Type.OID()), c.Start, c.Increment, c.Max, c.Min, c.Cycle)
		}
	}
}
