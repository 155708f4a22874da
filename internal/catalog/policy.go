package catalog

import "slices"

// RowSecurity says which rows of a table, or events of a stream, each role may see and write.
type RowSecurity struct {
	Enabled  bool     `json:"enabled,omitempty"`
	Forced   bool     `json:"forced,omitempty"` // on the owner too
	Policies []Policy `json:"policies,omitempty"`
}

// Policy is one rule of a RowSecurity. Each of its tests may be nil, and uses the relation itself first.
type Policy struct {
	Name        string      `json:"name"`
	Commands    Privilege   `json:"commands"`
	Roles       []RoleID    `json:"roles"`
	Restrictive bool        `json:"restrictive,omitempty"` // it must hold as well as one that is not
	Using       *Definition `json:"using,omitempty"`
	Check       *Definition `json:"check,omitempty"`
}

// Reads reports whether the policy depends on a slot of a relation.
func (p Policy) Reads(relation ID, slot int) bool {
	return p.Using.Reads(relation, slot) || p.Check.Reads(relation, slot)
}

// Names reports whether the policy depends on a relation.
func (p Policy) Names(relation ID) bool { return p.Using.Names(relation) || p.Check.Names(relation) }

// Restricted reports whether policies limit the role's use of a relation's rows.
func (r Rights) Restricted(on *Relation) bool {
	return on.Security.Enabled && !r.Superuser && !r.BypassRLS && (on.Security.Forced || !r.Holds(on.Owner))
}

// Policies returns those that are for the role and a command.
func (r Rights) Policies(on *Relation, command Privilege) []Policy {
	return slices.DeleteFunc(slices.Clone(on.Security.Policies), func(p Policy) bool {
		return p.Commands&command == 0 || !slices.ContainsFunc(p.Roles, r.Holds)
	})
}

// Reading returns the definitions that reading r may bind: its query or its routine, and the tests of its policies.
func (r *Relation) Reading() (definitions []*Definition) {
	if r.Query != nil {
		definitions = append(definitions, r.Query)
	}
	for _, d := range r.Routine.definitions() {
		definitions = append(definitions, *d)
	}
	for _, p := range r.Security.Policies {
		definitions = append(definitions, p.Using, p.Check)
	}
	return slices.DeleteFunc(definitions, func(d *Definition) bool { return d == nil })
}
