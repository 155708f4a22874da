package engine

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// This is as much of pg_catalog as a driver needs to learn the type of a column that it is sent.

// pgCatalogOID is PostgreSQL's number for that schema.
const pgCatalogOID = 11

var (
	namespaceColumns = []catalog.Column{column("oid", value.OID), column("nspname", value.Name)}
	typeColumns      = []catalog.Column{
		column("oid", value.OID), column("typname", value.Name), column("typnamespace", value.OID),
		column("typlen", value.Int2), column("typtype", value.Text), column("typdelim", value.Text),
		column("typelem", value.OID), column("typarray", value.OID), column("typinput", value.RegProc),
	}
)

// namespaceRows numbers the other schemas by their place, since the catalog knows them by name alone.
func (e *Engine) namespaceRows() []value.Row {
	rows := []value.Row{value.Pack(value.Int(pgCatalogOID), value.String(catalog.PostgresSchema))}
	for i, name := range e.Catalog().Schemas() {
		if name != catalog.PostgresSchema {
			rows = append(rows, value.Pack(value.Int(int64(catalog.FirstUserID)+int64(i)), value.String(name)))
		}
	}
	return rows
}

func (*Engine) typeRows() (rows []value.Row) {
	add := func(t value.Type, element, array uint32, input string) {
		kind := "b"
		if t.Base == value.Unknown || t.Base == value.Record || t.Base == value.Void {
			kind = "p"
		}
		rows = append(rows, value.Pack(
			value.Int(int64(t.OID())), value.String(t.InternalName()), value.Int(pgCatalogOID),
			value.Int(int64(t.Size())), value.String(kind), value.String(","),
			value.Int(int64(element)), value.Int(int64(array)), value.String(input),
		))
	}
	for _, t := range value.Types() {
		array := t.ArrayOf()
		if add(t, 0, array.OID(), t.InternalName()+"_in"); array.OID() != 0 {
			add(array, t.OID(), 0, "array_in")
		}
	}
	slices.SortFunc(rows, func(a, b value.Row) int { return cmp.Compare(a.Get(0).Int(), b.Get(0).Int()) })
	return rows
}
