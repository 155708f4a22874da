package catalog

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Cycle is the error for relations each of which would feed the next, where the last is the first again.
func Cycle(path ...*Relation) *sqlerr.Error {
	names := make([]string, len(path))
	for i, r := range path {
		names[i] = string(r.Kind) + " " + r.Name
	}
	return sqlerr.New(sqlerr.InvalidObjectDefinition, "the %s would depend on itself", names[0]).
		WithDetail("The cycle is %s.", strings.Join(names, " -> "))
}

// CheckAcyclic returns the error for a way by which a relation's rows lead back to it, if there is one.
func (c *Catalog) CheckAcyclic(start *Relation) error {
	seen, path := map[ID]bool{}, []*Relation{start}
	var returns func(*Relation) bool
	returns = func(r *Relation) bool {
		for _, next := range c.fedBy(r) {
			if seen[next.ID] {
				continue
			}
			seen[next.ID], path = true, append(path, next)
			if next.ID == start.ID || returns(next) {
				return true
			}
			path = path[:len(path)-1]
		}
		return false
	}
	if returns(start) {
		return Cycle(path...)
	}
	return nil
}

// fedBy returns the relations that r's rows go to. A rule names its target, but does not read it.
func (c *Catalog) fedBy(r *Relation) []*Relation {
	switch {
	case r.Kind == Rule:
		return []*Relation{c.Relation(r.Target)}
	case r.Query.Names(r.ID):
		return []*Relation{r}
	}
	return slices.DeleteFunc(c.Users(r.ID), func(user *Relation) bool { return user.Target == r.ID || !user.Needs(r.ID) })
}
