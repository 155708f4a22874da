package link

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// cargo is a relation as one end of a lane carries it. Only the columns that both ends have travel, those of the key first.
type cargo struct {
	*catalog.Relation
	interest catalog.Interest // the lane's first in it
	number   int              // in the lane, at both ends

	slots []int // of the columns that travel
	keys  int   // how many of them are the key

	sends, receives bool
	plain           bool // it comes from a view, and so has no versions
	filtered        bool // not all its rows are of interest
	shifting        bool // a row may cease to be so without being written

	demand *demand // at the creator, if its rows are fetched by key

	farEra   string // see shape.Era
	compared string // the eras of both ends and the columns, as they are noted once its rows have been compared
}

// newCargo works out what two ends can exchange of a relation. Near is the creator's shape, and far the other's.
func newCargo(c *catalog.Catalog, l *catalog.Link, in catalog.Interest, near, far shape) (*cargo, error) {
	own, other := near, far
	if l.Accepted() {
		own, other = far, near
	}
	g := &cargo{Relation: c.Relation(in.Relation), interest: in, plain: own.Derived || other.Derived, farEra: other.Era}
	g.sends, g.receives = l.Sends() && !other.Derived, l.Receives() && !own.Derived
	names, err := g.sharedColumns(near, far)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		g.slots = append(g.slots, g.Slot(name))
	}
	g.filtered = !slices.ContainsFunc(l.Interests, func(other catalog.Interest) bool {
		return other.Relation == g.ID && other.Priority == in.Priority && other.Whole()
	})
	g.shifting = g.filtered && slices.ContainsFunc(l.Interests, func(other catalog.Interest) bool {
		return other.Relation == g.ID && len(other.Where.Uses) > 1
	})
	g.compared = fmt.Sprintf("%s/%s %x", near.Era, far.Era, xxhash.Sum64String(quoteAll(names)))
	return g, nil
}

func (g *cargo) sharedColumns(near, far shape) ([]string, error) {
	misfit := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.DatatypeMismatch, "%q cannot be linked: %s", g.Name, fmt.Sprintf(format, args...))
	}
	names := slices.Clone(near.Key)
	if near.Derived {
		names = slices.Clone(far.Key)
	}
	switch g.keys = len(names); {
	case near.Stream != far.Stream:
		return nil, misfit("it is a stream at only one end")
	case !g.sends && !g.receives:
		return nil, misfit("it is a view at the end that is to be written")
	case !near.Stream && names == nil,
		!near.Derived && !far.Derived && !slices.Equal(slices.Sorted(slices.Values(near.Key)), slices.Sorted(slices.Values(far.Key))):
		return nil, misfit("its primary key is (%s) at the creator, and (%s) at the far side", quoteAll(near.Key), quoteAll(far.Key))
	}
	for _, c := range near.Columns {
		if far.column(c.Name) != nil && !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	for _, name := range names {
		if a, b := near.column(name), far.column(name); a == nil || b == nil {
			return nil, misfit("the view lacks %q, which is in the table's key", name)
		} else if a.OID != b.OID {
			x, _ := value.TypeOfOID(a.OID)
			y, _ := value.TypeOfOID(b.OID)
			return nil, misfit("column %q is of type %s at the creator, and %s at the far side", name, x, y)
		}
	}
	return names, nil
}

func (g *cargo) stream() bool { return g.Kind == catalog.Stream }

func (g *cargo) column(i int) *catalog.Column { return &g.Columns[g.slots[i]] }

// values returns those of a row that travel, or nil if there is no row.
func (g *cargo) values(row value.Row) []value.Value {
	if row == "" {
		return nil
	}
	values := make([]value.Value, len(g.slots))
	for i, slot := range g.slots {
		values[i] = row.Get(slot)
	}
	return values
}

// spread undoes values, or does so for a key. The other slots are NULL.
func (g *cargo) spread(values []value.Value) []value.Value {
	slots := make([]value.Value, len(g.Columns))
	for i, v := range values {
		slots[g.slots[i]] = v
	}
	return slots
}

// row returns one that has some values, or just a key.
func (g *cargo) row(values []value.Value) value.Row { return value.Pack(g.spread(values)...) }

// keyOfTombstone returns the key that a tombstone stands for.
func (g *cargo) keyOfTombstone(tombstone value.Row) []value.Value {
	key := make([]value.Value, g.keys)
	for i, part := range g.Indexes[0].Parts {
		key[slices.Index(g.slots, part.Slot)] = tombstone.Get(i)
	}
	return key
}

// identify returns bytes that are the same for equal keys, and tell the lane's relations apart.
func (g *cargo) identify(values []value.Value) string {
	b := value.AppendKey(nil, value.Int(int64(g.number)))
	for _, v := range values[:g.keys] {
		b = value.AppendKey(b, v)
	}
	return string(b)
}

// version returns that of one of its rows, at a site. A view's have none.
func (g *cargo) version(row value.Row, site string) lineage.Version {
	if g.Versions == nil || row == "" {
		return lineage.Version{}
	}
	return lineage.Of(row.Get(g.Versions.Slot), site)
}

// writes reports whether a column that travels is given its value here, and does not work it out.
func (g *cargo) writes(i int) bool { return g.column(i).Generated == nil }

// alike reports whether two rows, either of which may be none, are the same in all that is written.
func (g *cargo) alike(a, b []value.Value) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	for i := range a {
		if g.writes(i) && !same(a[i], b[i]) {
			return false
		}
	}
	return true
}

// same reports whether two values are written alike.
func same(a, b value.Value) bool {
	return a == b || !a.IsNull() && !b.IsNull() && value.Compare(a, b) == 0 && value.CompareForms(a, b) == 0
}
