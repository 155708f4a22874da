// Package scatter owns the plans of statements that run once over partitioned relations: their shares ready to run, the
// partitions that their arguments name, and the recipe from which another node makes the same plan. It calls nobody.
package scatter

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/value"
)

// Plan is a statement with a plan.Gather above each part that runs in the partitions. It is for one session, but its
// shares may be run by many goroutines at once.
type Plan struct {
	Statement *plan.Statement
	// Single is query.Program.Single for the statement as a whole.
	Single bool

	shares  []*Share // by number; nil where a rewrite has done without one
	given   []*expr.Expr
	covered bool // only shares read partitioned relations

	recipe  Recipe
	written string // the recipe, once it has been asked for
}

// New plans a statement that has had the logical rewrites, and is what the recipe binds to. Rows gives the size of a
// table. It returns nil if no part of the statement is to run in the partitions.
func New(logical *plan.Statement, rows func(catalog.ID) int, recipe Recipe) *Plan {
	recipe.Sizes = make(map[catalog.ID]int, len(logical.Reads))
	for _, id := range logical.Reads {
		recipe.Sizes[id] = rows(id)
	}
	cut := split.Once(logical)
	p := &Plan{shares: make([]*Share, len(cut.Reaches)), given: cut.Given, recipe: recipe}
	p.Statement = rewrite.Physical(cut.Statement, recipe.size)
	outside := partitionedScans(p.Statement.Root)
	plan.Walk(p.Statement.Root, func(n plan.Node) {
		if gather, ok := n.(*plan.Gather); ok {
			p.shares[gather.Share] = newShare(p.Statement, gather, cut.Reaches[gather.Share])
			outside -= partitionedScans(gather)
		}
	})
	if !slices.ContainsFunc(p.shares, func(s *Share) bool { return s != nil }) {
		return nil
	}
	p.covered = outside == 0
	if share := p.sole(); share != nil {
		share.Sole, p.Single = true, len(logical.Reads) == 1 && share.single()
	}
	return p
}

func partitionedScans(root plan.Node) (count int) {
	plan.Walk(root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && scan.Relation.Partitioned() {
			count++
		}
	})
	return count
}

// sole returns the share that is all the statement's work in the partitions, and is run once; or nil.
func (p *Plan) sole() *Share {
	for n := p.Statement.Root; p.covered && len(p.shares) == 1; n = plan.Inputs(n)[0] {
		switch n.(type) {
		case *plan.Gather:
			return p.shares[0]
		case *plan.Filter, *plan.Barrier, *plan.Compute, *plan.Aggregate, *plan.Window, *plan.Sort, *plan.Limit:
		default:
			return nil
		}
	}
	return nil
}

// Sole reports whether all the statement's work in the partitions is one run of one share.
func (p *Plan) Sole() bool { return p != nil && len(p.shares) == 1 && p.shares[0].Sole }

// Keyed reports whether the statement needs just one partition, whatever its arguments.
func (p *Plan) Keyed() bool { return p.Sole() && p.shares[0].reach.OneKey() }

// Share returns the one with a number, or nil.
func (p *Plan) Share(number int) *Share {
	if number < 0 || number >= len(p.shares) {
		return nil
	}
	return p.shares[number]
}

// Explain is given the lines for the plan's Statement, and adds what its last parameters stand for. It may be called on nil.
func (p *Plan) Explain(lines []string) []string {
	if p == nil {
		return lines
	}
	for i, e := range p.given {
		param := &expr.Expr{Op: expr.OpParam, Param: len(p.Statement.Params) + i}
		name := func(id expr.ColumnID) string { return p.Statement.Columns[id].Name }
		lines = append(lines, "Given "+expr.Format(param, name)+" = "+expr.Format(e, name))
	}
	return lines
}

// Run is a plan with its arguments.
type Run struct {
	*Plan
	Params []value.Value // the statement's own, and then what it asks of its session
	Zone   *time.Location
}

// Start returns a run with the statement's own arguments.
func (p *Plan) Start(args []value.Value, zone *time.Location, host expr.Host) (Run, error) {
	r := Run{p, slices.Clip(args), zone}
	for _, e := range p.given {
		v, err := expr.Compile(e, nil)(r.env(host))
		if err != nil {
			return Run{}, err
		}
		r.Params = append(r.Params, v)
	}
	return r, nil
}

func (r Run) env(host expr.Host) *expr.Env {
	return &expr.Env{Columns: make([]value.Value, len(r.Statement.Columns)), Params: r.Params, Zone: r.Zone, Host: host}
}

// Reach returns, in order, those of so many partitions in which a share can have rows.
func (r Run) Reach(share *Share, partitions int) []int {
	return share.reach.Partitions(partitions, r.env(nil))
}

// Reads returns, in order, the partitions that the statement may read. The run need have no plan.
func (r Run) Reads(partitions int) (numbers []int) {
	if r.Plan == nil || !r.covered {
		return All(partitions)
	}
	for _, share := range r.shares {
		if share != nil {
			numbers = append(numbers, r.Reach(share, partitions)...)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// All returns the numbers of so many partitions.
func All(partitions int) []int {
	numbers := make([]int, partitions)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

// Input returns what a run of a share needs, but for its rows.
func (r Run) Input() query.Input { return query.Input{Params: r.Params, Zone: r.Zone} }
