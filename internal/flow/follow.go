package flow

import (
	"fmt"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// following passes on the result of another query, a view whose windows or patterns could not be built again.
//
//	Δfollow(V) = ΔV
//
// State: none, but an index always follows it, so that a new reader need not copy the view's windows.
type following struct {
	view  catalog.ID
	name  string
	query digest
}

func (f following) String() string { return fmt.Sprintf("View %d %x", f.view, f.query) }

func (following) visit(func(**expr.Expr)) {}

func (f following) start(*Graph, *node, *spec) operator { return f }

func (following) step(in inbox, out *output) { out.changes = append(out.changes, in[0]...) }

func (following) read(v *view, r *reading, yield func(table.Change) bool) bool {
	return v.inputs[0].read(r, yield)
}

func (following) isConsumed()      {}
func (following) memoryBytes() int { return 0 }

// Publish lets queries follow a started one as the view with that ID.
func (g *Graph) Publish(id catalog.ID, k *Kept) { g.published[id] = k.root }

// Withdraw undoes any Publish or Stop. The queries that follow the view take no more steps, and must be detached.
func (g *Graph) Withdraw(id catalog.ID) {
	if root := g.published[id]; root != nil {
		for _, e := range root.consumers {
			if f, ok := e.to.op.(following); ok && f.view == id {
				g.strand(e.to)
			}
		}
		delete(g.published, id)
	}
	delete(g.stopped, id)
}
