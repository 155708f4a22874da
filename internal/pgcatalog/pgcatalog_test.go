package pgcatalog_test

import (
	"testing"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/value"
)

func TestViewsHaveTheirDeclaredColumns(t *testing.T) {
	c := catalog.New(pgcatalog.Relations()...)
	for _, r := range pgcatalog.Relations() {
		if !r.BuiltIn() || c.Relation(r.ID) != r {
			t.Errorf("%s has an ID that is not its own", r.Name)
		}
		if r.Query == nil {
			continue
		}
		var declared []value.Field
		for _, column := range r.Columns {
			declared = append(declared, value.Field{Type: column.Type})
		}
		if bound, err := (bind.Context{Catalog: c}).Query(r.Query); err != nil || !value.SameTypes(bound.Fields, declared) {
			t.Errorf("%s does not give %v: %v", r.Name, declared, err)
		}
	}
}
