package placement

import (
	"cmp"
	"reflect"
	"slices"
)

// maxMoves is how many partitions may be on their way at once. Each sends a checkpoint.
const maxMoves = 4

// A node sheds copies above one share of its memory, and is given them unforced only up to a lower. One that is
// needed may take some of what is kept for queries, as sizes are estimated too high.
const (
	fullShare   = 0.85
	roomyShare  = 0.7
	forcedShare = 1.25
)

// planner works on the next layout.
type planner struct {
	*Layout
	Cluster
}

// Found returns the first layout of so many partitions, on the nodes that are up, or nil if none is.
func Found(partitions int, cluster Cluster) *Layout {
	if !slices.ContainsFunc(cluster.Nodes, func(n Node) bool { return n.Health >= Up }) {
		return nil
	}
	pl := planner{&Layout{Version: FirstVersion, Partitions: make([]Partition, partitions)}, cluster}
	for i := range pl.Partitions {
		p := &pl.Partitions[i]
		p.Changed, p.Weight = FirstVersion, usualWeight
		for range cluster.Copies {
			if n, found := pl.destination(p, "", func(Node) bool { return true }); found {
				p.Copies = append(p.Copies, Copy{Node: n.ID, Incarnation: FirstVersion})
			}
		}
		pl.appoint(p)
	}
	pl.spreadOwnership(Up)
	for i := range pl.Partitions {
		p := &pl.Partitions[i]
		p.Founders = append([]string{p.Owner}, slices.DeleteFunc(p.Voters(), func(node string) bool { return node == p.Owner })...)
	}
	return pl.Layout
}

// Alone returns the first layout of a lone node.
func Alone(partitions int, node string) *Layout {
	return Found(partitions, Cluster{Copies: 1, Nodes: []Node{{ID: node, Health: Steady}}})
}

// Plan returns the layout that is to follow one, or nil if nothing is to change.
//
// It settles. Each move that is not forced lessens, in this order, what full nodes hold, the copies that share a zone,
// or the unevenness of the nodes, and worsens nothing before that.
func Plan(layout *Layout, cluster Cluster) *Layout {
	pl := planner{layout.successor(), cluster}
	for i := range pl.Partitions {
		pl.advance(&pl.Partitions[i], cluster.Reports[i])
	}
	pl.Crowded = slices.DeleteFunc(pl.Crowded, pl.eased)
	pl.startMoves(pl.restore)
	if pl.active() {
		pl.startMoves(pl.relieve)
		pl.startMoves(pl.separate)
		pl.startMoves(pl.level)
	}
	for i := range pl.Partitions {
		pl.appoint(&pl.Partitions[i])
	}
	if pl.active() {
		pl.weigh()
		pl.spreadOwnership(Steady)
	}
	if !reflect.DeepEqual(pl.Partitions, layout.Partitions) || !slices.Equal(pl.Crowded, layout.Crowded) {
		return pl.Layout
	}
	if pl.Asked && !cluster.warming() && pl.followed() {
		pl.Asked = false
		return pl.Layout
	}
	return nil
}

func (l *Layout) active() bool { return !l.Paused || l.Asked }

// followed reports whether every partition is as it is to be.
func (pl planner) followed() bool {
	for i := range pl.Partitions {
		if !pl.Follows(i+1, pl.Cluster) {
			return false
		}
	}
	return true
}

func (c Cluster) node(id string) Node {
	for _, n := range c.Nodes {
		if n.ID == id {
			return n
		}
	}
	return Node{ID: id}
}

// unfit reports whether a node's copies are to go elsewhere, whatever that does to the balance.
func (pl planner) unfit(id string) bool {
	n := pl.node(id)
	return n.Health == Removed || n.Draining || n.Health == Lost && pl.active()
}

