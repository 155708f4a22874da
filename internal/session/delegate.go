package session

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// delegate has the deputy run a statement.
func (s *Session) delegate(p *Prepared, args []value.Value, client Client) (Outcome, error) {
	l, r := s.away, &request{
		Order: orderRun, Explicit: s.explicit, ReadOnly: s.readOnly, Isolation: s.txn.Isolation, Spanning: s.txn.Branches.HoldsLocks(),
		Shared: s.shared, Savepoints: len(s.savepoints), Drawn: s.txn.Drawn, Sequence: s.sequence,
		Text: p.statement.SQL(), Params: p.Params, Fields: s.Fields(p), Args: value.Pack(args...),
	}
	if _, ok := p.statement.(*sql.Explain); ok && p.planned == nil { // the deputy takes a definition back, but has no branches
		defer s.txn.RollbackTo(s.txn.Savepoint())
	}
	if e, ok := p.statement.(*sql.Execute); ok {
		named := s.prepared[e.Name.Text]
		r.Named = &sentStatement{e.Name.Text, named.statement.SQL(), named.Params}
	}
	if err := s.ask(l, r); err != nil {
		return Outcome{}, err
	}
	s.shared, s.wrote = len(s.savepoints), s.wrote || s.sequence != 0 && p.writes()
	cancel := func() { l.cancel(r) }
	defer context.AfterFunc(s.ctx, cancel)()
	last, err := s.relay(client, cancel)
	if last == nil {
		return Outcome{}, err
	}

	l.locks, l.dirty, l.binding, s.txn.Drawn = last.Locks, last.Dirty, last.Binding, last.Drawn
	place(last.Failure, p)
	if err = cmp.Or(err, l.verdict(last)); sqlerr.Is(err, sqlerr.QueryCanceled) && s.ctx.Err() != nil {
		return Outcome{}, context.Cause(s.ctx)
	} else if err != nil {
		return Outcome{}, err
	}
	return last.Outcome, s.adopt(last)
}

// place makes the position of a deputy's error, which may be nil, count from the start of the client's text.
func place(failure *sqlerr.Error, p *Prepared) {
	if failure != nil && failure.Position > 0 {
		failure.Position += p.statement.Position() - 1
	}
}

// adopt takes on what a statement has done to the deputy's session.
func (s *Session) adopt(r *reply) error {
	var definitions *catalog.Catalog
	if r.Definitions != nil {
		contents := new(catalog.Change)
		if err := json.Unmarshal(r.Definitions, contents); err != nil {
			return err
		}
		definitions = s.db.engine.Blank().With(contents)
	}
	for _, c := range r.Changes {
		if err := s.change(c.Name, c.Text, c.Local); err != nil {
			return err
		}
	}
	s.txn.Delegated(definitions)
	return nil
}

// relay passes a statement's output to its client, and returns the last reply unless the tether fails. If the client
// fails, it cancels the statement and returns that error too.
func (s *Session) relay(client Client, cancel func()) (last *reply, failure error) {
	out := relayed{tether: s.away, client: client}
	for {
		r, err := s.away.receive()
		if err == nil {
			err = s.callFor(r)
		}
		if err != nil {
			return nil, cmp.Or(failure, err)
		}
		if failure == nil {
			if failure = cmp.Or(out.take(r), s.db.memory.Work()); failure != nil && !r.Done {
				cancel()
			}
		}
		if r.Done {
			return r, failure
		}
	}
}

// callFor makes the deputy's calls to partitions.
func (s *Session) callFor(r *reply) error {
	if r.Told != nil {
		s.txn.Router.Tell(r.Told)
	}
	if r.Asked == nil {
		return nil
	}
	return s.away.send(&request{Order: orderAnswer, Answered: s.txn.Router.Ask(s.ctx, r.Asked)})
}

// relayed is the client's end of a statement that a deputy runs.
type relayed struct {
	tether *tether
	client Client
	row    []value.Value
	in     io.Reader
	out    io.Writer
}

func (c *relayed) take(r *reply) (err error) {
	for _, row := range r.Output {
		if c.out != nil {
			_, err = c.out.Write([]byte(row))
		} else {
			c.row = row.AppendValues(c.row[:0])
			err = c.client.Row(c.row)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case r.Notice != nil:
		c.client.Notice(r.Notice)
	case r.Copy != nil && r.Copy.In:
		c.in, err = c.client.CopyIn(r.Copy.Binary, r.Copy.Columns)
	case r.Copy != nil:
		c.out, err = c.client.CopyOut(r.Copy.Binary, r.Copy.Columns)
	case r.Hungry:
		data, err := io.ReadAll(io.LimitReader(c.in, batchBytes))
		if err != nil {
			return err
		}
		return c.tether.send(&request{Order: orderData, Data: data})
	}
	return err
}

// undoAway follows a rollback to a savepoint. If the deputy does not have that, it has run nothing since.
func (s *Session) undoAway(savepoint int) {
	if savepoint < s.shared {
		s.shared = savepoint + 1
		_ = s.away.send(&request{Order: orderUndo, Shared: s.shared}) // the next statement finds the tether broken
	}
}

func (s *Session) commitAway() error {
	l, defined := s.away, s.txn.Catalog() != s.db.engine.Catalog()
	defer s.txn.Rollback()
	err := s.txn.Branches.Commit(txn.Home{Binding: l.binding, Dirty: l.dirty, Commit: func(decision *engine.Pact) error {
		s.seat = seat{}
		return s.conclude(l, &request{Order: orderCommit, Decision: decision}, l.dirty || decision != nil)
	}})
	if err == nil && defined { // the session may have taken on a role that it has just made
		_ = s.db.cluster.catchUp(s.db.life) // it is committed either way
	}
	return err
}

func (s *Session) recordAway(step engine.Step) error {
	l, err := s.reach()
	if err == nil {
		err = s.conclude(l, &request{Order: orderRecord, Step: &step}, true)
	}
	if err != nil {
		return err
	}
	return s.db.cluster.catchUp(s.ctx)
}
