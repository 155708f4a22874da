package placement

import (
	"cmp"
	"math"
	"slices"
)

const (
	// usualWeight leaves room to tell light partitions from those of the mean load.
	usualWeight = 4
	// busyLoad is the least number of transactions a second, in all partitions together, at which any counts as hot.
	busyLoad = 200
)

// weigh follows the load of each partition, but only when that has doubled or halved.
func (pl planner) weigh() {
	var total float64
	for _, report := range pl.Reports {
		total += report.Load
	}
	if total < busyLoad {
		return
	}
	for i := range pl.Partitions {
		p, share := &pl.Partitions[i], max(1, usualWeight*pl.Reports[i].Load*float64(len(pl.Partitions))/total)
		if weight := float64(p.Weight); share >= 2*weight || share <= weight/2 {
			p.Weight = int(math.Round(share))
		}
	}
}

// burden is the weight of what a node is to own.
func (pl planner) burden(node string) (weight int) {
	for _, p := range pl.Partitions {
		if p.Owner == node {
			weight += p.Weight
		}
	}
	return weight
}

// appoint gives a partition another owner if its own will not do.
func (pl planner) appoint(p *Partition) {
	if c := p.On(p.Owner); c != nil && !c.Leaving && !pl.unfit(p.Owner) {
		return
	}
	if fit := slices.DeleteFunc(p.Voters(), pl.unfit); len(fit) > 0 {
		p.Pinned, p.Owner = false, slices.MinFunc(fit, func(a, b string) int {
			return cmp.Or(rank(pl.node(b).Health >= Up, pl.node(a).Health >= Up), pl.burden(a)-pl.burden(b))
		})
	}
}

// spreadOwnership evens the burdens of the nodes that are at least so healthy. A node that is down for a while keeps
// what it is to own, and so gets it back.
func (pl planner) spreadOwnership(least Health) {
	for moved := true; moved; {
		moved = false
		for _, p := range pl.Partitions {
			if pl.node(p.Owner).Health >= least && pl.shift(p.Owner, p.Weight, least) {
				moved = true
			}
		}
	}
}

// shift takes a partition of some weight from a node, if another would then still have less than this one has now. The
// two need have no partition in common: each node on the shortest way between them takes one and passes one on.
func (pl planner) shift(from string, weight int, least Health) bool {
	reachedBy := map[string]*Partition{from: nil}
	for queue, burden := []string{from}, pl.burden(from); len(queue) > 0; queue = queue[1:] {
		for i := range pl.Partitions {
			p := &pl.Partitions[i]
			if p.Owner != queue[0] || p.Weight != weight || p.Pinned || p.Moving() {
				continue
			}
			for _, to := range p.Voters() {
				if _, reached := reachedBy[to]; reached || pl.node(to).Health < least || pl.unfit(to) {
					continue
				}
				if reachedBy[to], queue = p, append(queue, to); pl.burden(to)+weight < burden {
					for link := p; link != nil; link = reachedBy[to] {
						link.Owner, to = to, link.Owner
					}
					return true
				}
			}
		}
	}
	return false
}