// advance takes a move a stage further, or gives it up.
func (pl planner) advance(p *Partition, report Report) {
	for i := range p.Copies {
		if c := &p.Copies[i]; !c.Leaving && (pl.node(c.Node).Health == Removed || c.Joining && pl.node(c.Node).Health == Lost) {
			pl.retireUnlessLast(p, c)
		}
	}
	if report.Settled < p.Changed {
		return
	}
	p.Copies = slices.DeleteFunc(p.Copies, func(c Copy) bool { return c.Leaving })
	for i := range p.Copies {
		if c := &p.Copies[i]; c.Joining && pl.node(c.Node).Health >= Up {
			if old := p.On(c.Replaces); old != nil {
				p.retire(pl.Version, old)
			}
			c.Joining, c.Replaces = false, ""
		}
	}
}

// retireUnlessLast keeps a copy on a member for as long as no other member has one.
func (pl planner) retireUnlessLast(p *Partition, c *Copy) {
	if pl.node(c.Node).Health == Removed ||
		slices.ContainsFunc(p.Voters(), func(node string) bool { return pl.node(node).Health > Removed }) {
		p.retire(pl.Version, c)
	}
}

// moves counts those under way. A partition with no owner gets nowhere, and must not hold up the others.
func (pl planner) moves() (count int) {
	for i := range pl.Partitions {
		if pl.Partitions[i].Moving() && pl.Reports[i].Owner != "" {
			count++
		}
	}
	return count
}

// startMoves offers each partition that is at rest to a rule, the largest first.
func (pl planner) startMoves(rule func(*Partition, int64)) {
	order, sizes := make([]int, len(pl.Partitions)), pl.sizes()
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(pl.Reports[b].Rows, pl.Reports[a].Rows) })
	for _, i := range order {
		if p, report := &pl.Partitions[i], pl.Reports[i]; !p.Moving() && report.Settled >= p.Changed && pl.moves() < maxMoves {
			rule(p, sizes[i])
		}
	}
}

// restore gives a partition the number of copies that is wanted, on nodes that are fit.
func (pl planner) restore(p *Partition, bytes int64) {
	holders := p.bound()
	worst := slices.MinFunc(holders, func(a, b string) int {
		return cmp.Or(rank(pl.unfit(b), pl.unfit(a)), rank(pl.node(a).Health >= Up, pl.node(b).Health >= Up), rank(a == p.Owner, b == p.Owner),
			pl.zones(p, b, "")-pl.zones(p, a, ""), pl.count(b)-pl.count(a))
	})
	replaced := ""
	switch {
	case len(holders) > pl.Copies:
		p.retire(pl.Version, p.On(worst))
		return
	case pl.unfit(worst):
		replaced = worst
	case len(holders) == pl.Copies:
		return
	}
	for _, share := range []float64{roomyShare, forcedShare} {
		if n, found := pl.destination(p, replaced, func(n Node) bool { return n.fits(bytes, share) }); found {
			p.add(pl.Version, n.ID, replaced)
			return
		}
	}
	if pl.node(worst).Draining && !pl.unfit(p.Owner) { // the cluster is shrinking to fewer nodes than copies
		p.retire(pl.Version, p.On(worst))
	}
}

// relieve moves a copy off a node that is full.
func (pl planner) relieve(p *Partition, bytes int64) {
	from := pl.improve(p, bytes, func(from, _ Node) bool { return !from.fits(0, fullShare) && !pl.unsettled(from) })
	if from != "" && !pl.crowded(from) {
		pl.Crowded = append(pl.Crowded, Crowding{from, pl.node(from).LimitBytes, pl.rows()})
	}
}

func (l *Layout) crowded(node string) bool {
	return slices.ContainsFunc(l.Crowded, func(c Crowding) bool { return c.Node == node })
}

// eased reports whether a node has a higher limit than when it was crowded, or there are far fewer rows.
func (pl planner) eased(was Crowding) bool {
	n := pl.node(was.Node)
	return n.Health == Removed || n.Health == Steady && (n.LimitBytes == 0 || n.LimitBytes > was.LimitBytes) ||
		pl.rows() < was.Rows/2 && !slices.ContainsFunc(pl.Reports, func(r Report) bool { return r.Owner == "" })
}

func (c Cluster) rows() (rows int64) {
	for _, report := range c.Reports {
		rows += report.Rows
	}
	return rows
}

