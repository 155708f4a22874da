package query

import (
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Input is what one run of a program depends on.
type Input struct {
	Params []value.Value
	Zone   *time.Location
	Host   expr.Host
	Source Source
	Store  Store // nil if the statement only reads

	Triggers  Triggers  // needed only if the statement fires any
	Scatterer Scatterer // needed only if the plan has a Gather
	Caches    Caches    // needed only if it reads a cached table by key

	// Supply fills in the next row of a plan.Supplied, or returns io.EOF.
	Supply func(row []value.Value) error
}

// Program is a compiled statement. It reuses its buffers, so it serves one run at a time.
type Program struct {
	root     step
	releases []func() // each lets go of what an operator held during a run
	single   bool
	writes   bool

	in       Input
	env      expr.Env
	yield    func([]value.Value) error
	work     int // since the last Source.Check
	returned int64
	written  int64

	aftermath []aftermath
}

const (
	// workPerCheck is the rows between calls of Source.Check: well under a millisecond of them.
	workPerCheck = 4096
	// bytesPerWork makes a row that is held count for more if it is large, so that a check comes each megabyte.
	bytesPerWork = 256
	// usualReleases is enough for a statement on one row.
	usualReleases = 4
)

// Compile returns the program of a statement, which need not have been rewritten.
func Compile(s *plan.Statement) *Program { return compile(s, nil) }

func compile(s *plan.Statement, counts map[plan.Node]*int64) *Program {
	p := &Program{single: len(s.Reads) <= 1, releases: make([]func(), 0, usualReleases)}
	p.env.Columns = make([]value.Value, len(s.Columns))
	row := make([]value.Value, len(s.Output))
	c := compiler{Program: p, scope: &scope{counts: counts}}
	p.root = c.node(s.Root, expr.SetOf(s.Output...), func() error {
		if p.returned++; p.yield == nil || s.Fields == nil && p.writes {
			return nil
		}
		for i, id := range s.Output {
			row[i] = p.env.Columns[id]
		}
		return p.yield(row)
	})
	p.onRelease(func() { clear(row) })
	return p
}

// Run passes each row of the result to yield, which may be nil and may not keep the slice. It returns
// the number of rows that the outermost write wrote, or else the number in the result.
func (p *Program) Run(in Input, yield func(row []value.Value) error) (count int64, err error) {
	p.in, p.yield, p.returned, p.written = in, yield, 0, 0
	p.env.Params, p.env.Zone, p.env.Host = in.Params, in.Zone, in.Host
	defer p.release()
	if err = p.root(); err == nil && p.aftermath != nil {
		err = p.fireAfter()
	}
	if p.writes {
		return p.written, err
	}
	return p.returned, err
}

// Single reports whether the statement names at most one table and reads at most one row of it, by one
// Reader.Get, and so needs no snapshot.
func (p *Program) Single() bool { return p.single }

func (p *Program) onRelease(f func()) { p.releases = append(p.releases, f) }

func (p *Program) release() {
	for _, f := range p.releases {
		f()
	}
	clear(p.env.Columns)
	p.aftermath = nil
	p.in, p.yield, p.env = Input{}, nil, expr.Env{Columns: p.env.Columns}
}

// tick is called for each row by whatever loops over rows.
func (p *Program) tick() error { return p.charge(0) }

// charge is tick for a row that takes up memory.
func (p *Program) charge(bytes int) error {
	if p.work += 1 + bytes/bytesPerWork; p.work < workPerCheck {
		return nil
	}
	p.work = 0
	return p.in.Source.Check()
}
