package query

import (
	"bytes"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Scatterer runs the inputs of a statement's Gathers in the partitions. What is unfinished ends with the statement.
type Scatterer interface {
	// Scatter returns a part, with no rows yet, for each partition that can have any, in order.
	Scatter(n *plan.Gather) []Part
	// Fetch adds a page of rows to each of some parts that have more, side by side.
	Fetch(n *plan.Gather, parts []*Part) error
}

// Part is a run of a Gather's input in one partition.
type Part struct {
	Partition int
	Run       int // tells it from the statement's others
	Pages     int // so far

	Rows    []value.Row // of the Gather's Columns
	More    bool
	Written int64
}

// lowRows is so few that a part is given its next page whenever another needs one.
const lowRows = 128

// gatherer takes rows from the parts of a Gather. If it is started a second time it holds them, for any later start.
type gatherer struct {
	sorter // which only makes keys
	node   *plan.Gather
	writes bool

	starts int
	parts  []Part
	heads  [][]byte // the key of each part's first row; empty until it is made
	held   []value.Row
}

func (c compiler) gather(n *plan.Gather, need expr.ColumnSet, next step) step {
	if c.pin.within(n) { // one row is to be tested again
		return c.node(n.Input, need, next)
	}
	g := &gatherer{node: n, writes: plan.Writes(n.Input)}
	g.layout, g.order = layout{Program: c.Program, columns: n.Columns}, n.Order
	p, counted := c.Program, g.writes && !c.aside
	p.single, p.writes = false, p.writes || counted
	c.onRelease(func() { g.starts, g.parts, g.held = 0, nil, nil })
	return func() error {
		if err := g.start(); err != nil {
			return err
		}
		for i := 0; counted && i < len(g.parts); i++ {
			p.written += g.parts[i].Written
		}
		return g.produce(next)
	}
}

// start has the partitions write one after another. Statements then take their locks in one order, and do not deadlock.
func (g *gatherer) start() error {
	if g.starts++; g.starts > 2 {
		return nil
	}
	g.parts = g.in.Scatterer.Scatter(g.node)
	g.heads = make([][]byte, len(g.parts))
	for i := 0; g.writes && i < len(g.parts); i++ {
		if err := g.in.Scatterer.Fetch(g.node, []*Part{&g.parts[i]}); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) produce(next step) error {
	for _, row := range g.held {
		if err := g.replay(row, next); err != nil {
			return err
		}
	}
	for {
		from, err := g.first()
		if from < 0 {
			return err
		}
		part := &g.parts[from]
		row := part.Rows[0]
		if part.Rows, g.heads[from] = part.Rows[1:], g.heads[from][:0]; g.starts > 1 {
			g.held, err = append(g.held, row), g.charge(len(row))
		}
		if err != nil {
			return err
		} else if err := g.replay(row, next); err != nil {
			return err
		}
	}
}

// first returns the part that has the next row, or -1.
func (g *gatherer) first() (best int, err error) {
	ordered := len(g.order) > 0 && len(g.parts) > 1
	for {
		best = -1
		starved := false
		for i := range g.parts {
			switch part := &g.parts[i]; {
			case len(part.Rows) == 0:
				starved = starved || part.More
			case !ordered:
				return i, nil
			case best < 0 || bytes.Compare(g.head(i), g.head(best)) < 0:
				best = i
			}
		}
		if !starved {
			return best, nil
		} else if err := g.fetch(); err != nil {
			return -1, err
		}
	}
}

func (g *gatherer) head(part int) []byte {
	if len(g.heads[part]) == 0 {
		row := g.parts[part].Rows[0]
		for _, term := range g.order {
			g.env.Columns[term.Column] = row.Get(slices.Index(g.columns, term.Column))
		}
		g.makeKey(nil)
		g.heads[part] = append(g.heads[part], g.key...)
	}
	return g.heads[part]
}

func (g *gatherer) fetch() error {
	var low []*Part
	for i := range g.parts {
		if part := &g.parts[i]; part.More && len(part.Rows) < lowRows {
			low = append(low, part)
		}
	}
	return g.in.Scatterer.Fetch(g.node, low)
}
