package engine

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// audienceColumn is the hidden one of a system view that lists who may see each row, besides superusers.
var audienceColumn = catalog.Column{Type: value.Int8.Type().ArrayOf()}

// readersOf is the audience for what is told of a relation's rows: the roles that may read all of them.
func readersOf(r *catalog.Relation) value.Value {
	var roles []catalog.RoleID
	for _, g := range append([]catalog.Grant{{Role: r.Owner, Privileges: ^r.Waived}}, r.Grants...) {
		if g.Privileges&catalog.Select != 0 && (!r.Security.Enabled || g.Role == r.Owner && !r.Security.Forced) {
			roles = append(roles, g.Role)
		}
	}
	return catalog.RoleList(roles...)
}

// audience is that for the insides of a query, which hold its sources' rows as they are before any view or policy has
// had its say. It is the query's role, if that may read all of those and of any other relations.
func (n ruleName) audience(c *catalog.Catalog, others ...*catalog.Relation) value.Value {
	rights := c.Rights(n.role)
	hidden := func(r *catalog.Relation) bool {
		return r == nil || r.Kind != catalog.Rule && r.Routine == nil && (!rights.May(catalog.Select, r.Access) || rights.Restricted(r))
	}
	dropped := func(use catalog.Use) bool { return c.Relation(use.ID) == nil }
	if rights.Superuser || slices.ContainsFunc(n.query.Uses, dropped) ||
		slices.ContainsFunc(append(c.Under(n.query), others...), hidden) {
		return catalog.RoleList()
	}
	return catalog.RoleList(n.role)
}
