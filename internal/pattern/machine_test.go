package pattern_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/pattern"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// generator writes random patterns.
type generator struct {
	*rand.Rand
	tags int
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

var correlations = []string{
	"k = T.k", "v > T.v", "v <= T.v * 2 - 1", "k = T.k, v >= T.v", "v between T.k and T.v", "T.v > v, v > T.k",
	"v > T.v + 1 or v < T.v - 1", "k = T.k, v = T.v or v < T.k", "k = T.k or v = T.v", "v <> T.v",
	"v > T.k, v < T.v * 1.5", "v >= T.k / 2::float8, v < T.v", "v not between T.k and T.v",
	"nullif(k, 0) is not distinct from nullif(T.k, 0)", "nullif(v, 0) < nullif(T.v, 1)",
}

// pattern returns one that may read some tags, and those that it adds.
func (g *generator) pattern(depth int, earlier []string) (text string, added []string) {
	period := g.pick("0", "1 sec", "2 sec", "3 sec")
	if depth == 0 && g.IntN(5) == 0 {
		return g.pick("timer:interval("+period+")", "timer:at(*, *, *, *, *, */3)"), nil
	} else if depth == 0 {
		g.tags++
		tag, filter := fmt.Sprint("t", g.tags), g.pick("", "", "v > 1")
		if earlier != nil {
			filter = strings.ReplaceAll(g.pick(correlations...), "T", g.pick(earlier...))
		}
		return fmt.Sprintf("%s=%s(%s)", tag, g.pick("a", "b", "c"), filter), []string{tag}
	}
	form := g.pick("every L", "every L -> R", "L -> R", "L and R", "L or R", "L and not R", "L until R", "[2] L",
		"[1:2] L until R", "L where timer:within(P)", "L where timer:withinmax(P, 2)", "L while (T.v < 4)",
		"every-distinct(T.v) L", "every-distinct(T.k, 2 sec) L")
	left, added := g.pattern(g.IntN(depth), earlier)
	if strings.Contains(form, "T") && added == nil {
		return left, nil
	}
	if strings.Contains(form, "->") {
		earlier = slices.Concat(earlier, added)
	}
	right, _ := g.pattern(depth-1, earlier)
	tag := strings.Join(added[:min(len(added), 1)], "")
	if strings.Contains(form, "until") || form[0] == '[' {
		added = nil
	}
	return strings.NewReplacer("L", "("+left+")", "R", "("+right+")", "P", period, "T", tag).Replace(form), added
}

// play gives the same random step to some rigs.
func (g *generator) play(id int, rigs ...*rig) {
	stream, k, v, millis := g.pick("a", "b", "c", ""), g.IntN(3), g.IntN(5), 500*g.IntN(4)
	for _, r := range rigs {
		if r.send(stream, id, k, v); stream == "" {
			r.advance(millis)
		}
	}
}

func TestRestartingChangesNothing(t *testing.T) {
	matches := 0
	for seed := range uint64(500) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
		text, _ := g.pattern(3, nil)
		text = g.pick("", "every ") + "(" + text + ")"
		steady, restarted := newRig(t, text), newRig(t, text)
		for id := 0; id < 30 && len(steady.Save()) < 300; id++ {
			restarted.load(restarted.Save())
			g.play(id, steady, restarted)
			pending, _ := steady.Size()
			restored, _ := restarted.Size()
			if !reflect.DeepEqual(steady.out, restarted.out) || !slices.Equal(steady.Held(), restarted.Held()) ||
				steady.Deadline() != restarted.Deadline() || pending != restored {
				t.Fatalf("seed %d, step %d: %s goes on differently after a restart", seed, id, text)
			}
		}
		matches += len(steady.out.Changes)
	}
	if matches < 1000 {
		t.Errorf("only %d matches", matches)
	}
}

// A test inside coalesce is one that no index can use.
func TestIndexesMissNothing(t *testing.T) {
	for seed, filter := range correlations {
		filter = strings.NewReplacer("T", "x", ", v", ") and (v").Replace(filter)
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}
		const form = "every x=a -> (every y=b(%s)) where timer:within(5 sec)"
		indexed := newRig(t, fmt.Sprintf(form, "("+filter+")"))
		walked := newRig(t, fmt.Sprintf(form, "coalesce(("+filter+"), false)"))
		for id := range 500 {
			g.play(id, indexed, walked)
		}
		if len(walked.out.Changes) == 0 || !reflect.DeepEqual(indexed.out, walked.out) {
			t.Errorf("%s: %d matches with an index, and %d without", filter, len(indexed.out.Changes), len(walked.out.Changes))
		}
	}
}

