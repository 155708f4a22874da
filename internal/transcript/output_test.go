package transcript

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// letOut returns the ids that a kind of OUTPUT has given of the events in some periods, of which the last is open.
func letOut(kind string, periods [][]string) string {
	var ids []string
	for i, period := range periods {
		switch closed := i < len(periods)-1; {
		case len(period) == 0:
		case kind == "first":
			ids = append(ids, period[0])
		case kind == "last" && closed:
			ids = append(ids, period[len(period)-1])
		case closed:
			ids = append(ids, period...)
		}
	}
	return strings.Join(ids, ", ")
}

func TestOutputOfEventsFollowsItsPeriods(t *testing.T) {
	t.Parallel()
	random, db := rand.New(rand.NewPCG(7, 8)), openEmbedded(t, true)
	db.rows("", "CREATE STREAM s (id int)")
	kinds := []string{"all", "first", "last"}
	for _, kind := range kinds {
		const create = "CREATE STREAM %s_%s WITH (retention = '1 day') AS SELECT id FROM s OUTPUT %[1]s EVERY 3 %[2]s"
		db.rows("", fmt.Sprintf(create, kind, "seconds")+"; "+fmt.Sprintf(create, kind, "events"))
	}
	db.rows("", "ADVANCE CLOCK BY INTERVAL '1 second'") // periods count from the first event
	timed, counted, seconds := [][]string{nil}, [][]string{nil}, 0
	for id := 0; id < 60 && !t.Failed(); db.sometimesRestart(random) {
		if id > 0 && random.IntN(3) == 0 {
			leap := 1 + random.IntN(2)*random.IntN(7)
			db.rows("", fmt.Sprintf("ADVANCE CLOCK BY INTERVAL '%d seconds'", leap))
			for seconds += leap; len(timed) <= seconds/3; {
				timed = append(timed, nil)
			}
		} else {
			db.rows("", fmt.Sprintf("INSERT INTO s VALUES (%d)", id))
			timed[len(timed)-1] = append(timed[len(timed)-1], fmt.Sprint(id))
			counted[id/3] = append(counted[id/3], fmt.Sprint(id))
			if id++; id%3 == 0 {
				counted = append(counted, nil)
			}
		}
		for _, kind := range kinds {
			db.expect("TABLE "+kind+"_seconds ORDER BY 1", letOut(kind, timed))
			db.expect("TABLE "+kind+"_events ORDER BY 1", letOut(kind, counted))
		}
	}
}

func TestOutputOfARelationSamplesIt(t *testing.T) {
	t.Parallel()
	random, db := rand.New(rand.NewPCG(9, 10)), openEmbedded(t, true)
	const query = "SELECT k, sum(n) FROM s#time(4 sec) GROUP BY k"
	db.rows("", `CREATE STREAM s (k int, n int);
		CREATE MATERIALIZED VIEW present AS `+query+`;
		CREATE MATERIALIZED VIEW by_last AS `+query+` OUTPUT LAST EVERY 3 sec;
		CREATE MATERIALIZED VIEW by_first AS `+query+` OUTPUT FIRST EVERY 3 sec;
		CREATE STREAM snapshots WITH (retention = '1 day') AS `+query+` OUTPUT SNAPSHOT EVERY 3 sec`)
	const keys = 3
	var present, last, first [keys]string
	var changed [keys]bool
	var snapshots []string
	observe := func() {
		for k := range keys {
			row := db.rows("", fmt.Sprint("SELECT * FROM present WHERE k = ", k))
			if row != present[k] && !changed[k] {
				first[k], changed[k] = row, true
			}
			present[k] = row
		}
	}
	list := func(rows []string) string {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return row == "" })
		return strings.Join(slices.Sorted(slices.Values(rows)), ", ")
	}
	for step, second := 0, 0; step < 120 && !t.Failed(); step++ {
		if step == 0 || random.IntN(2) == 0 {
			db.rows("", fmt.Sprintf("INSERT INTO s VALUES (%d, %d)", random.IntN(keys), 1+random.IntN(3)))
			observe()
		} else {
			db.rows("", "ADVANCE CLOCK BY INTERVAL '1 second'")
			observe() // rows that leave as a period ends do so within it
			if second++; second%3 == 0 {
				last, first, changed, snapshots = present, present, [keys]bool{}, append(snapshots, present[:]...)
			}
		}
		db.sometimesRestart(random)
		db.expect("TABLE by_last ORDER BY 1", list(last[:]))
		db.expect("TABLE by_first ORDER BY 1", list(first[:]))
		db.expect("TABLE snapshots ORDER BY 1, sum::text", list(snapshots))
	}
}

// sometimesRestart also makes checkpoints, so that state comes back from those, from the log and from both.
func (e *embedded) sometimesRestart(random *rand.Rand) {
	if random.IntN(8) == 0 {
		e.rows("", "CHECKPOINT")
	}
	if random.IntN(12) == 0 {
		e.restart()
	}
}
