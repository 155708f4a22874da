package session

import (
	"cmp"
	"fmt"
	"time"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

func (s *Session) prepareNamed(statement *sql.Prepare) error {
	types := make([]value.Type, len(statement.Types))
	for i, name := range statement.Types {
		var err error
		if types[i], err = bind.Type(name); err != nil {
			return err
		}
	}
	p, err := s.Prepare(s.ctx, statement.Statement, types)
	if err != nil {
		return err
	}
	return s.Define(statement.Name.Text, p)
}

func (s *Session) executeNamed(statement *sql.Execute, client Client) (Outcome, error) {
	p, err := s.Prepared(statement.Name.Text)
	if err != nil {
		return Outcome{}, err
	}
	if p.planned == nil {
		return Outcome{}, sqlerr.Unsupported("EXECUTE of a statement that is not a query or a write")
	}
	if len(statement.Args) != len(p.Params) {
		return Outcome{}, sqlerr.New(sqlerr.SyntaxError,
			"wrong number of parameters for prepared statement %q", statement.Name.Text).
			WithDetail("Expected %d parameters but got %d.", len(p.Params), len(statement.Args))
	}
	args := make([]value.Value, len(p.Params))
	for i, arg := range statement.Args {
		if args[i], err = s.evaluate(arg, p.Params[i]); err != nil {
			return Outcome{}, err
		}
	}
	return s.perform(p, args, client)
}

func (s *Session) deallocateNamed(name string) error {
	if name == "" {
		clear(s.prepared)
		return nil
	}
	_, err := s.Prepared(name)
	s.Deallocate(name)
	return err
}

func (s *Session) discard(what string) error {
	if what == "ALL" && s.explicit {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "DISCARD ALL cannot run inside a transaction block")
	}
	if what == "ALL" || what == "SEQUENCES" {
		s.txn.Drawn = txn.Drawn{}
	}
	if what != "ALL" {
		return nil
	}
	clear(s.prepared)
	s.preferences, s.sequence = preferences{s.defaults, s.defaults}, 0
	return s.closeCursors("")
}

// Catalog returns the definitions as the session sees them.
func (s *Session) Catalog() *catalog.Catalog { return s.txn.Catalog() }

// Find returns the relation that a name means to the session.
func (s *Session) Find(name sql.QualifiedName) (*catalog.Relation, error) {
	r, err := s.txn.Catalog().Find(s.searchPath(), name.Schema, name.Name)
	if err != nil {
		return nil, err.At(name.Pos)
	}
	return r, s.standing().rights.CheckSchema(catalog.Usage, r.Schema)
}

