package txn

import (
	"context"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Share is a part of a statement that is to start in a partition.
type Share struct {
	number int

	// On the statement's own node.
	run  scatter.Run
	home *engine.Snapshot

	sent value.Row // on any other
}

// The slots of a share that has been sent. A later release may add some.
const (
	numberSlot = iota
	recipeSlot
	paramsSlot
	homeSlot // the position in partition 0 at which unpartitioned tables are read
)

// GobEncode sends the recipe in place of the plan.
func (s *Share) GobEncode() ([]byte, error) {
	if s.sent != "" {
		return []byte(s.sent), nil
	}
	var position uint64
	if s.home != nil {
		position = s.home.Position
	}
	params := value.List(value.Pack(s.run.Params...))
	return []byte(value.Pack(value.Int(int64(s.number)), value.String(s.run.Recipe()), params, value.Int(int64(position)))), nil
}

// GobDecode undoes GobEncode.
func (s *Share) GobDecode(data []byte) error {
	s.sent = value.Row(data)
	s.number = int(s.sent.Get(numberSlot).Int())
	return nil
}

// pagers is a statement's runs of shares that have pages still to give, by number.
type pagers map[int]*scatter.Pager

func (p *pagers) open(run int, share *scatter.Share, in query.Input) {
	if *p == nil {
		*p = pagers{}
	}
	(*p)[run] = share.Open(in)
}

func (p pagers) next(run int) (scatter.Page, error) {
	page, err := p[run].Next()
	if !page.More {
		delete(p, run)
	}
	return page, err
}

func (p pagers) close() {
	for _, pager := range p {
		pager.Close()
	}
	clear(p)
}

// page gives the next rows of a share, which it may have to start. It marks the call as the statement's last if it is.
func (b *branch) page(r *reading, call *Call, answer *Answer) error {
	if call.Share != nil {
		share, in := b.follow(r, call.Share)
		if answer.Declined = share == nil; answer.Declined {
			return nil
		}
		r.pagers.open(call.Run, share, in)
		r.sole = share.Sole
	} else if r.pagers[call.Run] == nil {
		return ErrMoved
	}
	page, err := r.pagers.next(call.Run)
	if err == nil && call.Op == OpApply && r.reveals {
		err = r.txn.Settle(r.Context)
	}
	if err != nil {
		return err
	} else if r.live.err != nil {
		return r.live.err
	}
	answer.Rows, answer.More, answer.Written, call.Last = page.Rows, page.More, page.Written, r.sole && !page.More
	return nil
}

// follow returns a share with its input, or nil if it cannot be run here as it would be where it comes from.
func (b *branch) follow(r *reading, s *Share) (share *scatter.Share, in query.Input) {
	run, home := s.run, s.home
	if run.Plan == nil {
		params := s.sent.Get(paramsSlot).List().AppendValues(nil)
		if run = r.txn.manager.plans.Run(r.catalog, s.sent.Get(recipeSlot).Str(), params); run.Plan == nil {
			return nil, in
		}
	}
	if share = run.Share(s.number); home == nil && share.Unpartitioned != nil {
		if home = b.homeAt(r.Context, uint64(s.sent.Get(homeSlot).Int()), share.Unpartitioned); home == nil {
			return nil, in
		}
	}
	in = run.Input()
	site := &shareSite{r, home, share.Unpartitioned}
	in.Source, in.Store = site, site
	return share, in
}

// homeAt returns this node's copies of some unpartitioned tables as they were at a position, or nil if it has gone past that.
func (b *branch) homeAt(ctx context.Context, position uint64, ids []catalog.ID) *engine.Snapshot {
	home := b.host.Home()
	if home.Position() < position && b.host.ConfirmHome(ctx) != nil {
		return nil
	}
	if snapshot := home.Snapshot(ids); snapshot.AsAt(position, ids) {
		return snapshot
	}
	return nil
}

// shareSite is a statement in a partition as a share's query.Source and query.Store.
type shareSite struct {
	*reading
	home          *engine.Snapshot
	unpartitioned []catalog.ID
}

func (s *shareSite) Table(id catalog.ID) (table.Reader, error) {
	if slices.Contains(s.unpartitioned, id) {
		return s.home.Table(s.catalog.Relation(id))
	}
	return s.reading.Table(id)
}

// Lock locks the table with its first row, so that a partition with none to write has no part in the commit.
func (s *shareSite) Lock(id catalog.ID, row value.Row, wait plan.Wait) (value.Row, error) {
	if err := s.share(id); err != nil {
		return "", err
	}
	return s.reading.Lock(id, row, wait)
}
