package scatter

import (
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/value"
)

// Share is the input of a plan.Gather, as a statement of its own.
type Share struct {
	Writes        bool
	Unpartitioned []catalog.ID // what it reads of partition 0
	Sole          bool         // the statement does nothing else in a partition

	statement plan.Statement
	reach     split.Reach
	programs  sync.Pool
}

func newShare(whole *plan.Statement, gather *plan.Gather, reach split.Reach) *Share {
	s := &Share{Writes: plan.Writes(gather), statement: *whole, reach: reach}
	s.statement.Root, s.statement.Output, s.statement.Reads = gather.Input, gather.Columns, nil
	if whole.Root != gather || whole.Fields != nil { // or else only a count is wanted
		s.statement.Fields = make([]value.Field, len(gather.Columns))
	}
	plan.Walk(gather.Input, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && !slices.Contains(s.statement.Reads, scan.Relation.ID) {
			if s.statement.Reads = append(s.statement.Reads, scan.Relation.ID); !scan.Relation.Partitioned() {
				s.Unpartitioned = append(s.Unpartitioned, scan.Relation.ID)
			}
		}
	})
	return s
}

func (s *Share) program() *query.Program {
	if program, ok := s.programs.Get().(*query.Program); ok {
		return program
	}
	return query.Compile(&s.statement)
}

func (s *Share) single() bool {
	program := s.program()
	defer s.programs.Put(program)
	return program.Single()
}

// The first page is small, as the merge may want only a few rows. A page ends early once it has pageBytes.
const (
	firstPageRows = 256
	maxPageRows   = 16384
	pageBytes     = 256 << 10
)

// Page is some of the rows of a share.
type Page struct {
	Rows    []value.Row
	More    bool
	Written int64 // in the first page
}

// Pager is a run of a share that is paused between pages. A share that writes has done so by the end of the first.
type Pager struct {
	next func() (Page, error, bool)
	// Close ends the run. It may be called again.
	Close func()
}

var errClosed = errors.New("scatter: no more rows are wanted")

// Open starts a run of the share. It must be closed, unless it has given its last page or an error.
func (s *Share) Open(in query.Input) *Pager {
	p := new(Pager)
	p.next, p.Close = iter.Pull2(func(yield func(Page, error) bool) {
		filling := pageMaker{limit: firstPageRows, yield: yield}
		program := s.program()
		var err error
		if !s.Writes {
			_, err = program.Run(in, func(row []value.Value) error { return filling.add(value.Pack(row...)) })
		} else {
			err = filling.afterWrites(program, in)
		}
		s.programs.Put(program)
		if !errors.Is(err, errClosed) {
			yield(filling.Page, err)
		}
	})
	return p
}

// Next returns the next page.
func (p *Pager) Next() (Page, error) {
	page, err, _ := p.next()
	if !page.More {
		p.Close()
	}
	return page, err
}

type pageMaker struct {
	Page
	bytes, limit int
	yield        func(Page, error) bool
}

func (m *pageMaker) add(row value.Row) error {
	m.Rows, m.bytes = append(m.Rows, row), m.bytes+len(row)
	if len(m.Rows) < m.limit && m.bytes < pageBytes {
		return nil
	}
	full := Page{m.Rows, true, m.Written}
	if m.Page, m.bytes, m.limit = (Page{}), 0, min(4*m.limit, maxPageRows); !m.yield(full, nil) {
		return errClosed
	}
	return nil
}

func (m *pageMaker) afterWrites(program *query.Program, in query.Input) (err error) {
	var rows []value.Row
	m.Written, err = program.Run(in, func(row []value.Value) error {
		rows = append(rows, value.Pack(row...))
		return nil
	})
	for i := 0; i < len(rows) && err == nil; i++ {
		err = m.add(rows[i])
	}
	return err
}
