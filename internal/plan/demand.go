package plan

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
)

// Demand passes on its input, for each of whose rows a cached table is about to be read at a primary key. It is there so that
// those keys are fetched.
type Demand struct {
	Input Node
	Table *catalog.Relation
	Key   []expr.ColumnID
}

func (*Demand) node() {}

// ByPrimaryKey reports whether the scan's Access is one whole key of the first index, with no NULL in it.
func (n *Scan) ByPrimaryKey() bool {
	a, isNull := n.Access, func(e *expr.Expr) bool { return e.Op == expr.OpConst && e.Value.IsNull() }
	return a != nil && a.Index == 0 && len(a.Equal) == len(n.Indexes[0].Parts) && !slices.ContainsFunc(a.Equal, isNull)
}
