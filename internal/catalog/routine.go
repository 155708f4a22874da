package catalog

import (
	"slices"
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
	Params []value.Field `json:"params,omitempty"` // a name may be empty
	// Defaults are those of the last parameters.
	Defaults []*Definition `json:"defaults,omitempty"`
	Result   value.Type    `json:"result"`            // void for a trigger's function, and for a procedure that gives nothing
	Trigger  bool          `json:"trigger,omitempty"` // RETURNS trigger

	Volatility expr.Volatility `json:"volatility,omitempty"`
	Strict     bool            `json:"strict,omitempty"`

	Language Language `json:"language,omitempty"`
	// Body has the text in any language. That of a function in SQL also has what its names mean.
	Body *Definition `json:"body,omitempty"`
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
