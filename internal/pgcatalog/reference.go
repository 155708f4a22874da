package pgcatalog

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// referent is a kind of object that SQL refers to by name or by number, as regclass does.
type referent struct {
	find func(q *Inquirer, name string) (oid, error)
	name func(q *Inquirer, n oid) string // "" if there is no such object
}

// referents are by the word that stands for one among a function's parameters. The name of its type is that after "reg".
var referents = map[string]referent{
	"class":     {(*Inquirer).findClass, (*Inquirer).className},
	"type":      {(*Inquirer).findType, func(_ *Inquirer, n oid) string { return typeName(n, -1) }},
	"namespace": {(*Inquirer).findSchema, (*Inquirer).schemaName},
	"role":      {(*Inquirer).findRole, (*Inquirer).roleName},
	"procedure": {(*Inquirer).findRoutine, (*Inquirer).signature},
}

func oidOf(v value.Value) oid { return oid(v.Int()) }

// number reads a name, or a number in digits.
func (k referent) number(q *Inquirer, text string) (oid, error) {
	if n, err := strconv.ParseUint(text, 10, 32); err == nil || text == "-" {
		return oid(n), nil
	}
	return k.find(q, text)
}

func (k referent) reference(q *Inquirer, n oid) value.Value {
	return value.Reference(uint32(n), k.name(q, n))
}

// cast is the function that has the name of the type.
func (k referent) cast(q *Inquirer, args []value.Value) (any, error) {
	return k.reference(q, oidOf(args[0])), nil
}

// tryCast is to_regclass and its like, which give NULL for a name that nothing has.
func (k referent) tryCast(q *Inquirer, args []value.Value) (any, error) {
	n, err := k.find(q, args[0].Str())
	switch {
	case err == nil:
		return k.reference(q, n), nil
	case sqlerr.Is(err, sqlerr.InsufficientPrivilege), sqlerr.Is(err, sqlerr.InvalidName):
		return nil, err
	}
	return nil, nil
}

// parseName is more lenient than the grammar, in that a keyword needs no quotes.
func parseName(text string) (sql.QualifiedName, error) {
	name, err := sql.ParseName(text)
	if err != nil {
		name, err = sql.ParseName("x." + text)
		name.Schema = ""
	}
	if err != nil {
		return name, sqlerr.New(sqlerr.InvalidName, "invalid name syntax: %q", text)
	}
	return name, nil
}

func (q *Inquirer) findClass(text string) (oid, error) {
	name, err := parseName(text)
	if err != nil {
		return 0, err
	}
	r := q.Catalog.Lookup(q.Path, name.Schema, name.Name)
	if r == nil {
		return 0, catalog.Undefined(name.Schema, name.Name)
	}
	n := r.ID
	if i := slices.IndexFunc(r.Indexes, func(x catalog.Index) bool { return x.Name == name.Name }); i >= 0 {
		n = r.Indexes[i].ID
	}
	return n, q.Catalog.Rights(q.Role).CheckSchema(catalog.Usage, r.Schema)
}

// visible reports whether the search path leads from a relation's name, or from that of one of its indexes, to it.
func (q *Inquirer) visible(r *catalog.Relation, name string) bool {
	return q.Catalog.Lookup(q.Path, "", name) == r
}

func (q *Inquirer) className(n oid) string {
	r, name := q.directory().class(n)
	if r == nil {
		return ""
	}
	return choose(q.visible(r, name), sql.QuoteIdentifier(name), sql.QuoteName(r.Schema, name))
}

func (*Inquirer) findType(text string) (oid, error) {
	name, err := sql.ParseType(text)
	if err != nil {
		return 0, sqlerr.New(sqlerr.SyntaxError, "invalid type name %q", text)
	} else if name.Schema != "" && name.Schema != catalog.PostgresSchema {
		return 0, sqlerr.New(sqlerr.UndefinedObject, "type %q does not exist", text)
	} else if name.Name == "trigger" {
		return triggerOID, nil
	}
	t, err := value.TypeNamed(name.Name, name.Modifiers)
	t.Array = t.Array || name.Array
	return oid(t.OID()), err
}

func (q *Inquirer) findSchema(text string) (oid, error) {
	n := cmp.Or(q.directory().schemaOID(text), q.directory().schemaOID(identifier(text)))
	if n == 0 {
		return 0, sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", text)
	}
	return n, nil
}

func (q *Inquirer) schemaName(n oid) string {
	name := q.directory().schemaName(n)
	return choose(name == "", "", sql.QuoteIdentifier(name))
}

func (q *Inquirer) findRole(text string) (oid, error) {
	if r := cmp.Or(q.Catalog.RoleNamed(text), q.Catalog.RoleNamed(identifier(text))); r != nil {
		return roleOID(r.ID), nil
	}
	return 0, catalog.NoRole(text)
}

// identifier returns what a name without a schema means, or "" if the text is none. Schemas and roles are looked for
// under the text itself first, since that is how functions such as has_schema_privilege are given them.
func identifier(text string) string {
	name, err := parseName(text)
	return choose(err == nil && name.Schema == "", name.Name, "")
}

func (q *Inquirer) roleName(n oid) string {
	if r := q.directory().role(n); r != nil {
		return sql.QuoteIdentifier(r.Name)
	}
	return ""
}

// findRoutine reads a name, with the types of its parameters in parentheses unless only one routine has it.
func (q *Inquirer) findRoutine(text string) (oid, error) {
	head, list, typed := strings.Cut(strings.TrimSuffix(strings.TrimSpace(text), ")"), "(")
	name, err := parseName(head)
	if err != nil {
		return 0, err
	}
	var params []value.Field
	for _, word := range splitList(list) {
		n, err := q.findType(word)
		if err != nil {
			return 0, err
		}
		t, _ := value.TypeOfOID(uint32(n))
		params = append(params, value.Field{Type: t})
	}
	found := slices.DeleteFunc(q.Catalog.Routines(q.Path, name.Schema, name.Name), func(r *catalog.Relation) bool {
		return typed && !r.Routine.Takes(params)
	})
	switch len(found) {
	case 0:
		return 0, sqlerr.New(sqlerr.UndefinedFunction, "function %q does not exist", text)
	case 1:
		return found[0].ID, nil
	}
	return 0, sqlerr.New(sqlerr.AmbiguousFunction, "more than one function named %q", text)
}

func (q *Inquirer) routineVisible(r *catalog.Relation) bool {
	return slices.Contains(q.Catalog.Routines(q.Path, "", r.Name), r)
}

func (q *Inquirer) routineName(n oid) string {
	r := q.directory().routine(n)
	if r == nil {
		return ""
	}
	return choose(q.routineVisible(r), sql.QuoteIdentifier(r.Name), sql.QuoteName(r.Schema, r.Name))
}

func (q *Inquirer) signature(n oid) string {
	r := q.directory().routine(n)
	if r == nil {
		return ""
	}
	return q.routineName(n) + strings.ReplaceAll(catalog.Signature("", r.Routine.Params), ", ", ",")
}
