package predicate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddledb/heddle/internal/table"
)

type numberedSpan struct {
	table.Span
	id int
}

func TestIntervalsAndTheirSnapshotsMatchAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	randomSpan := func() table.Span {
		key := func(n int) string { return fmt.Sprintf("%09d", n) } // longer than a Key's head
		from := random.IntN(3000)
		if random.IntN(100) == 0 {
			return table.Span{From: key(from)}
		}
		return table.Span{From: key(from), To: key(from + 1 + random.IntN(40))}
	}
	compare := func(tree Intervals[int, int], list []numberedSpan) {
		t.Helper()
		span := randomSpan()
		want := slices.DeleteFunc(slices.Clone(list), func(s numberedSpan) bool {
			return s.To != "" && s.To <= span.From || span.To != "" && span.To <= s.From
		})
		slices.SortFunc(want, func(a, b numberedSpan) int { return cmp.Or(cmp.Compare(a.From, b.From), a.id-b.id) })
		var got []int
		tree.Meeting(span, func(id, _ int) bool { got = append(got, id); return true })
		if !slices.EqualFunc(got, want, func(id int, s numberedSpan) bool { return id == s.id }) {
			t.Fatalf("%q meets %v, want %v", span, got, want)
		}
	}

	const growing = 5000
	var tree, snapshot Intervals[int, int]
	var list, listThen []numberedSpan
	for id := 1; id <= growing || len(list) > 0; id++ {
		if id <= growing && (len(list) == 0 || random.IntN(4) > 0) {
			list = append(list, numberedSpan{randomSpan(), id})
			tree.Insert(list[len(list)-1].Span, id, -id)
		} else {
			i := random.IntN(len(list))
			gone := list[i]
			list = slices.Delete(list, i, i+1)
			if v, again := tree.Delete(gone.From, gone.id), tree.Delete(gone.From, gone.id); v != -gone.id || again != 0 {
				t.Fatalf("deleting %v twice gave %d and %d", gone, v, again)
			}
		}
		if id%10 == 0 {
			compare(tree, list)
			compare(snapshot, listThen)
		}
		if id%170 == 0 {
			snapshot, listThen = tree.Snapshot(), slices.Clone(list)
		}
	}
	if !tree.Empty() {
		t.Error("something is left")
	}
}
