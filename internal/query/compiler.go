package query

import (
	"errors"
	"fmt"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// step is either of the two closures of an operator: the one that starts it, which returns once all its
// rows have been produced, and the one that takes each row of its input. Rows pass in Env.Columns, and
// a step that takes one leaves its columns as they are.
type step func() error

// compiler turns nodes into steps. It is passed by value, so a change to it holds for one subtree.
type compiler struct {
	*Program
	*scope
	repeated bool // the subtree may be started more than once in a run
	aside    bool // its writes are not those that the statement counts
	pin      *pin // set in the copy of a subtree that tests a changed row again
}

// scope is what the compilation of a whole statement shares.
type scope struct {
	scans      int
	subqueries map[*expr.Expr]expr.Eval
	common     map[int]*commonTable
	counts     map[plan.Node]*int64 // of the rows of each node, if the run is to be analyzed
}

// node returns the step that starts n. For each row it sets at least those of the needed columns that
// n produces, and calls next.
func (c compiler) node(n plan.Node, need expr.ColumnSet, next step) step {
	if c.counts != nil {
		next = c.counted(n, next)
	}
	switch n := n.(type) {
	case *plan.Scan:
		return c.scan(n, need, nil, next)
	case *plan.Values:
		return c.values(n, next)
	case *plan.Supplied:
		return c.supplied(n, next)
	case *plan.Expand:
		return c.expand(n, next)
	case *plan.Filter:
		return c.filter(n, need, next)
	case *plan.Barrier:
		return c.node(n.Input, need, next)
	case *plan.Demand:
		return c.demand(n, need, next)
	case *plan.Compute:
		return c.compute(n, need, next)
	case *plan.Join:
		return c.join(n, need, next)
	case *plan.Aggregate:
		return c.aggregate(n, next)
	case *plan.Window:
		return c.window(n, need, next)
	case *plan.Sort:
		return c.sort(n, need, next)
	case *plan.Limit:
		return c.limit(n, need, next)
	case *plan.SetOp:
		return c.setOp(n, next)
	case *plan.With:
		return c.with(n, need, next)
	case *plan.Recursive:
		return c.recursive(n, next)
	case *plan.Recall:
		return c.recall(n, next)
	case *plan.Temporal:
		return c.temporal(n, next)
	case *plan.Instant, *plan.Occur:
		return onlyKept("a result that is given as events occur")
	case *plan.Gather:
		return c.gather(n, need, next)
	case *plan.Insert:
		return c.insert(n, next)
	case *plan.Update:
		return c.update(n, need, next)
	case *plan.Delete:
		return c.delete(n, need, next)
	case *plan.Lock:
		return c.locked(n.Input, n.Target, n.Wait, need, func(value.Row) error { return next() })
	}
	panic(fmt.Sprintf("query: no operator for %T", n))
}

func (c compiler) expr(e *expr.Expr) expr.Eval {
	if e == nil {
		return nil
	}
	return expr.Compile(e, c.subquery)
}

func (c compiler) exprs(list []*expr.Expr) []expr.Eval { return expr.CompileAll(list, c.subquery) }

// evaluate sets each of values to the result of the expression in the same place.
func (p *Program) evaluate(evals []expr.Eval, values []value.Value) (err error) {
	for i, eval := range evals {
		if values[i], err = eval(&p.env); err != nil {
			break
		}
	}
	return err
}

// scratch returns a buffer that is emptied after each run.
func (p *Program) scratch(size int) []value.Value {
	values := make([]value.Value, size)
	p.onRelease(func() { clear(values) })
	return values
}

// set sets each of the columns to the value in the same place.
func (p *Program) set(columns []expr.ColumnID, values []value.Value) {
	for i, id := range columns {
		p.env.Columns[id] = values[i]
	}
}

// load sets each of the columns to the value in the same slot of a row.
func (p *Program) load(columns []expr.ColumnID, row value.Row) {
	for slot, id := range columns {
		p.env.Columns[id] = row.Get(slot)
	}
}

func (p *Program) setNull(columns []expr.ColumnID) {
	for _, id := range columns {
		p.env.Columns[id] = value.Null
	}
}

func (p *Program) appendKey(key []byte, columns []expr.ColumnID) []byte {
	for _, id := range columns {
		key = value.AppendKey(key, p.env.Columns[id])
	}
	return key
}

// stop is how an operator that wants no more rows ends its input: by an error that only it knows.
type stop struct{ signal error }

func newStop() stop { return stop{errors.New("query: no more rows are wanted")} }

// run starts an input, and takes the signal for a normal end.
func (s stop) run(input step) error {
	if err := input(); !errors.Is(err, s.signal) {
		return err
	}
	return nil
}
