package engine

import (
	"maps"
	"reflect"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
)

// After a forced recovery each log of the survivor ends where it happens to, and a partition may lack decisions that
// partition 0 has made, or have followed some that it has not.

// Conclusions returns the commits that end all that a partition has prepared, as far as partition 0 knows how.
func (e *Engine) Conclusions(home *Engine) (commits []*Commit) {
	decided, _ := home.Decided(e.Partition(), e.Cut().Of(e.Partition()))
	e.mu.RLock()
	defer e.mu.RUnlock()
	left := maps.Clone(e.prepared)
	end := func(stage Stage, txn uint64) {
		delete(left, txn)
		commits = append(commits, &Commit{Steps: []Step{{Pact: &Pact{Stage: stage, Txn: txn}}}})
	}
	for ; len(decided) > 0 && left[decided[0]] != nil; decided = decided[1:] {
		end(Follow, decided[0])
	}
	for _, txn := range slices.Sorted(maps.Keys(left)) {
		end(Abandon, txn)
	}
	return commits
}

// Alignment returns the commit that gives a partition, with nothing prepared, the definitions, cut and clock of
// partition 0. Its rows stay as they are.
func (e *Engine) Alignment(home *Engine) *Commit {
	own, theirs := e.Catalog(), home.Catalog()
	change := theirs.Contents()
	change.DropSchemas = own.Schemas()
	change.Put = slices.DeleteFunc(change.Put, func(r *catalog.Relation) bool { return reflect.DeepEqual(r, own.Relation(r.ID)) })
	for _, r := range own.Relations() {
		if theirs.Relation(r.ID) == nil {
			change.Drop = append(change.Drop, r.ID)
		}
	}
	for _, role := range own.Roles() {
		if !slices.ContainsFunc(theirs.Roles(), func(r *catalog.Role) bool { return r.ID == role.ID }) {
			change.DropRoles = append(change.DropRoles, role.ID)
		}
	}
	place := &Pact{Stage: standing, Votes: []Vote{{Partition: e.Partition(), Followed: home.Cut().Of(e.Partition())}}}
	return &Commit{Clock: home.Clock(), Steps: []Step{{Catalog: change}, {Pact: place}}}
}
