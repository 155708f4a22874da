package pgcatalog

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

var typeTables = []relation{
	{id: 1247, name: "pg_type", rows: typeRows, columns: `oid oid, typname name, typnamespace oid = 11, typowner oid = 10,
		typlen int2, typbyval bool, typtype text, typcategory text, typisdefined bool = true, typdelim text,
		typrelid oid = 0, typelem oid, typarray oid, typinput regproc, typoutput regproc, typreceive regproc, typsend regproc,
		typstorage text, typnotnull bool = false, typbasetype oid = 0, typtypmod int4 = -1, typndims int4 = 0,
		typcollation oid, typdefaultbin text = NULL, typdefault text = NULL, typacl text[] = NULL`},
}

// triggerOID is the type of what a trigger's function returns, which no value has.
const triggerOID oid = 2279

// allTypes returns them in the order of their numbers.
func allTypes() []value.Type {
	types := []value.Type{declaredType("int2vector"), declaredType("oidvector")}
	for _, t := range value.Types() {
		if types = append(types, t); t.ArrayOf().OID() != 0 {
			types = append(types, t.ArrayOf())
		}
	}
	slices.SortFunc(types, func(a, b value.Type) int { return cmp.Compare(a.OID(), b.OID()) })
	return types
}

func typeRows(_ *directory, add adder) {
	for _, t := range allTypes() {
		element, array, stem := 0, int(t.ArrayOf().OID()), t.InternalName()
		if t.Array {
			element, array, stem = int(t.Element().OID()), 0, choose(t.Vector, stem, "array_")
		}
		category := categoryOf(t)
		add(oid(t.OID()), t.InternalName(), int(t.Size()), t.Size() > 0 && t.Size() <= 8,
			choose(category == "P" || category == "X", "p", "b"), category, ",", element, array,
			stem+"in", stem+"out", stem+"recv", stem+"send", storageOf(t), collationOf(t))
	}
	add(triggerOID, "trigger", 4, true, "p", "P", ",", 0, 0, "trigger_in", "trigger_out", "-", "-", "p", 0)
}

func categoryOf(t value.Type) string {
	switch {
	case t.Base == value.Record || t.Base == value.Void:
		return "P"
	case t.Array:
		return "A"
	case t.IsReference():
		return "N"
	}
	switch t.Base {
	case value.Bool:
		return "B"
	case value.Date, value.Time, value.Timestamp, value.TimestampTZ:
		return "D"
	case value.Int2, value.Int4, value.Int8, value.Numeric, value.Float4, value.Float8, value.OID, value.RegProc:
		return "N"
	case value.Text, value.Varchar, value.Char, value.Name:
		return "S"
	case value.Interval:
		return "T"
	case value.Unknown:
		return "X"
	}
	return "U"
}

// storageOf returns how PostgreSQL would store a type.
func storageOf(t value.Type) string {
	return choose(t.Size() != -1, "p", choose(t.Is(value.Numeric), "m", "x"))
}

func collationOf(t value.Type) oid {
	return choose(categoryOf(t.Element()) == "S", defaultCollation, 0)
}

// typeName returns "" if the number is no type's.
func typeName(n oid, modifier int32) string {
	if n == triggerOID {
		return "trigger"
	}
	t, found := value.TypeOfOID(uint32(n))
	if !found || n == 0 {
		return ""
	}
	return t.WithModifier(modifier).String()
}

func formatType(_ *Inquirer, args []value.Value) (any, error) {
	n, modifier := oidOf(args[0]), int32(choose(args[1].IsNull(), -1, args[1].Int()))
	switch {
	case args[0].IsNull():
		return nil, nil
	case n == oid(value.Char) && args[1].Int() < 0: // since character alone has a length of 1
		return "bpchar", nil
	}
	return cmp.Or(typeName(n, modifier), choose(n == 0, "-", "???")), nil
}
