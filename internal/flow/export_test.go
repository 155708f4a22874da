package flow

// Nodes is the number of operators that g runs.
func (g *Graph) Nodes() int { return len(g.nodes) + len(g.sources) }
