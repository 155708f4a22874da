package pgcatalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/value"
)

// Inquirer is who asks about a catalog, in one plan. A plan is made again when any of its fields would differ.
type Inquirer struct {
	Catalog *catalog.Catalog
	Path    []string
	Role    catalog.RoleID

	numbered *directory
	comments map[described]string
}

func (q *Inquirer) directory() *directory {
	if q.numbered == nil {
		q.numbered = newDirectory(q.Catalog)
	}
	return q.numbered
}

// inquiry is a function of the catalog. Its signature is as package function writes them, but a parameter may be the word
// for a referent. Callers then give a name or a number, and the answer is always given the number.
type inquiry struct {
	signature string
	answer    answer
}

// answer returns one of Go's values, as an adder takes them.
type answer = func(q *Inquirer, args []value.Value) (any, error)

var inquiries = sync.OnceValue(func() map[string][]inquiry {
	all := []inquiry{
		{"format_type(oid, int4) text", formatType},
		{"pg_get_userbyid(oid) name", userName},
		{"pg_get_expr(text, oid, bool = false) text", expressionText},
		{"pg_get_indexdef(oid, int4 = 0, bool = false) text", indexDefinition},
		{"pg_get_constraintdef(oid, bool = false) text", definition((*Inquirer).constraintText)},
		{"pg_get_triggerdef(oid, bool = false) text", definition((*Inquirer).triggerText)},
		{"pg_get_ruledef(oid, bool = false) text", definition((*Inquirer).ruleText)},
		{"pg_get_viewdef(class, bool = false) text", definition((*Inquirer).viewText)},
		{"pg_get_viewdef(oid, int4) text", definition((*Inquirer).viewText)},
		{"pg_get_functiondef(oid) text", ofRoutine(routineText)},
		{"pg_get_function_result(oid) text", ofRoutine(resultText)},
		{"pg_get_function_arguments(oid) text", parameters(true)},
		{"pg_get_function_identity_arguments(oid) text", parameters(false)},
		{"obj_description(oid, name = pg_class) text", objectDescription},
		{"col_description(oid, int4) text", columnDescription},
		{"pg_table_is_visible(oid) bool", classVisible},
		{"pg_function_is_visible(oid) bool", routineVisible},
		{"regproc(oid) regproc", routineReference},
		{"oid(regproc) oid", func(q *Inquirer, args []value.Value) (any, error) {
			return referents["procedure"].number(q, args[0].Str())
		}},

		// What is built in is in pg_catalog, which every search path has.
		{"pg_type_is_visible pg_collation_is_visible pg_opclass_is_visible pg_operator_is_visible(oid) bool", always(true)},
		// There are no such objects, comments or measures.
		{"pg_relation_is_publishable(class) bool", always(false)},
		{"pg_statistics_obj_is_visible(oid) bool", always(nil)},
		{"pg_get_statisticsobjdef_columns pg_get_partkeydef pg_get_function_sqlbody(oid) text", always(nil)},
		{"shobj_description(oid, name) text", always(nil)},
		{"pg_tablespace_location(oid) text", always("")},
		{"pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size(class) int8", always(nil)},
		{"pg_database_size pg_tablespace_size(any) int8", always(nil)},
	}
	for word, k := range referents {
		all = append(all, inquiry{fmt.Sprintf("reg%s(%[1]s) reg%[1]s", word), k.cast},
			inquiry{fmt.Sprintf("to_reg%s(text) reg%[1]s", word), k.tryCast})
	}
	for head, test := range map[string]privilegeTest{
		"has_table_privilege(class": tablePrivileges, "has_sequence_privilege(class": sequencePrivileges,
		"has_any_column_privilege(class": columnPrivileges, "has_column_privilege(class, any": columnPrivileges,
		"has_function_privilege(procedure": routinePrivileges, "has_schema_privilege(namespace": schemaPrivileges,
		"has_database_privilege(any": databasePrivileges, "pg_has_role(role": rolePrivileges,
	} {
		all = append(all, inquiry{head + ", text) bool", test.ofUser},
			inquiry{strings.Replace(head, "(", "(role, ", 1) + ", text) bool", test.ofRole})
	}
	byName := map[string][]inquiry{}
	for _, i := range all {
		names, _, _ := strings.Cut(i.signature, "(")
		for name := range strings.FieldsSeq(names) {
			byName[name] = append(byName[name], i)
		}
	}
	return byName
})

