package flow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/predicate"
)

// Explain describes the operators that keep q, each above its inputs, and says which are already running.
func (g *Graph) Explain(q *Query) []string {
	e := explanation{graph: g, query: q, seen: map[*spec]bool{}}
	e.describe(q.root, 0)
	return e.lines
}

type explanation struct {
	graph *Graph
	query *Query
	seen  map[*spec]bool
	lines []string
}

func (e *explanation) describe(s *spec, depth int) {
	indent := strings.Repeat("  ", depth)
	title, details := e.summary(s)
	if e.seen[s] {
		e.lines = append(e.lines, indent+title+" (as above)")
		return
	}
	if e.seen[s] = true; e.graph.nodes[s.digest] != nil {
		title += " (shared)"
	}
	e.lines = append(e.lines, indent+title)
	for _, detail := range details {
		e.lines = append(e.lines, indent+"  · "+detail)
	}
	inputs := s.inputs
	if op, ok := s.op.(*recursion); ok {
		inputs = []*spec{inputs[0], op.term}
	}
	for _, input := range inputs {
		e.describe(input, depth+1)
	}
}

func (e *explanation) summary(s *spec) (title string, details []string) {
	switch op := s.op.(type) {
	case scanning:
		return "Table " + op.Relation.Name, nil
	case streaming:
		if op.Late {
			return "Late events of " + op.name, nil
		}
		return "Stream " + op.name, nil
	case following:
		return "View " + op.name, nil
	case *running:
		return op.definition.String(), nil
	case *demanding:
		return e.titled("Fetch from "+op.name, " by ", s.shown), nil
	case constant:
		return fmt.Sprintf("Values: %d rows", len(op)), nil
	case *selection:
		return e.titled("Select", " where ", s.shown), e.selectionDetails(s, op)
	case *indexing:
		return e.indexTitle(s, op), nil
	case *joining:
		return e.joinTitle(s, op), nil
	case *meeting:
		return e.joinTitle(s, op.joining), nil
	case *aggregation:
		for _, c := range op.calls {
			title += " " + c.fn.Name
		}
		return e.titled("Aggregate"+title, " by ", s.shown[:len(op.keys)]), nil
	case *windowing:
		return e.titled("Window", " by ", s.shown[:len(op.partition)]), nil
	case *limiting:
		return "Limit " + e.format(s.shown[0]) + " offset " + e.format(s.shown[1]), nil
	case *recursion:
		if op.distinct {
			return "Recursive union", nil
		}
		return "Recursive union all", nil
	case *expansion:
		return e.titled("Expand", " ", s.shown), nil
	}
	return s.op.String(), nil
}

func (e *explanation) joinTitle(s *spec, op *joining) string {
	tests := len(slices.DeleteFunc([]*expr.Expr{op.band, op.rest}, func(test *expr.Expr) bool { return test == nil }))
	return e.titled(joinNames[op.kind], " where ", s.shown[len(s.shown)-tests:])
}

func (e *explanation) indexTitle(s *spec, op *indexing) string {
	title := e.titled("Index", " by ", s.shown)
	if scan, ok := s.inputs[0].op.(scanning); ok {
		if number := op.in(scan.Relation); number >= 0 {
			title += strings.TrimSuffix(": the table's own "+scan.Relation.Indexes[number].Name, " ")
		}
	}
	return title
}

func (e *explanation) selectionDetails(s *spec, op *selection) (details []string) {
	if len(s.shown) > 0 && !s.private {
		for _, arm := range predicate.Analyze(s.shown[0]) {
			var terms []string
			for _, c := range arm.Key() {
				if c.Points != nil {
					terms = append(terms, "hash on "+e.format(c.Term))
				} else {
					terms = append(terms, "intervals on "+e.format(c.Term))
				}
			}
			line := "predicate index: " + strings.Join(terms, ", ")
			if len(terms) == 0 {
				line = "not indexed: every change is tested"
			}
			if !slices.Contains(details, line) {
				details = append(details, line)
			}
		}
	}
	if input := e.graph.nodes[s.inputs[0].digest]; input != nil && input.audience != nil {
		if shape := input.audience.shapes[op.shape]; shape != nil {
			details = append(details, fmt.Sprintf("running with this shape: %d", shape.members))
		}
	}
	if l := s.lookup; l != nil && (l.free || e.graph.nodes[l.index.digest] != nil) {
		details = append(details, "first result: "+e.indexTitle(l.index, l.index.op.(*indexing)))
	}
	return details
}

func (e *explanation) titled(title, preposition string, list []*expr.Expr) string {
	for _, x := range list {
		title, preposition = title+preposition+e.format(x), ", "
	}
	return title
}

func (e *explanation) format(x *expr.Expr) string {
	x = expr.Rewrite(x, e.simplify)
	return expr.Format(x, func(id expr.ColumnID) string { return e.query.columns[id].Name })
}

// simplify hides the checks for faults.
func (e *explanation) simplify(x *expr.Expr) *expr.Expr {
	if x.IsUnless() {
		return expr.Rewrite(x.Args[1], e.simplify)
	}
	return nil
}
