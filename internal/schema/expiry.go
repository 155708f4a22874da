package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// The options of a table whose rows expire.
const (
	ttlOption       = "ttl"
	ttlColumnOption = "ttl_column"
)

// overflowOption lets the rows of a table or a stream leave memory.
const overflowOption = "overflow"

// lastWrite gives a row's stamp its value.
var lastWrite = &catalog.Definition{SQL: "clock_timestamp()", Zone: "UTC"}

// tableOptions returns those of a table's options that have a meaning.
func tableOptions(written []sql.Option) option.List {
	return option.Read(slices.DeleteFunc(slices.Clone(written), isStorageOption), nil, nil)
}

// setOptions changes those of a table's options that are written. It follows the table's columns and first index.
func (d *draft) setOptions(written []sql.Option) error {
	options, expiry := tableOptions(written), catalog.Expiry{Slot: absentSlot}
	if d.Expiry != nil {
		expiry = *d.Expiry
	}
	expiry.TTL = options.Duration(ttlOption, expiry.TTL)
	d.Overflow = options.Bool(overflowOption, d.Overflow)
	column, named := options.Text(ttlColumnOption)
	if err := options.Err(); err != nil {
		return err
	}
	at := options.Position(ttlColumnOption)
	if d.Expiry == nil && options.Position(ttlOption) == 0 {
		if named {
			return sqlerr.New(sqlerr.InvalidParameterValue, "the option ttl_column needs the option ttl").At(at).
				WithHint("With ttl = '0', a row expires at the very time in its column.")
		}
		return nil
	}
	if named {
		var err error
		if expiry.Slot, err = d.slot(sql.Name{Node: sql.Node{Pos: at}, Text: column}); err != nil {
			return err
		}
	}
	return d.expireBy(expiry)
}

// resetOptions takes options away. Without ttl no row expires; without ttl_column, time counts from the last write.
func (d *draft) resetOptions(written []sql.Option) error {
	options := tableOptions(written)
	_, ttl := options.Text(ttlOption)
	_, column := options.Text(ttlColumnOption)
	if _, given := options.Text(overflowOption); given {
		d.Overflow = false
	}
	switch err := options.Err(); {
	case err != nil || d.Expiry == nil:
		return err
	case ttl:
		d.dropExpiry()
	case column && !d.Columns[d.Expiry.Slot].Stamp():
		return d.expireBy(catalog.Expiry{TTL: d.Expiry.TTL, Slot: absentSlot})
	}
	return nil
}

// absentSlot asks expireBy for a new stamp.
const absentSlot = -1

func (d *draft) expireBy(expiry catalog.Expiry) error {
	if d.Expiry == nil || d.Expiry.Slot != expiry.Slot {
		d.dropExpiry()
		if expiry.Slot == absentSlot {
			expiry.Slot = len(d.Columns)
			if err := d.appendColumn(catalog.Column{Type: value.TimestampTZ.Type(), Default: lastWrite}); err != nil {
				return err
			}
		}
		d.Indexes = append(d.Indexes, catalog.Index{ID: d.editor.newID(), Parts: []catalog.IndexPart{{Slot: expiry.Slot}}})
	}
	d.Expiry = &expiry
	return d.checkExpiry()
}

func (d *draft) dropExpiry() {
	if d.Expiry == nil {
		return
	}
	if d.Columns[d.Expiry.Slot].Stamp() {
		d.hide(d.Expiry.Slot)
	}
	i := d.ExpiryIndex()
	d.Indexes, d.Expiry = slices.Delete(d.Indexes, i, i+1), nil
}

// alterOptions saves a change of options. Rows that gain a stamp count as written now.
func (d *draft) alterOptions(change func([]sql.Option) error, written []sql.Option) error {
	slots := len(d.Columns)
	if err := change(written); err != nil {
		return err
	}
	if len(d.Columns) > slots {
		return d.refill(nil)
	}
	return d.save()
}

// checkExpiry reports whether the rows of a table still have a time to expire by, if they need one.
func (d *draft) checkExpiry() error {
	if d.Expiry == nil {
		return nil
	}
	switch c := d.Columns[d.Expiry.Slot]; {
	case c.Stamp() && d.Expiry.TTL == 0:
		return sqlerr.New(sqlerr.InvalidParameterValue, "a ttl of 0 would delete every row of %q as it is written", d.Name).
			WithHint("Give a ttl_column. To keep rows for ever, use ALTER TABLE ... RESET (ttl).")
	case c.Name == "" && !c.Stamp():
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop the ttl_column of table %q", d.Name).
			WithHint("Use ALTER TABLE ... RESET (ttl) first.")
	case !c.Type.Is(value.TimestampTZ):
		return sqlerr.New(sqlerr.DatatypeMismatch, "the ttl_column %q must be of type timestamptz, not %s", c.Name, c.Type)
	}
	return nil
}
