package schema

import (
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// tombstoneLife is how long a site remembers a deletion, and so how long an older write of the row may take to arrive.
const tombstoneLife = 30 * 24 * time.Hour

// keepVersions gives a table or a stream its hidden column of versions, and a table its tombstones. It touches no row.
func (e *Editor) keepVersions(r *catalog.Relation) error {
	if r.Versions != nil || r.Query != nil {
		return nil
	} else if r.Slot(catalog.VersionColumn) >= 0 {
		return sqlerr.New(sqlerr.DuplicateColumn, "column name %q of %q conflicts with the one that links use", catalog.VersionColumn, r.Name)
	}
	d := e.draft(r)
	d.Versions = &catalog.Versions{Slot: len(d.Columns)}
	if err := d.appendColumn(catalog.Column{Type: value.Bytea.Type()}); err != nil {
		return err
	}
	if r.Kind == catalog.Table {
		graves := e.newTombstones(r)
		d.Versions.Tombstones, d.sequences = graves.ID, append(d.sequences, graves)
	}
	return d.save()
}

// newTombstones returns a table whose rows are in the same partitions as those that they stand for.
func (e *Editor) newTombstones(of *catalog.Relation) *catalog.Relation {
	id, parts := e.newID(), of.Indexes[0].Parts
	r := &catalog.Relation{ID: id, Schema: catalog.HeddleSchema, Name: fmt.Sprint("tombstones:", id), Kind: catalog.Table, PartOf: of.ID}
	key := catalog.Index{ID: e.newID(), Unique: true}
	for i, part := range parts {
		r.Columns = append(r.Columns, catalog.Column{Name: fmt.Sprint("key", i), Type: of.Columns[part.Slot].Type})
		key.Parts = append(key.Parts, catalog.IndexPart{Slot: i})
	}
	r.Columns = append(r.Columns, catalog.Column{Name: "version", Type: value.Bytea.Type()}, catalog.Column{Name: "at", Type: value.TimestampTZ.Type()})
	r.Expiry = &catalog.Expiry{TTL: tombstoneLife, Slot: len(parts) + 1}
	r.Indexes = []catalog.Index{key, {ID: e.newID(), Parts: []catalog.IndexPart{{Slot: r.Expiry.Slot}}}}
	r.Access = r.Giving(catalog.Public, catalog.Select) // only the query of an outbox can name it
	if of.Partitioned() {
		r.Partitioning = new(catalog.Partitioning)
		for _, slot := range of.Partitioning.Slots {
			r.Partitioning.Slots = append(r.Partitioning.Slots, slices.IndexFunc(parts, func(p catalog.IndexPart) bool { return p.Slot == slot }))
		}
	}
	return r
}

// checkVersions makes a table whose key has changed forget its versions, which are by the old key. A link forbids that.
func (d *draft) checkVersions() error {
	c := d.editor.catalog()
	was := c.Relation(d.ID)
	if d.Kind != catalog.Table || d.Versions == nil || was.Versions == nil || d.HasPrimaryKey() &&
		slices.EqualFunc(was.Indexes[0].Parts, d.Indexes[0].Parts, func(a, b catalog.IndexPart) bool {
			return a.Slot == b.Slot && was.Columns[a.Slot].Type == d.Columns[b.Slot].Type
		}) {
		return nil
	} else if links := c.Links(d.ID); len(links) > 0 {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot change the primary key of %q, because %s depends on it", d.Name, describe(links[0]))
	}
	graves := d.Versions.Tombstones
	d.Versions = nil
	return d.editor.apply(&catalog.Change{Drop: []catalog.ID{graves}})
}

// blockRoom is where the upper half of each type's numbers starts, and how many blocks it has. Those of bigint stay exact
// in JavaScript.
var blockRoom = map[value.Base]struct{ half, blocks int64 }{
	value.Int2: {1 << 14, 1 << 4}, value.Int4: {1 << 30, 1 << 8}, value.Int8: {1 << 52, 1 << 20},
}

// takeBlock moves the sequences of a table's columns to a block of their upper half that is this site's own. The lower
// half is left to a site that only accepts links. Block counts from 1; 0 goes by the site's name, unless it has moved already.
func (e *Editor) takeBlock(r *catalog.Relation, block int) error {
	for _, column := range r.Columns {
		sequence := e.catalog().SequenceOf(column)
		if r.Kind != catalog.Table || sequence == nil || sequence.Counter.Increment < 0 {
			continue
		}
		room := blockRoom[sequence.Columns[0].Type.Base]
		half, blocks := room.half, room.blocks
		size, n := half/blocks, int64(xxhash.Sum64String(e.Site())%uint64(blocks))
		if int64(block) > blocks {
			return sqlerr.New(sqlerr.InvalidParameterValue, "column %q of %q has room for an id_block of at most %d", column.Name, r.Name, blocks)
		} else if block > 0 {
			n = int64(block - 1)
		}
		first, c := half+n*size, sequence.Counter
		if c.Min == first || block == 0 && (c.Min >= half || c.Max < first+size-1) { // its own bounds were chosen with care
			continue
		}
		sequence = sequence.Clone()
		sequence.Counter = &catalog.Counter{Start: first, Min: first, Max: first + size - 1, Increment: c.Increment}
		if _, err := e.restart(sequence); err != nil {
			return err
		}
	}
	return nil
}
