package transcript

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// mixer runs random statements of every kind. Many are refused, which is no fault unless a bug is the cause.
type mixer struct {
	*embedded
	random *rand.Rand
	millis int
}

func (m *mixer) do(connection, form string) {
	statement := expand(m.random, form, 1+m.random.IntN(3))
	if a := m.run(connection, statement); strings.HasPrefix(a.code, "XX") || a.code == "40003" {
		m.t.Fatalf("%s: %s", statement, a.message)
	}
}

func (m *mixer) events() (stream, form string) {
	stream = string("aabbccd"[m.random.IntN(7)])
	return stream, fmt.Sprintf("INSERT INTO %s (at, k, v) VALUES (%d, <n>, <x>), (%[2]d - 500 * <i>, <n>, <x>)", stream, m.millis)
}

func (m *mixer) views() (all string) {
	for i := range 8 {
		a := m.run("", fmt.Sprint("TABLE mv", i))
		all += fmt.Sprintln(a.rows, a.code)
	}
	return all
}

func (m *mixer) step() {
	switch choice := m.random.IntN(100); {
	case choice < 35:
		m.do(m.events())
	case choice < 52:
		m.millis += []int{500, 1000, 2500, 7000}[m.random.IntN(4)]
		m.do("", fmt.Sprintf("ADVANCE CLOCK TO to_timestamp(%d / 1000.0)", m.millis))
	case choice < 80:
		m.do("", []string{"<Z>", "<D>", "<C>"}[choice%3])
	case choice < 88:
		_, events := m.events()
		m.do("", events+"; <Z>; "+[]string{"<D>", "<C>"}[choice%2]+"; "+events)
	case choice < 94:
		m.do("", []string{"DECLARE c<i> CURSOR FOR SUBSCRIBE (<Q>)", "FETCH ALL FROM c<i>", "<Q>"}[choice%3])
	case choice < 98:
		m.do("", "TABLE heddle.rules; TABLE heddle.subscriptions; TABLE heddle.window_contents; TABLE heddle.partial_matches")
	default:
		before := m.views()
		if m.restart(); m.views() != before {
			m.t.Fatalf("a restart changed the views from\n%sto\n%s", before, m.views())
		}
	}
}

func TestNestedQueriesSurviveChangesAndRestarts(t *testing.T) {
	seeds := uint64(8)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			storage := replica.Config{Dir: "data", FS: vfs.NewMem()}
			m := &mixer{embedded: &embedded{t: t, config: session.Config{ManualClock: true, Storage: storage}}}
			m.random = rand.New(rand.NewPCG(seed, 4))
			m.open()
			m.rows("", formSchema+"; ADVANCE CLOCK TO to_timestamp(0)")
			for range 12 {
				m.do("", "<D>")
			}
			for range 150 {
				m.step()
			}
			m.close()
			steady, shaken := newFollower(t), newFollower(t)
			for i, payload := range readLog(t, storage) {
				steady.apply(payload)
				if shaken.apply(payload); m.random.IntN(6) == 0 {
					shaken = shaken.restored()
				}
				if want, got := steady.checkpoint(), shaken.checkpoint(); !bytes.Equal(got, want) {
					t.Fatalf("after commit %d, %s", i+1, firstDifference(steady.Catalog(), got, want))
				}
			}
		})
	}
}
