package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// partition gives a new table or stream its partition key, if the statement has one.
func (d *draft) partition(by *sql.Partitioning) error {
	if by == nil {
		return nil
	}
	d.Partitioning = new(catalog.Partitioning)
	for _, name := range by.Columns {
		part, err := d.columnPart(name)
		if err != nil {
			return err
		}
		if slices.Contains(d.Partitioning.Slots, part.Slot) {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in the partition key", name.Text).At(name.Pos)
		}
		d.Partitioning.Slots = append(d.Partitioning.Slots, part.Slot)
	}
	if by.ColocateWith.Name != "" {
		if err := d.checkColocated(by); err != nil {
			return err
		}
	}
	if err := d.checkPartitioning(); err != nil {
		return err
	}
	return d.editor.startPartitions()
}

// checkColocated is all that COLOCATE WITH has to do, since keys that are equal have the same hash in every relation.
func (d *draft) checkColocated(by *sql.Partitioning) error {
	other, err := d.editor.lookup(by.ColocateWith, "", false)
	if err != nil {
		return err
	}
	if !other.Partitioned() {
		return sqlerr.New(sqlerr.WrongObjectType, "%s %q is not partitioned", other.Noun(), other.Name).
			At(by.ColocateWith.Pos).WithHint("It is on every node, and needs no COLOCATE WITH.")
	}
	theirs := other.Partitioning.Slots
	if len(theirs) != len(by.Columns) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "the partition key has %d columns, and that of %q has %d",
			len(by.Columns), other.Name, len(theirs)).At(by.ColocateWith.Pos)
	}
	for i, slot := range d.Partitioning.Slots {
		if own, their := d.Columns[slot], other.Columns[theirs[i]]; !value.SameKeys(own.Type, their.Type) {
			return sqlerr.New(sqlerr.DatatypeMismatch, "column %q of type %s cannot be colocated with column %q of type %s",
				own.Name, own.Type, their.Name, their.Type).At(by.Columns[i].Pos)
		}
	}
	return nil
}

// checkPartitioning sees that each partition can keep the draft's constraints by itself.
func (d *draft) checkPartitioning() error {
	if !d.Partitioned() {
		return nil
	}
	was := d.editor.catalog().Relation(d.ID)
	for _, slot := range d.Partitioning.Slots {
		column := d.Columns[slot]
		switch {
		case column.Name == "":
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop column %q, which is in the partition key of %q",
				was.Columns[slot].Name, d.Name)
		case was != nil && !value.SameKeys(column.Type, was.Columns[slot].Type):
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot make column %q of type %s, as it is in the partition key of %q",
				column.Name, column.Type, d.Name)
		}
		for _, x := range d.Indexes {
			if x.Unique && x.Name != "" && !slices.Contains(x.Parts, catalog.IndexPart{Slot: slot}) {
				return sqlerr.New(sqlerr.FeatureNotSupported, "unique constraint %q must include %q, which is in the partition key", x.Name, column.Name).
					WithDetail("Rows that differ in that column may be in different partitions, and each checks only its own.").
					WithHint("Add the column to the constraint, or partition by columns that it has.")
			}
		}
	}
	return nil
}

// startPartitions fixes their number, unless that has been done.
func (e *Editor) startPartitions() error {
	if e.catalog().Partitions() > 0 {
		return nil
	} else if e.StartPartitions == nil {
		return sqlerr.Unsupported("PARTITION BY")
	}
	count, err := e.StartPartitions(e.Context)
	if err != nil {
		return err
	}
	return e.apply(&catalog.Change{Partitions: count})
}