func TestWorkDoesNotGrowWithWhatWaits(t *testing.T) {
	for _, filter := range []string{
		"k = x.k", "v <= x.k", "v between x.k and x.k + 0.5", "k = x.v, v <= x.k",
		"v > x.k * 1e9 or v < x.k * 1.001", "v not between x.k * 1.001 and x.k * 1e9",
	} {
		work := func(waiting int) int {
			r := newRig(t, "every x=a -> b("+filter+") where timer:within(1 hour)")
			for i := range waiting {
				r.send("a", i, 10_000-i, 10_000)
			}
			before := pattern.Evaluations(r.Machine)
			if r.send("b", 0, 10_000, 10_000); len(r.out.Changes) == 0 {
				t.Errorf("%s: no match", filter)
			}
			return pattern.Evaluations(r.Machine) - before
		}
		if few, many := work(500), work(5000); few != many {
			t.Errorf("%s: %d evaluations with few waiting, and %d with many", filter, few, many)
		}
	}
}

func TestTheLimitHaltsBeforeStateRunsAway(t *testing.T) {
	const limit = 1000
	for _, text := range []string{
		"every a -> b", "every (every (every a))", "every x=a and b", "x=a until b", "every-distinct(x.id) x=a",
		"every a and every a and every a and every a -> b", "every a and every a and every a and every a",
		"every [100] x=a -> b", "a -> [1000000000] timer:interval(0)",
	} {
		r := newRig(t, text)
		pattern.SetLimit(r.Machine, limit)
		for id := 0; id < limit+10 && r.out.Halt == nil; id++ {
			r.out.Changes = nil
			r.send("a", id, 0, 0)
		}
		pending, _ := r.Size()
		if !sqlerr.Is(r.out.Halt, sqlerr.ProgramLimitExceeded) || pending > 0 || len(r.out.Changes) > limit+1 {
			t.Errorf("%s: %v, with %d pending and %d matches", text, r.out.Halt, pending, len(r.out.Changes))
		}
	}
}

func TestNothingLoopsAtOneInstant(t *testing.T) {
	for _, text := range []string{
		"every not a", "every timer:interval(0)", "every a where timer:within(0)", "timer:interval(0) until a",
		"(not a and not b) until c", "every (a or not b)", "every every not a",
	} {
		r := newRig(t, text)
		if len(r.out.Skipped) != 1 || len(r.out.Changes) != 0 || r.out.Halt != nil {
			t.Errorf("%s: %+v", text, r.out)
		}
	}
}

func TestAChangedPeriodKeepsWhatWaits(t *testing.T) {
	const form = "every x=a -> (timer:interval(%s) and not b(k = x.k))"
	old := newRig(t, fmt.Sprintf(form, "15 sec"))
	old.send("a", 1, 1, 0)
	old.advance(10_000)
	old.send("a", 2, 2, 0)
	for period, want := range map[string]int64{"20 SEC": 20_000, "5 sec": 10_000} {
		r := newRig(t, fmt.Sprintf(form, period))
		if r.definition.Traits().Kin != old.definition.Traits().Kin || r.definition.String() == old.definition.String() {
			t.Fatalf("%s and %s should be kin, but not the same", r.definition, old.definition)
		}
		if r.load(old.Save()); r.Deadline() != want*millisecond {
			t.Errorf("with %s the deadline is %d", period, r.Deadline())
		}
	}
}

const absence = "every r=a -> (timer:interval(15 min) and not b(k = r.k))"

// requests returns a function that sends a request, a millisecond after the last, and answers 99% of them later.
func requests(r *rig) func() {
	const keys, lag = 1 << 20, 100
	events := event(0, 0, 0)[:0]
	for i := range keys {
		events = append(events, event(i, i, 0)...)
	}
	i := lag
	return func() {
		r.out.Changes = r.out.Changes[:0]
		r.advance(1)
		r.Take(r.now, 0, events[i%keys:][:1], &r.out)
		if i%100 != 0 {
			r.Take(r.now, 1, events[(i-lag)%keys:][:1], &r.out)
		}
		i++
	}
}

func TestARequestAllocatesOnlyItsTag(t *testing.T) {
	request := requests(newRig(t, absence))
	if n := testing.AllocsPerRun(10_000, request); n > 2 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAbsence(b *testing.B) {
	request := requests(newRig(b, absence))
	for b.Loop() {
		request()
	}
}
