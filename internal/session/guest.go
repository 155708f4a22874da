package session

import (
	"context"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// invokeThere makes each call in the partition of its key or, if the statement has no table, the one call in all.
func (s *Session) invokeThere(c *calling, calls []value.Row, client Client) ([]value.Value, error) {
	partitions, arity := s.txn.Catalog().Partitions(), len(c.procedure.Routine.Params)
	sorted := make([][]value.Row, partitions+1)
	var places []int
	place := func(partition int, call value.Row) {
		sorted[partition], places = append(sorted[partition], call), append(places, partition)
	}
	for _, call := range calls {
		if c.table != nil {
			place(catalog.PartitionOf(partitions, call.AppendValues(nil)[arity:]...), call)
			continue
		}
		for partition := 1; partition <= partitions; partition++ {
			place(partition, call)
		}
	}
	if here := s.txn.Visiting(); here != 0 && len(sorted[here]) < len(places) {
		return nil, txn.Confined("call one in another")
	} else if here != 0 {
		return s.invokeEach(c.procedure, sorted[here], client)
	}

	in := txn.Invocation{Procedure: c.procedure.ID, Began: s.began, Now: s.statementTime, ReadOnly: s.readOnly}
	answers, err := s.txn.Invoke(s.ctx, in, sorted)
	if err != nil {
		return nil, err
	}
	results := make([]value.Value, len(places))
	for i, partition := range places {
		results[i], answers[partition] = answers[partition][0].Get(0), answers[partition][1:]
	}
	return results, nil
}

// guest is a txn.Guest: a session on a partition's owner, which is lent the Txn of a branch.
type guest struct {
	*Session
	caller *Session // or its deputy on this node; it waits meanwhile
}

// Guest implements txn.Host. Calls for different partitions may come at once.
func (h branchHost) Guest(partition int) txn.Guest {
	r := h.router
	r.inviting.Lock()
	defer r.inviting.Unlock()
	if r.guests[partition] == nil {
		if r.guests == nil {
			r.guests = map[int]*guest{}
		}
		r.guests[partition] = &guest{h.tenure.Load().newSession(), r.Session}
	}
	return r.guests[partition]
}

// Home follows the tenure, whose manager has the node's leases.
func (g *guest) Home() *txn.Txn {
	g.tenure = g.db.tenure.Load()
	g.txn.Move(g.tenure.manager)
	return g.txn
}

func (g *guest) Invoke(ctx context.Context, branch *txn.Txn, in *txn.Invocation) (rows []value.Row, err error) {
	s, caller, home := g.Session, g.caller, g.txn
	defer func() { s.txn = home }()
	defer s.contain(&err)
	s.id, s.user, s.database, s.login, s.preferences = caller.id, caller.user, caller.database, caller.login, caller.preferences
	s.ctx, s.txn, s.began, s.statementTime, s.readOnly = ctx, branch, in.Began, in.Now, in.ReadOnly
	results, err := s.invokeEach(branch.Catalog().Relation(in.Procedure), in.Calls, deafClient{})
	for _, result := range results {
		rows = append(rows, value.Pack(result))
	}
	return rows, err
}

// checkConfined refuses a plan that a guest could not run, or that would let through rows which it should not.
func checkConfined(p *planned) error {
	if len(p.fed) > 0 {
		return txn.Confined("write stream %q, which has event time", p.catalog.Relation(p.fed[0]).Name)
	} else if r := p.statement.Entrusted; r != nil {
		return txn.Confined("read %q by way of a policy, or of the view of another role", r.Name)
	}
	return nil
}
