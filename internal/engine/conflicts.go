package engine

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// conflictsTable is heddle.conflicts, which links fill. Each role may read and delete the rows about its own writes.
var conflictsTable = func() *catalog.Relation {
	r := &catalog.Relation{
		ID: catalog.ConflictsID, Schema: catalog.HeddleSchema, Name: "conflicts", Kind: catalog.Table,
		Columns: []catalog.Column{
			column("id", value.Text), column("at", value.TimestampTZ), column("link", value.Text), column("relation", value.Text),
			column("op", value.Text), column("key", value.JSONB), column("lost", value.JSONB), column("kept", value.JSONB),
			column("writer", value.Text), column("written_at", value.TimestampTZ), column("site", value.Text),
			column("code", value.Text), column("reason", value.Text),
		},
		Indexes: []catalog.Index{{
			ID: catalog.ConflictsID + 1, Name: "conflicts_pkey", Unique: true, Constraint: true, Parts: []catalog.IndexPart{{Slot: 0}},
		}},
	}
	own := &catalog.Definition{SQL: "writer = current_user", Zone: "UTC", Uses: []catalog.Use{
		{Name: r.Name, ID: r.ID, Columns: r.ColumnNames(), Read: []int{r.Slot("writer")}},
	}}
	r.Access = r.Giving(catalog.Public, catalog.Select|catalog.Delete)
	r.Security = catalog.RowSecurity{Enabled: true, Policies: []catalog.Policy{
		{Name: "own", Commands: catalog.Select | catalog.Delete, Roles: []catalog.RoleID{catalog.Public}, Using: own},
	}}
	return r
}()
