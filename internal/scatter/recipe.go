package scatter

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// Recipe is all that a plan depends on besides the catalog. Plans do not travel, so that releases may differ in them.
// The statement is bound for the same role wherever it runs, and so has the same policies.
type Recipe struct {
	SQL     string // of a query or a write
	Params  []value.Type
	Given   []bind.Given
	Path    []string
	Zone    string
	Actor   catalog.Actor
	Inlined []catalog.ID // the materialized views that were bound as their queries

	// The plan fills in these.
	Sizes  map[catalog.ID]int
	Digest uint64 // of the plan itself
}

func (r *Recipe) size(id catalog.ID) int { return r.Sizes[id] }

// Recipe returns the text from which a Cache makes the same plan.
func (p *Plan) Recipe() string {
	if p.written == "" {
		p.recipe.Actor.Settings, p.recipe.Digest = nil, p.digest() // settings are among the arguments
		text, _ := json.Marshal(p.recipe)                          // whoever is given none makes no plan
		p.written = string(text)
	}
	return p.written
}

func (p *Plan) digest() uint64 {
	digest := xxhash.New()
	fmt.Fprintln(digest, p.Explain(query.Explain(p.Statement)), len(p.Statement.Columns))
	for _, share := range p.shares {
		if share != nil {
			fmt.Fprintln(digest, share.statement.Output)
		}
	}
	return digest.Sum64()
}

const (
	// maxPlans is more than an application has hot, yet bounds one that writes values into its SQL.
	maxPlans = 512
	// maxRecipeBytes leaves out a text so long that it is surely data, and will not come again.
	maxRecipeBytes = 16 << 10
)

// Cache makes the plans of other nodes' statements, and keeps some. It is safe for concurrent use.
type Cache struct {
	mu      sync.Mutex
	catalog *catalog.Catalog
	runs    map[string]Run
}

// Run returns a run of a recipe's plan. That has no Plan if the recipe gives another here than where it was written, as
// it may under another release, or without a function that was registered there.
func (c *Cache) Run(definitions *catalog.Catalog, recipe string, params []value.Value) Run {
	c.mu.Lock()
	run, found := c.runs[recipe]
	found = found && c.catalog == definitions
	c.mu.Unlock()
	if !found {
		if run = follow(definitions, recipe); len(recipe) <= maxRecipeBytes {
			c.keep(definitions, recipe, run)
		}
	}
	run.Params = params
	return run
}

func (c *Cache) keep(definitions *catalog.Catalog, recipe string, run Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.catalog != definitions || len(c.runs) >= maxPlans {
		c.catalog, c.runs = definitions, map[string]Run{}
	}
	c.runs[recipe] = run
}

func follow(definitions *catalog.Catalog, text string) Run {
	var r Recipe
	if json.Unmarshal([]byte(text), &r) != nil {
		return Run{}
	}
	zone, err := value.LoadZone(r.Zone)
	if err != nil {
		return Run{}
	}
	statements, err := sql.Parse(r.SQL)
	if err != nil || len(statements) != 1 {
		return Run{}
	}
	inline := func(view *catalog.Relation) bool { return slices.Contains(r.Inlined, view.ID) }
	binder := bind.Context{Catalog: definitions, Path: r.Path, Zone: zone, Params: r.Params, Given: r.Given, Inline: inline, Actor: &r.Actor}
	bound, err := binder.Statement(statements[0])
	if err != nil {
		return Run{}
	}
	p := New(rewrite.Logical(bound, zone), r.size, r)
	if p == nil || p.digest() != r.Digest {
		return Run{}
	}
	return Run{Plan: p, Zone: zone}
}