// IsFunction reports whether Call knows a name.
func IsFunction(name string) bool { return inquiries()[name] != nil }

// Call returns a call of one of the functions.
func (q *Inquirer) Call(name string, args []*expr.Expr) (*expr.Expr, error) {
	var overloads []function.Inquiry
	for _, i := range inquiries()[name] {
		_, rest, _ := strings.Cut(i.signature, "(")
		list, result, _ := strings.Cut(rest, ") ")
		overloads = q.appendOverloads(overloads, i.answer, strings.Split(list, ", "), result)
	}
	return function.CallInquiry(overloads, name, args, name == "format_type")
}

// appendOverloads adds one for each way to give the referents among some parameters.
func (q *Inquirer) appendOverloads(list []function.Inquiry, f answer, params []string, result string) []function.Inquiry {
	place := slices.IndexFunc(params, func(word string) bool { return referents[word].find != nil })
	if place < 0 {
		return append(list, function.Inquiry{
			Signature: "(" + strings.Join(params, ", ") + ") " + result,
			Answer: func(args []value.Value) (value.Value, error) {
				v, err := f(q, args)
				return valueOf(v), err
			},
		})
	}
	k := referents[params[place]]
	byName := func(q *Inquirer, args []value.Value) (any, error) {
		n, err := k.number(q, args[place].Str())
		if err != nil {
			return nil, err
		}
		args[place] = valueOf(n)
		return f(q, args)
	}
	as := func(word string) []string { return slices.Replace(slices.Clone(params), place, place+1, word) }
	return q.appendOverloads(q.appendOverloads(list, f, as("oid"), result), byName, as("text"), result)
}

func always(v any) answer { return func(*Inquirer, []value.Value) (any, error) { return v, nil } }

func definition(text func(q *Inquirer, n oid, pretty bool) string) answer {
	return func(q *Inquirer, args []value.Value) (any, error) {
		return orNull(text(q, oidOf(args[0]), args[1].Bool())), nil
	}
}

func indexDefinition(q *Inquirer, args []value.Value) (any, error) {
	return orNull(q.indexText(oidOf(args[0]), int(args[1].Int()), args[2].Bool())), nil
}

func expressionText(_ *Inquirer, args []value.Value) (any, error) {
	return prettyIf(args[2].Bool(), args[0].Str()), nil
}

func ofRoutine(text func(*catalog.Relation) string) answer {
	return func(q *Inquirer, args []value.Value) (any, error) {
		if r := q.directory().routine(oidOf(args[0])); r != nil {
			return orNull(text(r)), nil
		}
		return nil, nil
	}
}

func parameters(withDefaults bool) answer {
	return func(q *Inquirer, args []value.Value) (any, error) {
		if r := q.directory().routine(oidOf(args[0])); r != nil {
			return parameterList(r, withDefaults), nil
		}
		return nil, nil
	}
}

func userName(q *Inquirer, args []value.Value) (any, error) {
	if r := q.directory().role(oidOf(args[0])); r != nil {
		return r.Name, nil
	}
	return fmt.Sprintf("unknown (OID=%d)", args[0].Int()), nil
}

func classVisible(q *Inquirer, args []value.Value) (any, error) {
	if r, name := q.directory().class(oidOf(args[0])); r != nil {
		return q.visible(r, name), nil
	}
	return nil, nil
}

func routineVisible(q *Inquirer, args []value.Value) (any, error) {
	if r := q.directory().routine(oidOf(args[0])); r != nil {
		return q.routineVisible(r), nil
	}
	return nil, nil
}

func routineReference(q *Inquirer, args []value.Value) (any, error) {
	n := oidOf(args[0])
	return cmp.Or(q.routineName(n), choose(n == 0, "-", fmt.Sprint(n))), nil
}
