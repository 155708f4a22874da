package placement

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// world is a cluster whose groups do as Steer says, a step at a time.
type world struct {
	*testing.T
	random *rand.Rand
	Cluster
	layout  *Layout
	groups  [][]Member
	created int
	moved   int  // copies enrolled so far
	modest  bool // nodes with no limit say that they use no memory
}

const (
	rowBytes  = 100
	baseBytes = 1000
)

func newWorld(t *testing.T, seed uint64, partitions, copies int, zones ...string) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 0)), Cluster: Cluster{Copies: copies, Reports: make([]Report, partitions)}}
	for _, zone := range zones {
		w.join(zone)
	}
	w.layout = Found(partitions, w.Cluster)
	for i, p := range w.layout.Partitions {
		w.groups = append(w.groups, nil)
		for _, node := range p.Founders {
			w.groups[i] = append(w.groups[i], Member{Node: node, Incarnation: FirstVersion, Voter: true})
		}
		w.Reports[i].Owner = p.Founders[0]
	}
	return w
}

func (w *world) join(zone string) string {
	w.created++
	w.Nodes = append(w.Nodes, Node{ID: fmt.Sprint("n", w.created), Zone: zone, Health: Steady})
	return w.Nodes[len(w.Nodes)-1].ID
}

// alive reports whether a member's node is up, and still has that copy.
func (w *world) alive(index int, m Member) bool {
	c := w.layout.Partitions[index].On(m.Node)
	return w.node(m.Node).Health >= Up && c != nil && c.Incarnation == m.Incarnation
}

func (w *world) hasMajority(index int, members []Member) bool {
	lead := 0
	for _, m := range members {
		if m.Voter && w.alive(index, m) {
			lead++
		} else if m.Voter {
			lead--
		}
	}
	return lead > 0
}

// steer has a group take one step, and reports whether it did.
func (w *world) steer(i int) bool {
	report, members := &w.Reports[i], w.groups[i]
	before := *report
	if !w.hasMajority(i, members) {
		*report = Report{Rows: report.Rows}
		return false
	}
	for j, m := range members {
		if members[j].Health = w.node(m.Node).Health; !w.alive(i, m) {
			members[j].Health = Down
		}
	}
	electable := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !m.Voter || m.Health < Up })
	if !slices.ContainsFunc(electable, func(m Member) bool { return m.Node == report.Owner }) {
		report.Owner = electable[w.random.IntN(len(electable))].Node
	}
	action, whom, settled := w.layout.Steer(i+1, report.Owner, members)
	if settled {
		report.Settled = w.layout.Version
	}
	switch at := slices.Index(members, whom); action {
	case Enrol:
		w.groups[i] = append(members, whom)
		w.moved++
	case Promote:
		members[at].Voter = true
	case Dismiss:
		rest := slices.Delete(slices.Clone(members), at, at+1)
		if !w.hasMajority(i, rest) {
			return false
		}
		w.groups[i] = rest
	case HandOver:
		report.Owner = whom.Node
	}
	return action != Rest || *report != before
}

// plan takes the next layout, and checks that no node drops a copy that is still in its group.
func (w *world) plan() bool {
	for j := range w.Nodes {
		n := &w.Nodes[j]
		n.UsedBytes, n.Held = baseBytes, 0
		for i, p := range w.layout.Partitions {
			if p.On(n.ID) != nil {
				n.UsedBytes, n.Held = n.UsedBytes+rowBytes*w.Reports[i].Rows, n.Held+1
			}
		}
		if w.modest && n.LimitBytes == 0 {
			n.UsedBytes = 0
		}
	}
	before, _ := json.Marshal(w.layout)
	next := Plan(w.layout, w.Cluster)
	if after, _ := json.Marshal(w.layout); string(after) != string(before) {
		w.Fatal("Plan changed its input")
	}
	if next == nil {
		return false
	}
	w.layout = next
	for i, members := range w.groups {
		for _, m := range members {
			if c := next.Partitions[i].On(m.Node); c == nil || c.Incarnation != m.Incarnation {
				w.Fatalf("%v is dropped while it is in the group of partition %d", m, i+1)
			}
		}
	}
	return true
}

