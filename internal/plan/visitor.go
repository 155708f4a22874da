package plan

import "github.com/heddledb/heddle/internal/expr"

// visitor is the one place that knows the parts of each node. Any of its functions may be nil.
// Optional parts that are absent are passed over.
type visitor struct {
	input  func(*Node)
	expr   func(**expr.Expr)
	read   func(*expr.ColumnID) // a column that the node reads by ID
	define func(expr.ColumnID)
}

func (v visitor) visit(n Node) {
	switch n := n.(type) {
	case *Scan:
		v.defines(n.Columns...)
		v.defines(n.Whole)
		if a := n.Access; a != nil {
			v.exprs(a.Equal)
			v.optional(&a.In, &a.Spans, &a.Low, &a.High)
		}
	case *Values:
		v.defines(n.Columns...)
		for i := 0; v.expr != nil && i < len(n.Rows); i++ {
			v.exprs(n.Rows[i])
		}
	case *Expand:
		v.exprs(n.Calls)
		for _, columns := range n.Columns {
			v.defines(columns...)
		}
		v.defines(n.Ordinality)
	case *Filter:
		v.inputs(&n.Input)
		v.optional(&n.Test)
	case *Barrier:
		v.inputs(&n.Input)
	case *Demand:
		v.inputs(&n.Input)
		v.reads(n.Key)
	case *Compute:
		v.inputs(&n.Input)
		v.computed(n.Columns)
	case *Join:
		v.inputs(&n.Left, &n.Right)
		v.optional(&n.On)
	case *Aggregate:
		v.aggregate(n)
	case *Window:
		v.window(n)
	case *Sort:
		v.inputs(&n.Input)
		v.order(n.Order)
	case *Limit:
		v.inputs(&n.Input)
		v.reads(n.Partition)
		v.order(n.Order)
		v.optional(&n.Count, &n.Offset)
	case *SetOp:
		for i := range n.Arms {
			v.arm(&n.Arms[i])
		}
		v.defines(n.Columns...)
	case *With:
		v.arm(&n.Shared)
		v.inputs(&n.Body)
	case *Recursive:
		v.arm(&n.Start)
		v.arm(&n.Step)
		v.defines(n.Columns...)
	case *Recall:
		v.defines(n.Columns...)
	case *Temporal:
		for i := range n.Inputs {
			v.arm(&n.Inputs[i])
		}
		v.defines(n.Columns...)
	case *Instant:
		v.inputs(&n.Input)
	case *Occur:
		v.inputs(&n.Input)
	case *Gather:
		v.inputs(&n.Input)
	case *Follow:
		v.defines(n.Columns...)
	default:
		v.write(n)
	}
}

func (v visitor) write(n Node) {
	switch n := n.(type) {
	case *Insert:
		v.inputs(&n.Input)
		v.newRow(&n.Row)
		if c := n.OnConflict; c != nil {
			v.defines(c.Existing...)
			v.optional(&c.Where)
			if c.Update != nil {
				v.newRow(c.Update)
			}
		}
	case *Update:
		v.inputs(&n.Input)
		v.column(&n.Target.Whole)
		v.newRow(&n.Row)
	case *Delete:
		v.inputs(&n.Input)
		v.column(&n.Target.Whole)
	case *Lock:
		v.inputs(&n.Input)
		v.column(&n.Target.Whole)
	case *Supplied:
		v.defines(n.Columns...)
	}
}

func (v visitor) aggregate(n *Aggregate) {
	v.inputs(&n.Input)
	v.reads(n.GroupBy)
	for i := range n.Calls {
		call := &n.Calls[i]
		v.defines(call.Column)
		v.exprs(call.Args)
		v.optional(&call.Filter)
		v.order(call.Order)
	}
}

func (v visitor) window(n *Window) {
	v.inputs(&n.Input)
	v.reads(n.Partition)
	v.order(n.Order)
	for i := range n.Calls {
		call := &n.Calls[i]
		v.defines(call.Column)
		v.reads(call.Args)
		v.column(&call.Filter)
		v.column(&call.Frame.Start.Edge)
		v.column(&call.Frame.End.Edge)
		v.optional(&call.Frame.Start.Offset, &call.Frame.End.Offset)
	}
}

func (v visitor) newRow(r *NewRow) {
	v.defines(r.Columns...)
	v.exprs(r.Values)
	v.computed(r.Generated)
	v.optional(&r.Guard)
	v.exprs(r.Checks)
}

func (v visitor) computed(columns []Computed) {
	for i := range columns {
		v.defines(columns[i].Column)
		v.optional(&columns[i].Expr)
	}
}

func (v visitor) arm(a *Arm) {
	v.inputs(&a.Input)
	v.reads(a.Columns)
}

func (v visitor) order(keys []SortKey) {
	for i := range keys {
		v.column(&keys[i].Column)
	}
}

func (v visitor) inputs(inputs ...*Node) {
	for i := 0; v.input != nil && i < len(inputs); i++ {
		v.input(inputs[i])
	}
}

func (v visitor) exprs(list []*expr.Expr) {
	for i := 0; v.expr != nil && i < len(list); i++ {
		v.optional(&list[i])
	}
}

func (v visitor) optional(list ...**expr.Expr) {
	for _, e := range list {
		if v.expr != nil && *e != nil {
			v.expr(e)
		}
	}
}

func (v visitor) reads(ids []expr.ColumnID) {
	for i := range ids {
		v.column(&ids[i])
	}
}

func (v visitor) column(id *expr.ColumnID) {
	if v.read != nil && *id != NoColumn {
		v.read(id)
	}
}

func (v visitor) defines(ids ...expr.ColumnID) {
	for _, id := range ids {
		if v.define != nil && id != NoColumn {
			v.define(id)
		}
	}
}