// lockTables shuts out other writers for the modes that do so in PostgreSQL. Readers never wait.
func (s *Session) lockTables(statement *sql.LockTable) error {
	if !s.explicit {
		return needsBlock("LOCK TABLE")
	}
	wait := plan.Block
	if statement.NoWait {
		wait = plan.NoWait
	}
	needs := catalog.Update | catalog.Delete | catalog.Truncate
	switch statement.Mode {
	case "access share":
		needs = catalog.Select
	case "row exclusive":
		needs |= catalog.Insert
	}
	for _, name := range statement.Tables {
		r, err := s.findFor(needs, name)
		if err != nil {
			return err
		}
		if r.Kind != catalog.Table || r.Foreign() || r.Roster {
			return sqlerr.Unsupported("locking a %s", r.Noun()).At(name.Pos)
		}
		switch statement.Mode {
		case "access share", "row share", "row exclusive", "share update exclusive":
			err = s.txn.ShareTable(s.ctx, r.ID, wait)
		default:
			err = s.txn.LockTable(s.ctx, r.ID, wait)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// vacuum has nothing to do but check its names: there are no dead rows, and no statistics to gather.
func (s *Session) vacuum(statement *sql.Vacuum) (Outcome, error) {
	for _, table := range statement.Tables {
		if _, err := s.Find(table.QualifiedName); err != nil {
			return Outcome{}, err
		}
	}
	if statement.AnalyzeOnly {
		return tag("ANALYZE", nil)
	}
	return tag("VACUUM", nil)
}

func (db *Database) checkpoint() error {
	if db.replica == nil {
		return nil
	}
	return cmp.Or(db.replica.Checkpoint(), db.partitions.each(func(child *Database) error { return child.replica.Checkpoint() }))
}

func (s *Session) explain(statement *sql.Explain, p *Prepared, args []value.Value, client Client) error {
	options := option.Read(statement.Options, p.Params, args)
	analyze := options.Bool("analyze", false)
	for _, detail := range []string{"verbose", "costs", "timing", "summary"} {
		options.Bool(detail, false) // there is one level of detail
	}
	if format, ok := options.Text("format"); ok && format != "text" {
		return sqlerr.Unsupported("EXPLAIN in the format %s", format)
	}
	if err := options.Err(); err != nil {
		return err
	}
	lines, err := []string(nil), error(nil)
	if p.planned == nil {
		lines, err = s.describeDefinition(statement.Statement, analyze, client)
	} else if err = s.replan(p); err == nil {
		lines, err = s.describe(p, args, analyze)
	}
	for i := 0; i < len(lines) && err == nil; i++ {
		err = client.Row([]value.Value{value.String(lines[i])})
	}
	return err
}

// describeDefinition makes a named query, says how it would be kept, and takes it back.
func (s *Session) describeDefinition(statement sql.Statement, analyze bool, client Client) ([]string, error) {
	var name sql.QualifiedName
	switch create := statement.(type) {
	case *sql.CreateStream:
		if create.Query != nil {
			name = create.Name
		}
	case *sql.CreateView:
		name = create.Name
	case *sql.CreateRule:
		name = create.Name
	case *sql.CreateSubscription:
		name = create.Name
	}
	if name.Name == "" || analyze {
		return nil, sqlerr.Unsupported("EXPLAIN of this kind of statement")
	}
	defer s.txn.RollbackTo(s.txn.Savepoint())
	if _, err := s.define(statement, client); err != nil {
		return nil, err
	}
	r := s.txn.Catalog().Lookup(s.searchPath(), name.Schema, name.Name)
	if r == nil || r.Query == nil { // IF NOT EXISTS has found something else
		return nil, nil
	}
	if r.Merged {
		parts, err := engine.SplitNamed(s.txn.Catalog(), r)
		if err != nil {
			return nil, err
		}
		return s.explainParts(parts), nil
	}
	q, _, err := engine.PrepareNamed(s.txn.Catalog(), r)
	if err != nil {
		return nil, err
	}
	return s.db.engine.Explain(q), nil
}

func (s *Session) describe(p *Prepared, args []value.Value, analyze bool) ([]string, error) {
	switch kept := p.planned.definition != nil; {
	case kept && analyze:
		return nil, sqlerr.Unsupported("EXPLAIN ANALYZE of SUBSCRIBE")
	case kept:
		return s.explainKept(p.planned, args)
	case !analyze:
		return p.planned.scatter.Explain(query.Explain(p.planned.statement)), nil
	}
	if err := s.ready(p, args); err != nil {
		return nil, err
	}
	counting, start := *p.planned, time.Now()
	program, explain := query.Analyze(counting.statement)
	counting.program = program
	s.statement.Stranded = 0
	count, err := s.finishRun(&counting, args, nil, nil)
	millis := time.Since(start).Seconds() * 1000
	lines := counting.scatter.Explain(explain())
	if s.statement.Stranded > 0 {
		lines = append(lines, fmt.Sprint("Shares run at the merge: ", s.statement.Stranded))
	}
	return append(lines, fmt.Sprint("Rows: ", count), fmt.Sprintf("Execution Time: %.3f ms", millis)), err
}
