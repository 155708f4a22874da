package catalog

import "github.com/heddledb/heddle/internal/sqlerr"

// ErrStale says that the catalog changed between binding a statement and running it. If nothing has been
// done yet, the statement can be bound again.
var ErrStale = sqlerr.New(sqlerr.SerializationFailure, "a definition changed while the statement was running").
	WithHint("Try the transaction again.")

// Under returns every relation that a query uses, itself or through views, each once.
func (c *Catalog) Under(query *Definition) (under []*Relation) {
	seen := map[ID]bool{}
	var visit func(*Definition)
	visit = func(d *Definition) {
		for _, use := range d.Uses {
			if r := c.relations[use.ID]; r != nil && !seen[r.ID] {
				seen[r.ID] = true
				under = append(under, r)
				if r.Query != nil {
					visit(r.Query)
				}
			}
		}
	}
	visit(query)
	return under
}

// Dependents returns the views and subscriptions whose own query passes a test, oldest first.
func (c *Catalog) Dependents(depends func(query *Definition) bool) (found []*Relation) {
	for _, r := range c.Relations() {
		if r.Query != nil && depends(r.Query) {
			found = append(found, r)
		}
	}
	return found
}