func (w *world) settle() {
	w.Helper()
	for range 2000 {
		busy := w.plan()
		for i := range w.groups {
			busy = w.steer(i) || busy
		}
		if !busy {
			return
		}
	}
	w.Fatalf("it does not settle: %+v in %+v", w.layout, w.Cluster)
}

func (w *world) owned(node string) (count int) {
	for _, report := range w.Reports {
		if report.Owner == node {
			count++
		}
	}
	return count
}

func (w *world) held(node string) int { return planner{w.layout, w.Cluster}.count(node) }

// wantRight checks a settled cluster whose nodes are all up and have room.
func (w *world) wantRight() {
	w.Helper()
	zones := map[string]bool{}
	for _, n := range w.Nodes {
		zones[n.Zone] = true
	}
	for i, p := range w.layout.Partitions {
		if p.Moving() || len(w.groups[i]) != min(w.Copies, len(w.Nodes)) || w.Reports[i].Owner != p.Owner {
			w.Fatalf("partition %d is %+v, with the group %+v under %s, in %+v", i+1, p, w.groups[i], w.Reports[i].Owner, w.Nodes)
		}
		in := map[string]bool{}
		for _, m := range w.groups[i] {
			in[w.node(m.Node).Zone] = true
		}
		if len(in) != min(len(w.groups[i]), len(zones)) {
			w.Fatalf("partition %d is in the zones %v of %v", i+1, in, zones)
		}
	}
	for _, a := range w.Nodes {
		for _, b := range w.Nodes {
			if a.Zone == b.Zone && w.held(a.ID) > w.held(b.ID)+1 || len(zones) == 1 && w.owned(a.ID) > w.owned(b.ID)+2 {
				w.Fatalf("%s holds %d and owns %d, but %s %d and %d", a.ID, w.held(a.ID), w.owned(a.ID), b.ID, w.held(b.ID), w.owned(b.ID))
			}
		}
	}
}

// disturb does something to the cluster, unless it would cost a partition its majority for good.
func (w *world) disturb(zone func() string) {
	at := w.random.IntN(len(w.Nodes))
	switch n := &w.Nodes[at]; w.random.IntN(7) {
	case 0:
		if len(w.Nodes) < 9 {
			w.join(zone())
		}
	case 1:
		if _, spared := w.layout.Spares(n.ID, w.Cluster); spared && len(w.Nodes) > 1 {
			w.Nodes = slices.Delete(w.Nodes, at, at+1)
		}
	case 2:
		n.Health = Lost + Health(w.random.IntN(int(Steady)))
	case 3:
		n.Health, n.Draining = Steady, w.random.IntN(3) == 0
	case 4:
		if next, err := w.layout.Move(1+w.random.IntN(len(w.groups)), "", n.ID); err == nil {
			w.layout = next
		}
	case 5:
		w.layout = w.layout.Pause(w.random.IntN(3) == 0)
	case 6:
		w.Reports[w.random.IntN(len(w.groups))].Load = float64(w.random.IntN(1000))
	}
}

func TestSettlesRightAfterAnything(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		spread := random.IntN(4)
		zone := func() string { return []string{"", "x", "y", "z"}[min(spread, 1)+random.IntN(max(spread, 1))] }
		zones := make([]string, 1+random.IntN(5))
		for i := range zones {
			zones[i] = zone()
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed, 1+random.IntN(12), 1+random.IntN(4), zones...)
			for range 30 {
				w.disturb(zone)
				for range random.IntN(30) {
					if i := random.IntN(len(w.groups) + 2); i < len(w.groups) {
						w.steer(i)
					} else {
						w.plan()
					}
				}
			}
			w.settle()
			for i := range w.Nodes {
				w.Nodes[i].Health, w.Nodes[i].Draining = Steady, false
			}
			for i := range w.Reports {
				w.Reports[i].Load = 0
			}
			w.layout = w.layout.Rebalance()
			w.settle()
			w.wantRight()
			if w.layout.Asked {
				t.Error("the rebalance is not over")
			}
		})
	}
}

func TestFirstLayoutNeedsNoMove(t *testing.T) {
	for nodes := 1; nodes < 10; nodes++ {
		w := newWorld(t, 0, 8, 3, make([]string, nodes)...)
		if w.settle(); w.layout.Version != FirstVersion {
			t.Errorf("%d nodes went on to %+v", nodes, w.layout)
		}
		w.wantRight()
	}
}

