package pgcatalog

import (
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
)

// constraintTables describe indexes and constraints. A key has the number of its index.
var constraintTables = []relation{
	{id: 2610, name: "pg_index", rows: indexRows, columns: `indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2,
		indisunique bool, indnullsnotdistinct bool, indisprimary bool, indisexclusion bool = false, indimmediate bool = true,
		indisclustered bool = false, indisvalid bool = true, indcheckxmin bool = false, indisready bool = true,
		indislive bool = true, indisreplident bool = false, indkey int2vector, indcollation oidvector, indclass oidvector,
		indoption int2vector, indexprs text, indpred text`},
	{id: constraintTable, name: "pg_constraint", rows: constraintRows, columns: `oid oid, conname name, connamespace oid,
		contype text, condeferrable bool = false, condeferred bool = false, convalidated bool = true, conrelid oid,
		contypid oid = 0, conindid oid, conparentid oid = 0, confrelid oid = 0, confupdtype text = ' ', confdeltype text = ' ',
		confmatchtype text = ' ', conislocal bool = true, coninhcount int4 = 0, connoinherit bool, conkey int2[],
		confkey int2[] = NULL, conpfeqop oid[] = NULL, conppeqop oid[] = NULL, conffeqop oid[] = NULL,
		confdelsetcols int2[] = NULL, conexclop oid[] = NULL, conbin text`},
}

// The bits of indoption.
const (
	descendingOption = 1 << iota
	nullsFirstOption
)

func indexRows(d *directory, add adder) {
	for _, r := range d.classes {
		for _, x := range indexesOf(r) {
			var options []int
			var expressions []string
			for _, p := range x.Parts {
				options = append(options, choose(p.Descending, descendingOption, 0)|choose(p.NullsFirst, nullsFirstOption, 0))
				if p.Expr != nil {
					expressions = append(expressions, rowText(r, p.Expr))
				}
			}
			defaults := make([]oid, len(x.Parts))
			add(x.ID, r.ID, len(x.Parts), len(x.Parts), x.Unique, x.NullsNotDistinct, x.primary(), x.key(), defaults, defaults,
				options, orNull(strings.Join(expressions, ", ")), orNull(rowText(r, x.Where)))
		}
	}
}

// key returns the numbers of the index's columns, with 0 for each expression.
func (x index) key() []int {
	slots := make([]int, len(x.Parts))
	for i, p := range x.Parts {
		slots[i] = choose(p.Expr == nil, p.Slot, -1)
	}
	return attributeNumbers(x.on, slots...)
}

func constraintRows(d *directory, add adder) {
	for _, r := range d.classes {
		schema := d.schemaOID(r.Schema)
		for _, x := range indexesOf(r) {
			if x.Constraint {
				add(x.ID, x.Name, schema, choose(x.primary(), "p", "u"), r.ID, x.ID, true, x.key(), nil)
			}
		}
		for _, c := range r.Checks {
			add(d.checkOID(r, c), c.Name, schema, "c", r.ID, 0, false, attributeNumbers(r, c.Test.Uses[0].Read...), rowText(r, c.Test))
		}
	}
}

func (d *directory) checkOID(r *catalog.Relation, c catalog.Check) oid {
	return d.numbers[part{checkPart, r.ID, c.Name}]
}
