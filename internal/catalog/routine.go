package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// The kinds of routine. A routine is a Relation without rows, so that it is owned, granted, logged, depended on and
// dropped as any other is. Its name is apart from those of the others, and is shared by its overloads.
const (
	Function  Kind = "function"
	Aggregate Kind = "aggregate"
	Procedure Kind = "procedure"
)

// Language is what a routine's body is written in.
type Language string

// The languages.
const (
	SQL      Language = "sql"
	Starlark Language = "starlark"
	Go       Language = "go" // the body names a function of the program that embeds Heddle
)

// Routine is what a function, an aggregate or a procedure takes, gives and does. It is immutable and stored as JSON.
type Routine struct {
	// Name is the one that it was defined under. Version is an ID of its own, so a replacement has a greater one.
	Name    string `json:"name"`
	Version ID     `json:"version"`

	Params []value.Field `json:"params,omitempty"` // a name may be empty
	// Defaults are those of the last parameters.
	Defaults []*Definition `json:"defaults,omitempty"`
	Result   value.Type    `json:"result"`            // void for a trigger's function, and for a procedure that gives nothing
	Trigger  bool          `json:"trigger,omitempty"` // RETURNS trigger

	// Volatility is what was declared. A function in SQL is also as volatile as its body.
	Volatility expr.Volatility `json:"volatility,omitempty"`
	Strict     bool            `json:"strict,omitempty"`

	Language Language `json:"language,omitempty"`
	// Body has the text in any language. That of a function in SQL also has what its names mean.
	Body *Definition `json:"body,omitempty"`
	Fold *Fold       `json:"fold,omitempty"` // instead, of an aggregate
}

// Fold is how an aggregate is worked out. Each step is a call over $1, the state, and then the aggregate's arguments or
// another state. All but Add may be nil.
type Fold struct {
	State   value.Type  `json:"state"`
	Initial *Definition `json:"initial,omitempty"`
	Add     *Definition `json:"add"`
	Remove  *Definition `json:"remove,omitempty"`
	Merge   *Definition `json:"merge,omitempty"`
	Final   *Definition `json:"final,omitempty"`
}

// Label tells this version of the routine from every other, and from all that is built in.
func (r *Routine) Label() string { return r.Name + "#" + strconv.Itoa(int(r.Version)) }

// definitions returns the places of the routine's definitions, some of which may be nil.
func (r *Routine) definitions() []**Definition {
	if r == nil {
		return nil
	}
	places := []**Definition{&r.Body}
	for i := range r.Defaults {
		places = append(places, &r.Defaults[i])
	}
	if f := r.Fold; f != nil {
		places = append(places, &f.Initial, &f.Add, &f.Remove, &f.Merge, &f.Final)
	}
	return places
}

func (r *Routine) clone() *Routine {
	if r == nil {
		return nil
	}
	c := *r
	if c.Defaults = slices.Clone(r.Defaults); r.Fold != nil {
		c.Fold = new(*r.Fold)
	}
	return &c
}

// Needs reports whether r means nothing without another relation: its query or its routine names that.
func (r *Relation) Needs(other ID) bool {
	return r.Query.Names(other) || slices.ContainsFunc(r.Routine.definitions(), func(d **Definition) bool { return (*d).Names(other) })
}

// Native is a function of the program that embeds Heddle. It is asked for a procedure that has the types which a
// routine declares, and which any number of goroutines may call.
type Native func(params []value.Field, result value.Type) (func(args []value.Value) (value.Value, error), error)

// WithNatives returns the catalog of a node that has some functions in Go, by name. They are no part of any Change.
func (c *Catalog) WithNatives(natives map[string]Native) *Catalog {
	next := c.With(&Change{})
	next.natives = natives
	return next
}

// Native returns the function in Go that has a name, or nil.
func (c *Catalog) Native(name string) Native { return c.natives[name] }

// LanguageKind is that of a relation which only says who may write in a language. It has no name in its schema.
const LanguageKind Kind = "language"

var languageIDs = map[Language]ID{SQL: 2, Starlark: 3, Go: 4}

// Language returns the relation for a language, or nil if there is none such. At first all may use SQL, and no other.
func (c *Catalog) Language(name Language) *Relation {
	id := languageIDs[name]
	if r := c.Relation(id); r != nil || id == 0 {
		return r
	}
	r := &Relation{ID: id, Schema: PostgresSchema, Name: string(name), Kind: LanguageKind}
	if name == SQL {
		r.Access = r.Giving(Public, Usage)
	}
	return r
}

// Takes reports whether the routine's parameters have the given types.
func (r *Routine) Takes(params []value.Field) bool { return value.SameTypes(r.Params, params) }

// Signature returns a routine's name and the types of its parameters, as messages show them.
func (r *Relation) Signature() string { return Signature(r.Name, r.Routine.Params) }

// Signature is the method of that name, for a routine that need not exist.
func Signature(name string, params []value.Field) string {
	types := make([]string, len(params))
	for i, p := range params {
		types[i] = p.Type.String()
	}
	return name + "(" + strings.Join(types, ", ") + ")"
}

// routineKey begins the keys of all the overloads of a name.
func routineKey(schema, name string) string { return nameKey(schema, name) + "\x00" }

// Routines returns the routines of every kind that a name may mean. Without a schema those are the ones on the search
// path, but for any that an earlier one with the same parameters hides.
func (c *Catalog) Routines(path []string, schema, name string) (found []*Relation) {
	if schema != "" {
		path = []string{schema}
	}
	for _, schema := range path {
		prefix := routineKey(schema, name)
		c.names.Ascend(prefix, func(key string, id ID) bool {
			if !strings.HasPrefix(key, prefix) {
				return false
			}
			r := c.Relation(id)
			if !slices.ContainsFunc(found, func(earlier *Relation) bool { return earlier.Routine.Takes(r.Routine.Params) }) {
				found = append(found, r)
			}
			return true
		})
	}
	return found
}
