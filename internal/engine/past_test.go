package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

func TestSnapshotAtUndoesLaterCommits(t *testing.T) {
	const id = catalog.FirstUserID
	r := &catalog.Relation{
		ID: id, Schema: catalog.PublicSchema, Name: "t", Kind: catalog.Table,
		Columns: []catalog.Column{{Name: "k", Type: value.Int8.Type()}, {Name: "v", Type: value.Int8.Type()}},
		Indexes: []catalog.Index{{ID: id + 1, Unique: true, Parts: []catalog.IndexPart{{Slot: 0}}}, {ID: id + 2, Parts: []catalog.IndexPart{{Slot: 1}}}},
	}
	e, random := New(Config{Partition: 1, Now: func() time.Time { return time.Unix(0, 0) }}), rand.New(rand.NewPCG(1, 2))
	apply := func(steps ...Step) {
		if err := e.Apply(&Commit{Steps: steps}); err != nil {
			t.Fatal(err)
		}
	}
	work := func() Step {
		step := Step{Table: id, Empty: random.IntN(25) == 0}
		for _, k := range random.Perm(20)[:4] {
			w := table.Write{Key: string(value.AppendKey(nil, value.Int(int64(k))))}
			if random.IntN(3) > 0 {
				w = table.Write{Row: value.Pack(value.Int(int64(k)), value.Int(random.Int64N(5)))}
			}
			step.Writes = append(step.Writes, w)
		}
		return step
	}
	contents := func(s *Snapshot) (rows []value.Row) {
		held, _ := s.Table(r)
		for index := range r.Indexes {
			held.Scan(index, table.Span{}, false, func(row value.Row) bool { rows = append(rows, row); return true })
		}
		return append(rows, value.Pack(value.Int(int64(s.Position)), value.Int(int64(s.Cut.Of(1)))))
	}

	apply(Step{Catalog: &catalog.Change{Put: []*catalog.Relation{r}}})
	var states [][]value.Row // just before each decision
	for txn := range uint64(100) {
		apply(Step{Pact: &Pact{Stage: Prepare, Txn: txn, Work: &Commit{Steps: []Step{work()}}}})
		for range random.IntN(3) {
			apply(work())
		}
		states = append(states, contents(e.SnapshotAll()))
		apply(Step{Pact: &Pact{Stage: Follow, Txn: txn}})
		if followed := random.IntN(len(states)); !slices.Equal(contents(e.SnapshotAt(uint64(followed))), states[followed]) {
			t.Fatalf("after %d decisions, the state at %d is wrong", len(states), followed)
		}
	}
}