func TestNewNodeGetsItsShareAndNoMore(t *testing.T) {
	w := newWorld(t, 0, 8, 3, "", "", "")
	added := w.join("")
	if w.settle(); w.moved != 6 || w.held(added) != 6 || w.owned(added) != 2 {
		t.Errorf("after %d moves it holds %d and owns %d", w.moved, w.held(added), w.owned(added))
	}
}

func TestNodeThatIsDown(t *testing.T) {
	w := newWorld(t, 0, 8, 3, "", "", "", "")
	w.settle()
	before, n := slices.Clone(w.Reports), &w.Nodes[0]
	for _, n.Health = range []Health{Down, Up} {
		if w.settle(); w.owned(n.ID) != 0 {
			t.Errorf("it owns %d in health %d", w.owned(n.ID), n.Health)
		}
	}
	n.Health = Steady
	if w.settle(); w.moved != 0 || !slices.Equal(w.Reports, before) {
		t.Errorf("after %d moves the owners are %v, and were %v", w.moved, w.Reports, before)
	}
	n.Health, w.layout = Lost, w.layout.Pause(true)
	if w.settle(); w.moved != 0 {
		t.Errorf("%d moves while paused", w.moved)
	}
	w.layout = w.layout.Pause(false)
	if w.settle(); w.moved != 6 || w.held(n.ID) != 0 {
		t.Errorf("after %d moves a lost node holds %d", w.moved, w.held(n.ID))
	}
}

func TestFullNodesShedAndAreNotGivenItBack(t *testing.T) {
	for seed := range uint64(50) {
		w := newWorld(t, seed, 8, 2, "", "", "", "", "")
		w.modest = seed%2 == 0
		for i := range w.Reports {
			w.Reports[i].Rows = 1 + w.random.Int64N(1<<w.random.IntN(10))
		}
		for i := range w.Nodes[2:] { // the first two can take everything
			w.Nodes[2+i].LimitBytes = 2*baseBytes + w.random.Int64N(500*rowBytes)
		}
		w.settle()
		for _, n := range w.Nodes {
			if !n.fits(0, fullShare) {
				t.Errorf("seed %d: %+v is still full", seed, n)
			}
		}
		for i := range w.Nodes {
			w.Nodes[i].LimitBytes = 0
		}
		if w.settle(); w.held("n5") < 3 {
			t.Errorf("seed %d: with its limit lifted a node holds %d", seed, w.held("n5"))
		}
	}
}

func TestHotPartitionsAreParted(t *testing.T) {
	w := newWorld(t, 0, 9, 3, "", "", "")
	var hot []int
	for i, report := range w.Reports {
		if report.Owner == "n1" {
			hot = append(hot, i)
		}
	}
	var version uint64
	for round := range 50 {
		for i := range w.Reports {
			if w.Reports[i].Load = 5 + 10*w.random.Float64(); slices.Contains(hot, i) {
				w.Reports[i].Load *= 10
				w.Reports[i].Load += 500
			}
		}
		if w.settle(); round == 0 {
			version = w.layout.Version
		}
	}
	owners := []string{w.Reports[hot[0]].Owner, w.Reports[hot[1]].Owner, w.Reports[hot[2]].Owner}
	if slices.Sort(owners); len(slices.Compact(owners)) != 3 || w.layout.Version != version {
		t.Errorf("their owners are %v, and noise took the layout from version %d to %d", owners, version, w.layout.Version)
	}
}

func TestMoveByHandStays(t *testing.T) {
	w := newWorld(t, 0, 4, 1, "", "")
	for partition := 1; partition <= 4; partition++ {
		next, err := w.layout.Move(partition, "", "n2")
		if err != nil {
			t.Fatal(err)
		}
		w.layout = next
	}
	if _, err := w.layout.Move(1, "", "n1"); !errors.Is(err, ErrMoving) {
		t.Errorf("a second move gave %v", err)
	}
	if w.settle(); w.owned("n2") != 4 || w.held("n1") != 0 {
		t.Errorf("the layout is %+v", w.layout)
	}
	if partition, spared := w.layout.Spares("n2", w.Cluster); spared || partition != 1 {
		t.Error("the only holder can be spared")
	}
}
