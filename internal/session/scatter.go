package session

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/value"
)

// divide gives p a plan with shares, if its statement has work for the partitions. To read one row is one call already.
func (s *Session) divide(p *planned, logical *plan.Statement) {
	if p.recipe.SQL == "" || s.txn.Router == nil || !split.Needed(logical) || p.program.Single() && len(logical.Writes) == 0 {
		return
	}
	recipe := p.recipe
	recipe.Path, recipe.Zone, recipe.Actor = s.searchPath(), s.Zone().String(), *s.standing().actor
	for _, choice := range p.views {
		if p.inlines(choice) {
			recipe.Inlined = append(recipe.Inlined, choice.view.ID)
		}
	}
	if shares := scatter.New(logical, s.db.size, recipe); shares != nil && (shares.Single || !p.program.Single()) {
		p.scatter, p.statement, p.program = shares, shares.Statement, query.Compile(shares.Statement)
	}
}

// single reports whether p reads at most one row, by a unique key.
func (p *planned) single() bool { return p.program.Single() || p.scatter != nil && p.scatter.Single }

// keyed reports whether p reads at most one partition, and only once.
func (p *planned) keyed() bool { return p.single() || p.scatter.Keyed() }

// explainKept describes how a subscription would be kept.
func (s *Session) explainKept(p *planned, args []value.Value) ([]string, error) {
	if !split.Needed(p.statement) {
		q, err := flow.Prepare(p.statement, args, s.Zone())
		if err != nil {
			return nil, err
		}
		return s.db.engine.Explain(q), nil
	}
	unused := slices.Max(p.statement.Reads) + 1
	parts, err := split.Kept(p.statement, args, s.Zone(), func(i int, _ *split.Share) catalog.ID { return unused + catalog.ID(i) })
	if err != nil {
		return nil, err
	}
	return s.explainParts(parts), nil
}

func (s *Session) explainParts(parts *split.Plan) []string {
	return parts.Explain(s.txn.Catalog().Partitions(), func(q *flow.Query, partition int) []string {
		if db := s.db.partition(partition); db != nil && q != parts.Query {
			return db.engine.Explain(q)
		}
		return flow.NewGraph(nil).Explain(q) // which has nothing to share
	})
}
