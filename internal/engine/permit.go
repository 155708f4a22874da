package engine

import (
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// A kept query was bound for a role, and goes on only while the permits that it got then hold. A change of the catalog
// that voids one is dealt with before the rows of its commit flow: a plain subscription or the reader of a durable one
// is cut off, and a named query starts afresh under what its owner may now do, which may be nothing.

// review tests permits across a change of the catalog, each only once.
type review struct {
	before, after *catalog.Catalog
	verdicts      map[catalog.Permit]error
}

func newReview(before, after *catalog.Catalog) review {
	return review{before, after, map[catalog.Permit]error{}}
}

// lapse returns the error that ends a reader, unless all of some permits hold.
func (v review) lapse(permits []catalog.Permit) error {
	for _, p := range permits {
		err, known := v.verdicts[p]
		if !known {
			if err = p.Lapse(v.before, v.after); err != nil {
				err = sqlerr.New(sqlerr.InsufficientPrivilege, "the subscription has ended: %s", sqlerr.From(err).Message)
			}
			v.verdicts[p] = err
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cutOff ends the subscriptions and the readers whose permits lapse. They are not given what they have yet to read.
func (e *Engine) cutOff(v review) {
	var ended []*subscription
	for _, all := range e.permitted {
		for s := range all {
			if v.lapse(s.grounds.Permits) != nil {
				ended = append(ended, s)
			}
		}
	}
	slices.SortFunc(ended, compareAges)
	for _, s := range ended {
		s.feed.Cut(v.lapse(s.grounds.Permits))
		e.unsubscribe(s)
	}
	for reader, permits := range e.guarded {
		if err := v.lapse(permits); err != nil {
			reader.Dismiss(err)
			delete(e.guarded, reader)
		}
	}
}

// findLapsed notes the named queries that may now see other rows than before, and so must not keep those they hold.
func (e *Engine) findLapsed(v review, merged bool) {
	for _, was := range v.before.Relations() {
		if kept := e.keptOf(was.ID); kept != nil && was.Merged == merged {
			e.review(v, was.ID, &kept.Grounds)
		}
	}
}

// review renews the grounds of a named query, or notes that it has lapsed.
func (e *Engine) review(v review, id catalog.ID, grounds **catalog.Grounds) {
	was, is, had := v.before.Relation(id), v.after.Relation(id), (*grounds).OrNone()
	if is == nil || had.Denial == nil && is.Owner == was.Owner && v.lapse(had.Permits) == nil {
		return
	}
	if q, _, err := PrepareNamed(v.after, is); err == nil && q.Grounds.OrNone().Facts == had.Facts {
		*grounds = q.Grounds
	} else {
		e.lapsed[id] = true
	}
}

// stand gives a plain subscription the grounds of its plan. Only its first binding went by names, so those permits stay.
func (e *Engine) stand(s *subscription, grounds *catalog.Grounds) {
	if was := s.grounds; was != nil {
		next := grounds.OrNone()
		named := slices.DeleteFunc(slices.Clone(was.Permits), func(p catalog.Permit) bool { return !p.Named })
		next.Permits = append(named, next.Permits...)
		grounds = &next
	} else if grounds != nil {
		e.count(s.Actor.Login, 1)
	}
	if s.grounds = grounds; grounds == nil {
		return
	}
	if e.permitted[s.Actor.Login] == nil {
		e.permitted[s.Actor.Login] = map[*subscription]struct{}{}
	}
	e.permitted[s.Actor.Login][s] = struct{}{}
}

// makeRoom fails if a role may have no more plain subscriptions, even without those that have lost their reader.
func (e *Engine) makeRoom(login catalog.RoleID) error {
	role, own := e.Catalog().Rights(login), e.permitted[login]
	if role.MaxSubscriptions == nil || role.Superuser || e.count(login, 0) < *role.MaxSubscriptions {
		return nil
	}
	for _, s := range slices.SortedFunc(maps.Keys(own), compareAges) {
		if _, lingers := e.lingering[s.feed.Name()]; lingers {
			if e.unsubscribe(s); e.count(login, 0) < *role.MaxSubscriptions {
				return nil
			}
		}
	}
	return role.TooManySubscriptions()
}

// Guard has the reader of a durable subscription last only as long as the permits that it got under a catalog.
func (e *Engine) Guard(r *Reader, under *catalog.Catalog, permits []catalog.Permit) {
	if len(permits) == 0 {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := newReview(under, e.Catalog()).lapse(permits); err != nil {
		r.Dismiss(err)
	} else {
		e.guarded[r] = permits
	}
}
