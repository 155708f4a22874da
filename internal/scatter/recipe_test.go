package scatter_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// define returns the catalog that a statement leaves in a new database.
func define(t *testing.T, text string) *catalog.Catalog {
	db := must(session.Open(session.Config{}))
	s := must(db.Connect(nil))
	portal := must(s.Bind("", must(s.Prepare(t.Context(), must(sql.Parse(text))[0], nil)), nil))
	must(s.Execute(t.Context(), portal, 0, nil))
	must(0, s.Sync())
	defer func() {
		s.Close()
		must(0, db.Close())
	}()
	return s.Catalog()
}

func newPlan(c *catalog.Catalog, text string) *scatter.Plan {
	path := []string{"public"}
	bound := must(bind.Context{Catalog: c, Path: path, Zone: time.UTC}.Statement(must(sql.Parse(text))[0]))
	return scatter.New(rewrite.Logical(bound, time.UTC), func(catalog.ID) int { return 0 }, scatter.Recipe{SQL: text, Path: path, Zone: "UTC"})
}

const fills = "CREATE TABLE fills (id int, n int, qty int, PRIMARY KEY (id, n)) PARTITION BY HASH (id)"

func TestARecipeGivesTheSamePlanOrNone(t *testing.T) {
	c, cache := define(t, fills), new(scatter.Cache)
	p := newPlan(c, "SELECT sum(qty) FROM fills WHERE id = 1")
	far := cache.Run(c, p.Recipe(), nil)
	if far.Plan == nil || !slices.Equal(query.Explain(far.Statement), query.Explain(p.Statement)) {
		t.Fatal("the recipe gave another plan")
	} else if cache.Run(c, p.Recipe(), nil).Plan != far.Plan {
		t.Error("the plan was not kept")
	}
	for _, recipe := range []string{"", "{}", strings.Replace(p.Recipe(), "id = 1", "id = 2", 1), strings.Replace(p.Recipe(), "sum", "no", 1)} {
		if cache.Run(c, recipe, nil).Plan != nil {
			t.Errorf("%s gave a plan", recipe)
		}
	}
	if other := define(t, strings.Replace(fills, "(id, n)", "(n, id)", 1)); cache.Run(other, p.Recipe(), nil).Plan != nil {
		t.Error("a plan was given under definitions that have another")
	}
}

func TestArgumentsNameThePartitions(t *testing.T) {
	const partitions = 8
	c := define(t, fills)
	one, two := catalog.PartitionOf(partitions, value.Int(1)), catalog.PartitionOf(partitions, value.Int(2))
	both := slices.Compact([]int{min(one, two), max(one, two)})
	for text, want := range map[string][]int{
		"SELECT n FROM fills WHERE id = $1":                                                    {one},
		"DELETE FROM fills WHERE id = $1 + 1":                                                  {two},
		"SELECT n FROM fills WHERE id IN ($1, 2)":                                              both,
		"SELECT n FROM fills WHERE id = $1 UNION SELECT n FROM fills WHERE id = 2":             both,
		"SELECT (SELECT max(n) FROM fills g WHERE g.id = f.id) FROM fills f WHERE id = $1":     {one},
		"SELECT (SELECT max(n) FROM fills g WHERE g.id = f.n) FROM fills f WHERE id = $1":      scatter.All(partitions),
		"SELECT f.n FROM fills f LEFT JOIN fills g ON g.id = f.id AND g.id = $1 AND g.qty > 0": scatter.All(partitions),
		"SELECT n FROM fills WHERE id = $1 OR qty = 1":                                         scatter.All(partitions),
	} {
		run := must(newPlan(c, text).Start([]value.Value{value.Int(1)}, time.UTC, nil))
		if got := run.Reads(partitions); !slices.Equal(got, want) {
			t.Errorf("%s\nreads %v, not %v", text, got, want)
		}
	}
}
