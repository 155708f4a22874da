package placement

import "slices"

// Holds reports whether a node has any copy.
func (l *Layout) Holds(node string) bool {
	return slices.ContainsFunc(l.Partitions, func(p Partition) bool { return p.On(node) != nil })
}

// Follows reports whether a partition is as it is to be, as far as that can be with the nodes that are up.
func (l *Layout) Follows(partition int, cluster Cluster) bool {
	p, report := l.Of(partition), cluster.Reports[partition-1]
	return !p.Moving() && report.Settled >= p.Changed && (report.Owner == p.Owner || cluster.node(p.Owner).Health < Up)
}

// Pursues reports whether a partition is still on its way to where an earlier layout sent it, or there.
func (l *Layout) Pursues(partition int, earlier *Layout, cluster Cluster) bool {
	p, sent := l.Of(partition), earlier.Of(partition)
	return p.Pinned && p.Owner == sent.Owner && !slices.ContainsFunc(sent.Copies, func(c Copy) bool {
		return (c.Joining || c.Node == sent.Owner) && (cluster.node(c.Node).Health < Up || !slices.Contains(p.bound(), c.Node))
	})
}

// Busy reports whether anything is moving, or is about to. A partition that has no owner is going nowhere.
func (l *Layout) Busy(cluster Cluster) bool {
	for i, report := range cluster.Reports {
		if p := l.Of(i + 1); report.Owner != "" && (p.Moving() || report.Settled < p.Changed) {
			return true
		}
	}
	return Plan(l, cluster) != nil
}

// Balanced reports whether nothing more is to come of the cluster as it is, even once its new nodes are steady.
func (l *Layout) Balanced(cluster Cluster) bool {
	for i, report := range cluster.Reports {
		if report.Owner != "" && l.active() && !l.Follows(i+1, cluster) {
			return false
		}
	}
	return !l.Busy(cluster) && !cluster.warming()
}

func (c Cluster) warming() bool {
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Health == Up })
}

// Restoring reports whether any partition is short of copies on members, and is being given them.
func (l *Layout) Restoring(cluster Cluster) bool {
	for i, report := range cluster.Reports {
		voters := slices.DeleteFunc(l.Of(i+1).Voters(), func(node string) bool { return cluster.node(node).Health == Removed })
		if report.Owner != "" && len(voters) < min(cluster.Copies, len(cluster.Nodes)) {
			return l.Busy(cluster)
		}
	}
	return false
}
