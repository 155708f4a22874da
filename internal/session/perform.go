package session

import (
	"github.com/heddledb/heddle/internal/schema"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// perform runs a statement to its end.
func (s *Session) perform(p *Prepared, args []value.Value, client Client) (Outcome, error) {
	if s.db.cluster == nil && !p.spreads() {
		return s.performHere(p, args, client)
	}
	return s.route(p, args, client, s.performHere)
}

func (s *Session) performHere(p *Prepared, args []value.Value, client Client) (Outcome, error) {
	if s.frame == nil && (s.sequence != 0 || s.settings.writer != "") {
		if err := s.number(p); err != nil {
			return Outcome{}, err
		}
	}
	switch statement := p.statement.(type) {
	case *sql.Query:
		return s.run("SELECT", p, args, client)
	case *sql.Insert:
		return s.run("INSERT", p, args, client)
	case *sql.Update:
		return s.run("UPDATE", p, args, client)
	case *sql.Delete:
		return s.run("DELETE", p, args, client)
	case *sql.Copy:
		count, err := s.copy(statement, p, args, client)
		return Outcome{Command: "COPY", Counted: true, Rows: count}, err
	case *sql.CallProcedure:
		return tag("CALL", s.call(statement, p, args, client))
	case *sql.Explain:
		return tag("EXPLAIN", s.explain(statement, p, args, client))

	case *sql.Subscribe:
		return Outcome{}, s.stream(p, args, func([]value.Field) (rowFunc, error) { return client.Row, nil }, client)
	case *sql.Declare:
		return tag("DECLARE CURSOR", s.declare(statement, p, args, client))
	case *sql.Fetch:
		return s.fetch(statement, p, args, client)
	case *sql.Wait:
		return s.wait(statement, p, args, client)
	case *sql.Wake:
		s.db.wake(statement)
		return tag("WAKE", nil)
	case *sql.Acknowledge:
		return tag("ACKNOWLEDGE", s.acknowledge(statement, p, args))
	case *sql.Close:
		return tag("CLOSE CURSOR"+orAll(statement.Cursor), s.closeCursors(statement.Cursor.Text))

	case *sql.Begin:
		return s.begin(statement, client)
	case *sql.Commit:
		return s.end(true, statement.Chain, client)
	case *sql.Rollback:
		return s.end(false, statement.Chain, client)
	case *sql.Savepoint:
		return tag("SAVEPOINT", s.savepoint(statement.Name.Text))
	case *sql.Release:
		return tag("RELEASE", s.release(statement.Name.Text))
	case *sql.RollbackTo:
		return tag("ROLLBACK", s.rollbackTo(statement.Name.Text))
	case *sql.LockTable:
		return tag("LOCK TABLE", s.lockTables(statement))

	case *sql.Set:
		return tag("SET", s.set(statement, client))
	case *sql.SetVariable:
		return s.setVariable(p, args, client)
	case *sql.Reset:
		return tag("RESET", s.reset(statement.Name))
	case *sql.Show:
		return tag("SHOW", s.show(statement.Name, client))
	case *sql.Discard:
		return tag("DISCARD "+statement.What, s.discard(statement.What))

	case *sql.Prepare:
		return tag("PREPARE", s.prepareNamed(statement))
	case *sql.Execute:
		return s.executeNamed(statement, client)
	case *sql.Deallocate:
		return tag("DEALLOCATE"+orAll(statement.Name), s.deallocateNamed(statement.Name.Text))

	case *sql.AdvanceClock:
		return tag("ADVANCE CLOCK", s.advanceClock(statement))
	case *sql.AlterSystem:
		return tag("ALTER SYSTEM", s.alterSystem(statement))
	case *sql.Checkpoint:
		return tag("CHECKPOINT", s.db.checkpoint())
	case *sql.Rebalance:
		return tag("REBALANCE", s.rebalance(statement))
	case *sql.Backup:
		return s.backup(client)
	case *sql.Vacuum:
		return s.vacuum(statement)
	}
	return s.define(p.statement, client)
}

func tag(command string, err error) (Outcome, error) { return Outcome{Command: command}, err }

func orAll(name sql.Name) string {
	if name.Text == "" {
		return " ALL"
	}
	return ""
}

func (s *Session) run(command string, p *Prepared, args []value.Value, client Client) (Outcome, error) {
	if err := s.ready(p, args); err != nil {
		return Outcome{}, err
	}
	var yield rowFunc
	if p.planned.statement.Fields != nil {
		yield = client.Row
	}
	count, err := s.finishRun(p.planned, args, nil, yield)
	return Outcome{Command: command, Counted: true, Rows: count}, err
}

func (s *Session) define(statement sql.Statement, client Client) (Outcome, error) {
	if err := s.checkWritable("a statement that changes definitions"); err != nil {
		return Outcome{}, err
	}
	if s.txn.Visiting() != 0 {
		return Outcome{}, txn.Confined("change definitions")
	}
	editor := schema.Editor{
		Context: s.ctx,
		Txn:     s.txn,
		Memory:  s.db.memory,
		Path:    s.searchPath(),
		Zone:    s.Zone(),
		Actor:   s.standing().actor,
		Setting: checkSetting,
		Run:     s.runPlan,
		Notice:  func(n *sqlerr.Error) { s.notice(client, n) },

		StartPartitions: s.db.startPartitions,
		CheckConnector:  s.db.config.CheckConnector,
		CheckBody:       s.checkBody,
		Site:            s.Site,
		Bury:            s.bury,
	}
	if links := s.db.config.Links; links != nil {
		editor.Describe = links.Describe
	}
	return tag(editor.Execute(statement))
}
