package schema

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// demand returns what an interest in a relation has of ON DEMAND. All are those of its link.
func (d *draft) demand(w sql.Interest, r *catalog.Relation, all []sql.Interest) (demand catalog.Demand, _ error) {
	e, l := d.editor, d.Link
	refuse := func(hint, format string, args ...any) (catalog.Demand, error) {
		return demand, sqlerr.Unsupported(format, args...).At(w.Name.Pos).WithHint("%s", hint)
	}
	others := slices.DeleteFunc(e.catalog().Links(r.ID), func(other *catalog.Relation) bool { return other.ID == d.ID })
	cached := w.OnDemand && !l.Accepted()
	if i := slices.IndexFunc(others, func(other *catalog.Relation) bool { return cached || r.Cache != nil && other.Link.Demands(r.ID) }); i >= 0 {
		return refuse(fmt.Sprintf("It has only the rows that were asked for. The other is %s.", describe(others[i])),
			"a second link for %q, at a site that fetches it on demand,", r.Name)
	}
	mentions := 0
	for _, other := range all {
		if e.catalog().Lookup(e.Path, other.Name.Schema, other.Name.Name) == r {
			mentions++
		}
	}
	switch {
	case !w.OnDemand:
		return demand, nil
	case r.Noun() != catalog.Table:
		return refuse("Only a table's rows can be fetched by key.", "ON DEMAND for %s %q", r.Noun(), r.Name)
	case !l.Pull:
		return refuse("It brings no rows here. Make it both or pull.", "ON DEMAND with direction = 'push'")
	case mentions > 1:
		return refuse("Name the table once.", "ON DEMAND together with another interest in %q", r.Name)
	case l.Accepted():
		return catalog.Demand{OnDemand: true}, nil
	case r.Partitioned():
		return refuse("Only the far side's table may be partitioned.", "ON DEMAND for the partitioned table %q", r.Name)
	case w.Limit > mostKeys:
		return demand, sqlerr.New(sqlerr.InvalidParameterValue, "the LIMIT of %q can be at most %d", r.Name, mostKeys).At(w.Name.Pos)
	}
	return catalog.Demand{OnDemand: true, Limit: cmp.Or(w.Limit, defaultMaxKeys)}, nil
}

// keepKeys gives each interest on demand the place for the keys that are held: a Cache at the creator, and Keys at the far
// side. Was is the link's earlier definition, if any.
func (d *draft) keepKeys(was *catalog.Relation) error {
	e := d.editor
	for i := range d.Link.Interests {
		in := &d.Link.Interests[i]
		switch r := e.catalog().Relation(in.Relation); {
		case !in.OnDemand:
		case !d.Link.Accepted():
			if err := e.cache(r, in.Limit); err != nil {
				return err
			}
		default:
			if was != nil {
				if j := slices.IndexFunc(was.Link.Interests, func(old catalog.Interest) bool { return old.Salt == in.Salt }); j >= 0 {
					in.Keys = was.Link.Interests[j].Keys
					continue
				}
			}
			keys := e.newKeys(d.Relation, r)
			in.Keys, d.sequences = keys.ID, append(d.sequences, keys)
		}
	}
	return nil
}

func (e *Editor) cache(r *catalog.Relation, limit int) error {
	d := e.draft(r)
	if r.Cache != nil && r.Cache.MaxKeys == limit {
		return nil
	} else if r.Cache != nil {
		d.Cache = new(*r.Cache)
		d.Cache.MaxKeys = limit
	} else if err := d.cacheByKey(catalog.Cache{MaxKeys: limit, MaxWait: defaultMaxWait}); err != nil {
		return err
	}
	if err := d.save(); err != nil {
		return err
	}
	return e.checkDependents(d.Relation)
}

// newKeys returns a table whose rows are in the same partitions as those that they stand for. Its columns are named so that
// a join with either of those has no name twice.
func (e *Editor) newKeys(link, of *catalog.Relation) *catalog.Relation {
	id, graves := e.newID(), e.catalog().Relation(of.Versions.Tombstones)
	r := &catalog.Relation{
		ID: id, Schema: catalog.HeddleSchema, Name: fmt.Sprint("keys:", id), Kind: catalog.Table, PartOf: link.ID,
		Access: catalog.Access{Owner: link.Owner}, Partitioning: graves.Partitioning,
		Indexes: []catalog.Index{{ID: e.newID(), Unique: true, Parts: graves.Indexes[0].Parts}},
	}
	for i := range r.Indexes[0].Parts {
		r.Columns = append(r.Columns, catalog.Column{Name: fmt.Sprintf("key%d:%d", i, id), Type: graves.Columns[i].Type})
	}
	r.Columns = append(r.Columns, catalog.Column{Name: fmt.Sprint("ticket:", id), Type: value.Int8.Type()})
	return r
}

// retireKeys undoes keepKeys for the interests of a link that its next definition lacks. The rows stay.
func (e *Editor) retireKeys(was *catalog.Relation, next *catalog.Link) error {
	for i := 0; was != nil && i < len(was.Link.Interests); i++ {
		in := was.Link.Interests[i]
		gone := in.Keys
		switch r := e.catalog().Relation(in.Relation); {
		case r == nil || !in.OnDemand:
			continue
		case !was.Link.Accepted() && !next.Demands(r.ID):
			d := e.draft(r)
			gone, d.Cache = r.Cache.Roster, nil
			if err := d.save(); err != nil {
				return err
			}
		case slices.ContainsFunc(next.Interests, func(other catalog.Interest) bool { return other.Keys == gone }):
			continue
		}
		if r := e.catalog().Relation(gone); r != nil {
			if err := e.dropRelations([]*catalog.Relation{r}, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// heldQuery is outboxQuery for the far side of an interest on demand. A row enters and leaves it with its key.
func heldQuery(c *catalog.Catalog, in catalog.Interest) string {
	r, keys := c.Relation(in.Relation), c.Relation(in.Keys)
	graves, ticket := c.Relation(r.Versions.Tombstones), sql.QuoteIdentifier(keys.Columns[len(keys.Columns)-1].Name)
	return fmt.Sprintf("SELECT %d::int8 AS relation, true AS wanted, %s AS packed, %s AS ticket FROM %s JOIN %s ON %s",
		r.ID, r.Packed(), ticket, in.Source(c), keys.Quoted(), in.Holds(c, r, in.Name)) +
		fmt.Sprintf(" UNION ALL SELECT %d::int8, true, %s, 0 FROM %s JOIN %s ON %s",
			graves.ID, graves.Packed(), graves.Quoted(), keys.Quoted(), in.Holds(c, graves, graves.Name))
}
