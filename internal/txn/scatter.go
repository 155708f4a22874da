package txn

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A share runs in its partition, if that can see the unpartitioned tables as the statement does and make the same plan.
// If not, the statement runs it for that partition, whose rows it reads by calls.

// scattering is the shares of a statement, on the node that merges them.
type scattering struct {
	scatter.Run
	home  *engine.Snapshot // that the statement reads unpartitioned relations from
	parts int              // started so far
	here  pagers
}

// Params returns the statement's arguments, and after them any that its shares need.
func (s *Statement) Params(args []value.Value) []value.Value {
	if c := &s.spread.scattering; c.Plan != nil {
		return c.Params
	}
	return args
}

// Scatter implements query.Scatterer.
func (s *Statement) Scatter(n *plan.Gather) []query.Part {
	c := &s.spread.scattering
	numbers := c.Reach(c.Share(n.Share), s.catalog.Partitions())
	parts := make([]query.Part, len(numbers))
	for i, number := range numbers {
		c.parts++
		parts[i] = query.Part{Partition: number, Run: c.parts, More: true}
	}
	return parts
}

// Fetch implements query.Scatterer. After a failure the statement reads nothing more.
func (s *Statement) Fetch(n *plan.Gather, parts []*query.Part) error {
	if s.spread.failure == nil {
		err := s.fetch(n.Share, parts)
		s.spread.failure = cmp.Or(s.spread.failure, err)
	}
	return s.spread.failure
}

func (s *Statement) fetch(number int, parts []*query.Part) error {
	c := &s.spread.scattering
	share := c.Share(number)
	var calls []Call
	var away, here []*query.Part
	for _, part := range parts {
		if c.here[part.Run] != nil || part.Pages == 0 && !s.lends(share) {
			here = append(here, part)
		} else {
			away, calls = append(away, part), append(calls, s.callFor(number, part))
		}
	}
	if calls != nil {
		answers := s.ask(calls)
		for i, part := range away {
			if answer := &answers[i]; answer.Declined {
				here = append(here, part)
			} else if answer.Err() == nil {
				addPage(part, scatter.Page{Rows: answer.Rows, More: answer.More, Written: answer.Written})
				s.spread.legs[part.Partition].open = answer.More || !share.Sole
			}
		}
		if err := firstError(answers); err != nil {
			return err
		}
	}
	for _, part := range here {
		if part.Pages == 0 {
			in := c.Input()
			in.Source, in.Store = onePartition{s, part.Partition}, s
			c.here.open(part.Run, share, in)
			s.Stranded++
		}
		page, err := c.here.next(part.Run)
		if err != nil {
			return err
		}
		addPage(part, page)
	}
	return nil
}

func addPage(part *query.Part, page scatter.Page) {
	if len(part.Rows) > 0 {
		page.Rows = slices.Concat(part.Rows, page.Rows)
	}
	part.Rows, part.More, part.Pages, part.Written = page.Rows, page.More, part.Pages+1, part.Written+page.Written
}

// lends reports whether a share may read unpartitioned tables from a snapshot, and if so counts them as read.
func (s *Statement) lends(share *scatter.Share) bool {
	t := s.txn
	if slices.ContainsFunc(share.Unpartitioned, func(id catalog.ID) bool { return t.drafts[id] != nil }) {
		return false
	}
	for i := 0; t.Isolation == Serializable && i < len(share.Unpartitioned); i++ {
		t.reads.scan(share.Unpartitioned[i])
	}
	return true
}

// callFor returns the call for a part's next page.
func (s *Statement) callFor(number int, part *query.Part) Call {
	c, op := &s.spread.scattering, OpPage
	if part.Pages == 0 && c.Share(number).Writes {
		op = OpApply
	}
	call := s.call(part.Partition, op)
	if call.Run = part.Run; part.Pages == 0 {
		call.Share = &Share{number: number, run: c.Run, home: c.home}
	}
	return call
}

// onePartition is a statement as a query.Source that has only one partition's rows of partitioned relations.
type onePartition struct {
	*Statement
	partition int
}

func (o onePartition) Table(id catalog.ID) (table.Reader, error) {
	if r := o.spreadRelation(id); r != nil {
		return &spreadTable{Statement: o.Statement, relation: r, only: o.partition}, nil
	}
	return o.Statement.Table(id)
}
