package flow

import (
	"math/rand/v2"
	"testing"

	"github.com/heddledb/heddle/internal/value"
)

func TestGroupsAreFoundAsTheyComeAndGoWhateverTheirHashes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var all groups
	present := map[int64]*group{}
	for step := range 40_000 {
		n, filling := random.Int64N(300), step/4000%2 == 0
		spelling := []value.Value{value.Int(n), value.Null}
		hash := -uint64(n % 40 * 3) // which collide, and wrap around the end
		switch g, _ := all.find(hash, appendKeys(nil, spelling), spelling); {
		case g != present[n]:
			t.Fatalf("step %d found %v for %d, not %v", step, g, n, present[n])
		case g == nil && filling:
			present[n] = &group{row: value.Pack(spelling...)}
			all.insert(hash, present[n])
		case g != nil && (!filling || step%3 == 0):
			delete(present, n)
			all.remove(hash, g)
		}
		if all.count != len(present) || len(all.seats) > 16*(all.count+1) {
			t.Fatalf("step %d has %d groups in %d seats, and should have %d", step, all.count, len(all.seats), len(present))
		}
	}
}