// separate moves a copy out of a zone that has another.
func (pl planner) separate(p *Partition, bytes int64) {
	pl.improve(p, bytes, func(from, to Node) bool { return pl.zones(p, from.ID, to.ID) > pl.zones(p, "", "") })
}

// level moves a copy to a node that has fewer.
func (pl planner) level(p *Partition, bytes int64) {
	pl.improve(p, bytes, func(from, to Node) bool {
		return pl.count(from.ID) > pl.count(to.ID)+1 && pl.zones(p, from.ID, to.ID) >= pl.zones(p, "", "")
	})
}

// improve makes a move that is not forced, if one is better. It takes the copy from the node that has most, and returns that.
func (pl planner) improve(p *Partition, bytes int64, better func(from, to Node) bool) (relieved string) {
	holders := p.bound()
	if p.Pinned || len(holders) == len(pl.Nodes) || slices.ContainsFunc(holders, func(node string) bool { return pl.node(node).Health < Up }) {
		return ""
	}
	slices.SortStableFunc(holders, func(a, b string) int { return pl.count(b) - pl.count(a) })
	for _, from := range holders {
		if to, found := pl.destination(p, from, func(to Node) bool {
			return to.Health == Steady && to.fits(bytes, roomyShare) && !pl.crowded(to.ID) && !pl.unsettled(to) && better(pl.node(from), to)
		}); found {
			p.add(pl.Version, to.ID, from)
			return from
		}
	}
	return ""
}

// destination chooses among the nodes that would do, for a copy that may take the place of another.
func (pl planner) destination(p *Partition, replaced string, suits func(Node) bool) (best Node, found bool) {
	for _, n := range pl.Nodes {
		if n.Health >= Up && !n.Draining && p.On(n.ID) == nil && suits(n) &&
			(!found || cmp.Or(pl.zones(p, replaced, n.ID)-pl.zones(p, replaced, best.ID), pl.count(best.ID)-pl.count(n.ID)) > 0) {
			best, found = n, true
		}
	}
	return best, found
}

// zones counts those that a partition would be in without one node and with another. Either may be empty.
func (pl planner) zones(p *Partition, without, with string) int {
	type place struct{ zone, node string }
	places := map[place]bool{}
	for _, id := range append(p.bound(), with) {
		if id == "" || id == without {
			continue
		}
		if zone := pl.node(id).Zone; zone != "" {
			places[place{zone: zone}] = true
		} else {
			places[place{node: id}] = true
		}
	}
	return len(places)
}

// count returns how many copies a node is to have.
func (pl planner) count(node string) (copies int) {
	for i := range pl.Partitions {
		if c := pl.Partitions[i].On(node); c != nil && pl.Partitions[i].keeps(c) {
			copies++
		}
	}
	return copies
}

func (n Node) fits(bytes int64, share float64) bool {
	return n.LimitBytes == 0 || float64(n.UsedBytes+bytes) <= share*float64(n.LimitBytes)
}

// unsettled reports whether a node has a limit, and its use of memory is about to change.
func (pl planner) unsettled(n Node) bool {
	if n.LimitBytes == 0 {
		return false
	}
	listed := 0
	for i := range pl.Partitions {
		if c := pl.Partitions[i].On(n.ID); c != nil {
			if listed++; c.Joining {
				return true
			}
		}
	}
	return listed != n.Held || listed != pl.count(n.ID)
}

// sizes estimates each partition's memory, rather too high: each holder's is divided among its copies by their rows.
func (pl planner) sizes() []int64 {
	rows, sizes := map[string]int64{}, make([]int64, len(pl.Partitions))
	for i := range pl.Partitions {
		for _, node := range pl.Partitions[i].Voters() {
			rows[node] += pl.Reports[i].Rows + 1
		}
	}
	for i := range pl.Partitions {
		for _, node := range pl.Partitions[i].Voters() {
			sizes[i] = max(sizes[i], int64(float64(pl.node(node).UsedBytes)*float64(pl.Reports[i].Rows+1)/float64(rows[node])))
		}
	}
	return sizes
}

// rank orders false before true.
func rank(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
