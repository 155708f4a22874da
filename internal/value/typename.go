package value

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	int2VectorOID = 22
	oidVectorOID  = 30
	unknownOID    = 705
)

// aliases are the names of types that their definitions do not give.
var aliases = map[string]Base{
	"int": Int4, "decimal": Numeric, "dec": Numeric, "float": Float8, "char": Char, "char varying": Varchar,
}

// lacking are PostgreSQL's other types.
var lacking = strings.Fields(`aclitem bit box cid cidr circle datemultirange daterange inet int2vector
	int4multirange int4range int8multirange int8range jsonpath line lseg macaddr macaddr8 money nummultirange
	numrange oidvector path pg_lsn pg_snapshot point polygon refcursor regcollation regconfig
	regdictionary regoper regoperator tid timetz tsmultirange
	tsquery tsrange tstzmultirange tstzrange tsvector txid_snapshot varbit xid xid8 xml`)

// Types returns every base type.
func Types() []Type {
	types := make([]Type, len(definitions))
	for i := range definitions {
		types[i] = definitions[i].base.Type()
	}
	return types
}

// TypeNamed returns the type with the given name, in SQL or in PostgreSQL's catalog, and modifiers.
func TypeNamed(name string, modifiers []int) (Type, error) {
	t, ok := plainTypeNamed(name)
	switch {
	case !ok:
		return Type{}, undefinedType(name)
	case len(modifiers) == 0 && (name == "char" || name == "character"):
		modifiers = []int{1}
	case len(modifiers) == 0:
		return t, nil
	case len(modifiers) == 1 && name == "float":
		return floatOfPrecision(modifiers[0])
	}
	bound := definitionOf[t.Base].modifiers.bound
	if bound == nil {
		return Type{}, sqlerr.New(sqlerr.SyntaxError, "type modifier is not allowed for type %q", name)
	}
	return bound(t, modifiers)
}

func plainTypeNamed(name string) (Type, bool) {
	element, array := strings.CutPrefix(name, "_")
	for i := range definitions {
		d := &definitions[i]
		if element == d.name && (!array || d.arrayOID != 0) || name == cmp.Or(d.display, d.name) {
			return Type{Base: d.base, Array: array}, true
		}
	}
	base, ok := aliases[name]
	return base.Type(), ok
}

func undefinedType(name string) error {
	if slices.Contains(lacking, strings.TrimPrefix(name, "_")) {
		return sqlerr.Unsupported("type %s", name)
	}
	var names []string
	for i := range definitions {
		names = append(names, definitions[i].display, definitions[i].name)
	}
	err := sqlerr.New(sqlerr.UndefinedObject, "type %q does not exist", name)
	if base, ok := javaTypes[name]; ok {
		return err.WithHint("Use %s.", base.Type())
	}
	return err.Suggest(name, names)
}

// javaTypes are what people who come from Esper write.
var javaTypes = map[string]Base{
	"string": Text, "byte": Int2, "short": Int2, "long": Int8, "double": Float8, "bigdecimal": Numeric, "biginteger": Numeric,
}

// TypeOfOID returns the type that has the given OID in PostgreSQL.
func TypeOfOID(oid uint32) (Type, bool) {
	switch oid {
	case unknownOID:
		return Type{}, true
	case int2VectorOID:
		return Type{Base: Int2, Array: true, Vector: true}, true
	case oidVectorOID:
		return Type{Base: OID, Array: true, Vector: true}, true
	}
	for i := range definitions {
		if d := &definitions[i]; oid == uint32(d.base) || oid == d.arrayOID {
			return Type{Base: d.base, Array: oid != uint32(d.base)}, true
		}
	}
	return Type{}, false
}

// OID is t's number in PostgreSQL.
func (t Type) OID() uint32 {
	switch {
	case t.Vector && t.Base == Int2:
		return int2VectorOID
	case t.Vector:
		return oidVectorOID
	case t.Array:
		return definitionOf[t.Base].arrayOID
	case t.Base == Unknown:
		return unknownOID
	}
	return uint32(t.Base)
}

// Size is the bytes that PostgreSQL stores for a value of t. It is negative if that varies.
func (t Type) Size() int16 {
	if t.Array {
		return variableSize
	}
	return definitionOf[t.Base].size
}

// InternalName is t's name in PostgreSQL's catalog, such as int4 or _text.
func (t Type) InternalName() string {
	if t.Vector {
		return definitionOf[t.Base].name + "vector"
	} else if t.Array {
		return "_" + definitionOf[t.Base].name
	}
	return definitionOf[t.Base].name
}

// String is t's name in SQL, as format_type prints it.
func (t Type) String() string {
	if t.Vector {
		return t.InternalName()
	}
	d := definitionOf[t.Base]
	name := cmp.Or(d.display, d.name)
	if t.Base == Interval && t.Bounded {
		name += t.intervalBounds()
	} else if t.Bounded {
		bounds := fmt.Sprintf("(%d)", t.Precision)
		if t.Base == Numeric {
			bounds = fmt.Sprintf("(%d,%d)", t.Precision, t.Scale)
		}
		noun, _, _ := strings.Cut(name, " with") // as in timestamp(3) with time zone
		name = noun + bounds + name[len(noun):]
	}
	if t.Array {
		name += "[]"
	}
	return name
}
