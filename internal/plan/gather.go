package plan

import "github.com/heddledb/heddle/internal/expr"

// Gather produces the rows that its input gives in each partition, in a statement that is run once. Together they are
// what the input would give if it were run on whole tables. The input reads no outer column, and needs no session.
type Gather struct {
	Input   Node
	Share   int             // numbers it among the statement's, from 0
	Columns []expr.ColumnID // the only ones of the input that it sets
	Order   []SortKey       // in which the partitions' rows are interleaved; may be nil
	Sorted  bool            // that order was asked for
	Keys    []*expr.Expr    // for EXPLAIN: the terms that name its partitions, or nil if it runs in all
}

func (*Gather) node() {}

// OrderOf returns the order that was asked for, if n's rows come in one.
func OrderOf(n Node) []SortKey {
	switch n := n.(type) {
	case *Sort:
		return n.Order
	case *Limit:
		if len(n.Order) > 0 {
			return n.Order
		}
		return OrderOf(n.Input)
	case *Filter, *Barrier, *Demand, *Compute, *Lock, *Join, *Gather:
		return OrderOf(Inputs(n)[0])
	}
	return nil
}

// Partitioned reports whether a plan scans a partitioned relation.
func Partitioned(n Node) (found bool) {
	Walk(n, func(n Node) {
		scan, ok := n.(*Scan)
		found = found || ok && scan.Relation.Partitioned()
	})
	return found
}
