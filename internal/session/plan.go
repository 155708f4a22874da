package session

import (
	"errors"
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// planned is a plan, with all that it depends on.
type planned struct {
	statement  *plan.Statement
	catalog    *catalog.Catalog
	settings   *settings
	views      []viewChoice
	stamped    bool // it writes a relation that has Versions
	prelude    bool // see txn.Needs
	recomputes bool // it reads no Merged view but as its query

	program    *query.Program      // unless it is to be kept
	definition *catalog.Definition // if it is
	durable    *catalog.Relation   // if it is that of a durable subscription
	supplied   []value.Field       // of COPY FROM
	call       *calling            // of CALL
	fed        []catalog.ID        // the streams with event time that it writes
	extent     extent
	recipe     scatter.Recipe // its text and parameters, if it may have shares
	scatter    *scatter.Plan  // if it has
}

// viewChoice is whether a materialized view was bound as its query.
type viewChoice struct {
	view   *catalog.Relation
	inline bool
}

func (p *planned) inlines(c viewChoice) bool { return c.inline || c.view.Merged && p.recomputes }

// binder returns the context for a statement that runs once, and notes its choices in p.
func (s *Session) binder(p *planned) bind.Context {
	p.catalog, p.settings = s.txn.Catalog(), s.settings
	inline := func(view *catalog.Relation) bool {
		choice := viewChoice{view, s.txn.Disturbs(view)}
		p.views = append(p.views, choice)
		return p.inlines(choice)
	}
	return bind.Context{Catalog: p.catalog, Path: s.searchPath(), Zone: s.Zone(), Inline: inline, Actor: s.standing().actor, Parts: s.parts && s.frame == nil}
}

// newPlan plans the query or write in a statement. It returns nil if there is none.
func (s *Session) newPlan(statement sql.Statement, params []value.Type) (*planned, error) {
	switch statement := core(statement).(type) {
	case *sql.Subscribe:
		return s.planSubscription(statement, params)
	case *sql.CallProcedure:
		return s.planCall(statement, params)
	case *sql.Copy:
		return s.planOnce(func(binder bind.Context, p *planned) (bound *plan.Statement, err error) {
			if !statement.From {
				return binder.Relation(statement.Table, statement.Columns)
			}
			bound, p.supplied, err = binder.CopyFrom(statement)
			return bound, err
		})
	case *sql.Query, *sql.Insert, *sql.Update, *sql.Delete, *sql.SetVariable:
		return s.planOnce(func(binder bind.Context, p *planned) (*plan.Statement, error) {
			binder.Params, binder.Given = params, s.frame.parameters()
			p.recipe = scatter.Recipe{SQL: statement.SQL(), Params: params, Given: binder.Given}
			return binder.Statement(statement)
		})
	}
	return nil, nil
}

// planOnce plans something that is to be run, not kept.
func (s *Session) planOnce(bindWith func(bind.Context, *planned) (*plan.Statement, error)) (*planned, error) {
	p := new(planned)
	bound, err := bindWith(s.binder(p), p)
	if err == nil && mixesMoments(bound, p.catalog) {
		p = &planned{recomputes: true}
		bound, err = bindWith(s.binder(p), p)
	}
	if err != nil {
		return nil, err
	}
	logical := rewrite.Logical(bound, s.Zone())
	if err := rewrite.Failure(logical); err != nil {
		return nil, err
	}
	p.statement = rewrite.Physical(logical, s.db.size)
	p.program, p.extent = query.Compile(p.statement), extentOf(p.statement, p.catalog)
	p.stamped = keepsVersions(p.catalog, p.statement.Writes)
	if s.divide(p, logical); p.extent.cached {
		if err := rewrite.Unkeyed(p.statement); err != nil {
			return nil, err
		}
	}
	for _, id := range p.statement.Writes {
		if r := p.catalog.Relation(id); r != nil && r.Timing.Slot != 0 {
			p.fed = append(p.fed, id)
		}
	}
	return p, nil
}

// current reports whether planning again would give the same.
func (s *Session) current(p *planned) bool {
	now := s.txn.Catalog()
	if p.definition != nil {
		now = s.db.engine.Catalog()
	}
	alike := p.settings == s.settings || p.settings.zone == s.Zone() && slices.Equal(p.settings.path, s.settings.path) &&
		p.settings.identity == s.settings.identity && (p.definition == nil || p.statement.Facts == "")
	return p.catalog == now && alike &&
		!slices.ContainsFunc(p.views, func(c viewChoice) bool { return c.inline != s.txn.Disturbs(c.view) })
}

var errResultChanged = sqlerr.New(sqlerr.FeatureNotSupported, "cached plan must not change result type").
	WithHint("Prepare the statement again.")

// replan brings a prepared statement's plan up to date.
func (s *Session) replan(p *Prepared) error {
	if s.current(p.planned) {
		return nil
	}
	next, err := s.newPlan(p.statement, p.Params)
	if err != nil {
		return err
	}
	if !value.SameTypes(next.fields(), p.planned.fields()) {
		return errResultChanged
	}
	p.planned = next
	return nil
}

// withPlan calls try with a current plan, and again if the catalog changes before it gets under way.
func (s *Session) withPlan(p *Prepared, try func(*planned) error) error {
	for {
		if err := s.replan(p); err != nil {
			return err
		}
		if err := try(p.planned); !errors.Is(err, catalog.ErrStale) || s.current(p.planned) {
			return err
		}
	}
}

// enter takes a plan's locks and snapshots.
func (s *Session) enter(statement *txn.Statement, p *planned, args []value.Value, single bool) (err error) {
	if len(p.statement.Writes) > 0 {
		if err := s.checkWritable("a statement that writes or locks rows"); err != nil {
			return err
		}
	}
	if s.txn.Visiting() != 0 {
		if err := checkConfined(p); err != nil {
			return err
		}
	}
	for _, id := range p.fed {
		if err := s.feed(id); err != nil {
			return err
		}
	}
	for _, id := range p.statement.Reads {
		if id < catalog.FirstUserID && !pgcatalog.Has(id) {
			s.db.engine.Refresh(id)
		}
	}
	if err := s.collectFor(p); err != nil {
		return err
	}
	var shares scatter.Run
	if p.scatter != nil {
		if shares, err = p.scatter.Start(args, s.Zone(), (*host)(s)); err != nil {
			return err
		}
	}
	reads := p.statement.Reads
	if s.readsHeld(p) {
		reads = nil
	}
	return s.txn.Begin(s.ctx, statement, txn.Needs{
		Catalog: p.catalog, Reads: reads, Stamp: s.stamp(p), Writes: p.statement.Writes, Single: single, Prelude: p.prelude,
		Reveals: s.explicit && p.statement.Fields != nil, Local: s.settings.localReads, Shares: shares, Cursor: statement != &s.statement,
		Whole: s.frame != nil && s.frame.hooked,
	})
}

// ready makes s.statement the start of a run of p's plan.
func (s *Session) ready(p *Prepared, args []value.Value) error {
	return s.withPlan(p, func(plan *planned) error { return s.enter(&s.statement, plan, args, plan.single()) })
}

func (s *Session) input(p *planned, statement *txn.Statement, args []value.Value) query.Input {
	return query.Input{
		Params: statement.Params(args), Zone: s.Zone(), Host: (*host)(s), Triggers: (*host)(s),
		Source: statement, Store: statement, Scatterer: statement, Caches: s.caches(p, statement),
	}
}

// finishRun runs a plan that has been entered in s.statement.
func (s *Session) finishRun(p *planned, args []value.Value, supply, yield rowFunc) (int64, error) {
	defer s.statement.End()
	input := s.input(p, &s.statement, args)
	input.Supply = supply
	s.carry(p, &input)
	count, err := p.program.Run(input, s.statement.Guard(yield))
	if err == nil {
		err = s.statement.Finish()
	}
	if err != nil && p.statement.Discreet && sqlerr.From(err).Code[:2] == "23" {
		err = sqlerr.From(err).WithDetail("")
	}
	// Sync waits for a lone statement. In a block, only a bare count may be told ahead of the log.
	if err != nil || s.explicit && p.statement.Fields != nil {
		if failure := s.txn.Settle(s.ctx); failure != nil {
			return 0, failure
		}
	}
	return count, err
}

// rowFunc is given a row, or fills one. It does not keep the slice.
type rowFunc = func(row []value.Value) error

// runPlan plans and runs a statement that is part of another, such as the query of CREATE TABLE AS.
func (s *Session) runPlan(bindWith func(bind.Context) (*plan.Statement, error), supply, yield rowFunc) (int64, error) {
	for {
		p, err := s.planOnce(func(binder bind.Context, _ *planned) (*plan.Statement, error) { return bindWith(binder) })
		if err != nil {
			return 0, err
		}
		p.prelude, p.stamped = len(p.statement.Reads)+len(p.statement.Writes) == 0, false // rows that are refilled keep their versions
		if err = s.enter(&s.statement, p, nil, false); err == nil {
			return s.finishRun(p, nil, supply, yield)
		} else if !errors.Is(err, catalog.ErrStale) {
			return 0, err
		}
	}
}

// evaluate returns the value of an expression that reads no column.
func (s *Session) evaluate(e sql.Expr, t value.Type) (v value.Value, err error) {
	_, err = s.runPlan(func(binder bind.Context) (*plan.Statement, error) { return binder.Constant(e, t) }, nil,
		func(row []value.Value) error {
			v = row[0]
			return nil
		})
	return v, err
}
