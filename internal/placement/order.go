package placement

import "errors"

// Pause returns a layout in which nothing moves for the sake of balance, or of a node that is merely down; or else one
// in which it does again. Moves under way are finished, and copies on removed nodes are still restored.
func (l *Layout) Pause(paused bool) *Layout {
	next := l.successor()
	next.Paused, next.Asked = paused, false
	return next
}

// Rebalance returns a layout that forgets what was placed by hand and what was hot or full, and is balanced even if paused.
func (l *Layout) Rebalance() *Layout {
	next := l.successor()
	next.Asked, next.Crowded = l.Paused, nil
	for i := range next.Partitions {
		next.Partitions[i].Pinned, next.Partitions[i].Weight = false, usualWeight
	}
	return next
}

// Survive returns a layout in which one node has every partition, in the given incarnations, and no other has any.
func (l *Layout) Survive(node string, incarnation func(partition int) uint64) *Layout {
	next := l.successor()
	for i := range next.Partitions {
		p := &next.Partitions[i]
		p.Copies, p.Changed, p.Owner, p.Pinned = []Copy{{Node: node, Incarnation: incarnation(i + 1)}}, next.Version, node, false
	}
	return next
}

// Why Move refuses.
var (
	ErrMoving   = errors.New("it is being moved already")
	ErrNoCopy   = errors.New("the first node has no copy of it")
	ErrHasACopy = errors.New("the second node has a copy of it already")
)

// Move returns a layout in which a partition's copy on one node goes to another, with the ownership if it has that. With
// no first node it is the ownership that goes, and the owner's copy only if need be. The partition is then pinned.
func (l *Layout) Move(partition int, from, to string) (*Layout, error) {
	next := l.successor()
	p := next.Of(partition)
	if from == "" && p.On(to) == nil {
		from = p.Owner
	}
	switch {
	case p.Moving():
		return nil, ErrMoving
	case from == "":
		p.Owner = to
	case p.On(from) == nil:
		return nil, ErrNoCopy
	case p.On(to) != nil:
		return nil, ErrHasACopy
	default:
		if p.add(next.Version, to, from); p.Owner == from {
			p.Owner = to
		}
	}
	p.Pinned = true
	return next, nil
}

// Spares reports whether every partition would keep a majority of voters that are up if a node were removed now.
// If not, it returns one that would not.
func (l *Layout) Spares(node string, cluster Cluster) (partition int, spared bool) {
	for i := range l.Partitions {
		p := &l.Partitions[i]
		if p.On(node) == nil {
			continue
		}
		// Those that join or leave may vote or not.
		lead := 0
		for _, c := range p.Copies {
			switch up := c.Node != node && cluster.node(c.Node).Health >= Up; {
			case !up:
				lead--
			case !c.Joining && !c.Leaving:
				lead++
			}
		}
		if lead <= 0 {
			return i + 1, false
		}
	}
	return 0, true
}
