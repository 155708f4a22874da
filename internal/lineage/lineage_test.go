package lineage

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/heddledb/heddle/internal/value"
)

// Sites write and tell each other in any order, and resolve each conflict by the toss of a coin.
func TestSitesComeToRestAtOneWrite(t *testing.T) {
	for seed := range uint64(2000) {
		random, sites := rand.New(rand.NewPCG(seed, 0)), make([]Version, 4)
		tell := func(from, to int) (changed bool) {
			own, other := sites[to], sites[from]
			switch choice := own.Choose(other); {
			case choice == Keep:
				sites[to] = own.Joined(other)
			case choice == Take:
				sites[to] = other.Joined(own)
			case random.IntN(2) == 0:
				sites[to] = own.Over(other)
			default:
				sites[to] = other.Over(own)
			}
			return !sites[to].Same(own)
		}
		for range 30 {
			at := random.IntN(len(sites))
			if tell(random.IntN(len(sites)), at); random.IntN(2) == 0 {
				sites[at] = sites[at].Next(fmt.Sprint(at), random.Int64N(100), "")
			}
		}
		for round, changed := 0, true; changed; round++ {
			if changed = false; round > 20 {
				t.Fatalf("seed %d: they do not come to rest", seed)
			}
			for at := range len(sites) - 1 {
				changed = tell(at, at+1) || changed
				changed = tell(at+1, at) || changed
			}
		}
		for _, v := range sites {
			if !v.Same(sites[0]) {
				t.Fatalf("seed %d: %v", seed, sites)
			}
		}
	}
}

func TestOnlyWritesThatHaveNotSeenEachOtherConflict(t *testing.T) {
	first := Initial("a").Next("a", 900, "")
	follower, rival := first.Next("b", 5, ""), Initial("a").Next("b", 5, "")
	if first.Choose(follower) != Take || follower.Choose(first) != Keep || first.Choose(rival) != Conflict || !follower.Origin.After(first.Origin) {
		t.Errorf("first %v, follower %v, rival %v", first, follower, rival)
	}
	if later := rival.Over(first).Next("c", 0, ""); !later.Lost(first.Origin) || later.Lost(rival.Origin) || follower.Lost(first.Origin) {
		t.Errorf("what has lost is forgotten in %v", later)
	}
}

func TestAVersionRemembersOnlyTheLatestSites(t *testing.T) {
	var v Version
	for site := range 3 * MaxSites {
		v = v.Next(fmt.Sprint(site), 0, "")
	}
	if len(v.Seen) != MaxSites || v.Knows("0") || !v.Knows(fmt.Sprint(2*MaxSites)) {
		t.Error(v)
	}
}

func TestTheStoredForm(t *testing.T) {
	for stored, v := range map[string]Version{
		"\x02\x01a\x07\x02hq\xd8\x04\x02\x05\x0223\x03ann\x02hq": {
			Origin: Write{"hq", 300}, Seen: []Sight{{Write{"a", 3}, true}, {Write{"hq", 300}, false}},
			Amendments: 2, Why: "23", Writer: "ann", Peer: "hq", Shared: true,
		},
		"\x00\x00\x00\x00\x00\x00\x00\x00": {Seen: []Sight{}},
	} {
		if got := Of(value.String(stored), "b"); v.Value().Str() != stored || !reflect.DeepEqual(got, v) {
			t.Errorf("%v is stored as %q, and %q read as %v", v, v.Value().Str(), stored, got)
		}
	}
}
