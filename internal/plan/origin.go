package plan

import "github.com/heddledb/heddle/internal/catalog"

// Origin returns the scan of the stream whose events n gives at their own times, with the scan's columns still set:
// it only filters them, computes from them and looks up rows for them. It returns nil if there is no such scan.
func Origin(n Node) *Scan {
	switch n := n.(type) {
	case *Scan:
		if n.Relation.Kind == catalog.Stream && !n.Late {
			return n
		}
	case *Filter:
		return Origin(n.Input)
	case *Barrier:
		return Origin(n.Input)
	case *Demand:
		return Origin(n.Input)
	case *Compute:
		return Origin(n.Input)
	case *Join:
		if n.Kind != FullJoin && !Events(n.Right) {
			return Origin(n.Left)
		} else if n.Kind == InnerJoin && !Events(n.Left) {
			return Origin(n.Right)
		}
	}
	return nil
}
