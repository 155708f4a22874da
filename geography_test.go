package heddle_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

// globe makes points and regions of every size, gathered where geography goes wrong.
type globe struct{ *rand.Rand }

func (g globe) spot() (latitude, longitude float64) {
	spot := [][2]float64{{90, 0}, {-90, 0}, {0, 180}, {65, -180}, {0, 0}, {48.1, 11.6}}[g.IntN(6)]
	return spot[0], spot[1]
}

func (g globe) degrees() float64 { return []float64{0, 1e-7, 0.01, 5, 179}[g.IntN(5)] * g.Float64() }

func onGlobe(latitude, longitude float64) (float64, float64) {
	if math.Abs(latitude) > 90 { // over the pole
		latitude, longitude = math.Copysign(180, latitude)-latitude, longitude+180
	}
	return latitude, math.Remainder(longitude, 360)
}

func pointText(latitude, longitude float64) string {
	latitude, longitude = onGlobe(latitude, longitude)
	return fmt.Sprintf("(%v,%v)", latitude, longitude)
}

func (g globe) point() string {
	latitude, longitude := g.spot()
	return pointText(latitude+g.degrees()-g.degrees(), longitude+g.degrees()-g.degrees())
}

// test returns a condition on the point p, and its arguments.
func (g globe) test() (string, []any) {
	latitude, longitude := g.spot()
	switch metres := g.degrees() * 111_000; g.IntN(5) {
	case 0:
		return "within_radius(p, $1, $2)", []any{g.point(), metres}
	case 1:
		return []string{"distance($1, p) <= $2", "$2 > p <-> $1"}[g.IntN(2)], []any{g.point(), metres}
	case 2:
		size := 1e-7 + g.degrees()/4
		ring := []string{pointText(latitude+size, longitude), pointText(latitude, longitude+size),
			pointText(latitude-size, longitude), pointText(latitude, longitude-size)}
		if math.Abs(latitude) == 90 {
			ring = []string{pointText(latitude+size, 10), pointText(latitude+size, 130), pointText(latitude+size, -110)}
		} else if latitude+size > 89 {
			ring = ring[1:]
		}
		return "within_polygon(p, $1)", []any{ring}
	}
	return "within_box(p, $1, $2, $3, $4)", []any{
		max(latitude-g.degrees(), -90), math.Remainder(longitude-g.degrees(), 360),
		min(latitude+g.degrees(), 90), math.Remainder(longitude+g.degrees(), 360),
	}
}

func column[T any](t *testing.T, db *heddle.DB, sql string, args ...any) (rows []T) {
	t.Helper()
	for row, err := range heddle.Query[T](t.Context(), db, sql, args...) {
		must(t, err)
		rows = append(rows, row)
	}
	return rows
}

// No index sees through CASE, so that is the plain twin of a test.
func unindexed(test string) string { return "CASE WHEN " + test + " THEN true END" }

func TestIndexedRegionsEqualScans(t *testing.T) {
	for seed, c := range []struct{ index, point, also string }{
		{"USING gist (p)", "p", ""},
		{"(class, p)", "p", " AND class = 1 AND id >= 0"},
		{"(geopoint(latitude(p), longitude(p)))", "geopoint(latitude(p), longitude(p))", " AND class IN (0, 2)"},
	} {
		g := globe{rand.New(rand.NewPCG(uint64(seed), 1))}
		db := open(t, heddle.Config{}, `CREATE TABLE t (id int PRIMARY KEY, class int, p geopoint);
			INSERT INTO t VALUES (-1, 1, NULL); CREATE INDEX near ON t `+c.index)
		move := func() {
			for id := range 400 {
				run(t, db, "INSERT INTO t VALUES ($1, $1 % 3, $2) ON CONFLICT (id) DO UPDATE SET p = $2", id, g.point())
			}
		}
		move()
		var checks []func() (rows int)
		for range 100 {
			test, args := g.test()
			test = strings.NewReplacer("(p,", "("+c.point+",", " p)", " "+c.point+")", " p ", " "+c.point+" ").Replace(test) + c.also
			checks = append(checks, watchRegion(t, db, test, args))
		}
		move()
		if filled := len(slices.DeleteFunc(checks, func(check func() int) bool { return check() == 0 })); filled < 50 {
			t.Errorf("only %d regions hold a point", filled)
		}
	}
}

// watchRegion subscribes to a test, and returns a check of the subscription and of the index against a scan.
func watchRegion(t *testing.T, db *heddle.DB, test string, args []any) func() int {
	const query = "SELECT id FROM t WHERE "
	if plan := strings.Join(column[string](t, db, "EXPLAIN "+query+test, args...), "\n"); !strings.Contains(plan, "_cells(") {
		t.Fatalf("no index serves %s:\n%s", test, plan)
	}
	s, err := heddle.Subscribe[int](t.Context(), db, query+test, heddle.SubscribeOptions{KeepRows: true}, args...)
	must(t, err)
	t.Cleanup(s.Close)
	return func() int {
		scanned := column[int](t, db, query+unindexed(test)+" ORDER BY p DESC, id DESC", args...)
		if got := column[int](t, db, query+test+" ORDER BY p DESC, id DESC", args...); !slices.Equal(got, scanned) {
			t.Fatalf("%s %v: the index gives %v, and a scan %v", test, args, got, scanned)
		}
		wantToReach(t, s, scanned)
		return len(scanned)
	}
}

// wantToReach reads commits until a subscription has the given rows. Only a failure waits for the deadline.
func wantToReach(t *testing.T, s *heddle.Subscription[int], rows []int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	slices.Sort(rows)
	for _, err := range s.Commits(ctx) {
		if err != nil {
			t.Fatalf("the subscription has %v, not %v: %v", s.Rows(), rows, err)
		}
		if kept := s.Rows(); len(kept) == len(rows) && slices.Equal(slices.Sorted(slices.Values(kept)), rows) {
			return
		}
	}
}

func TestSpatialJoinsEqualNestedLoops(t *testing.T) {
	g := globe{rand.New(rand.NewPCG(2, 2))}
	db := open(t, heddle.Config{}, `CREATE TABLE t (id int PRIMARY KEY, p geopoint); CREATE INDEX ON t (p);
		CREATE TABLE z (id int PRIMARY KEY, center geopoint, metres float8);
		INSERT INTO t VALUES (999, NULL);
		INSERT INTO z VALUES (-1, NULL, 1), (-2, '(0,0)', NULL), (-3, '(0,0)', 'NaN'), (-4, '(0,0)', 'Infinity'), (-5, '(0,0)', -1)`)
	move := func() {
		for id := range 60 {
			run(t, db, "INSERT INTO t VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET p = $2", id, g.point())
			run(t, db, "INSERT INTO z VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET center = $2, metres = $3",
				id, g.point(), g.degrees()*111_000)
		}
	}
	move()
	const both, near = "SELECT coalesce(z.id, 999) * 1000 + coalesce(t.id, 998) FROM ", "within_radius(t.p, z.center, z.metres)"
	joins := [][2]string{
		{both + "t, z WHERE %s", near},
		{both + "z JOIN t ON t.id % 2 = z.id % 2 AND %s", "z.center <-> t.p < 500000"},
		{both + "t JOIN z ON %s", "within_box(t.p, -90, longitude(z.center), latitude(z.center), 170)"},
		{both + "t LEFT JOIN z ON z.id >= 0 AND %s", near},
		{both + "z LEFT JOIN t ON %s", near},
		{both + "t FULL JOIN z ON t.id % 2 = z.id % 2 AND %s", near},
		{"SELECT id FROM t WHERE NOT EXISTS (SELECT FROM z WHERE z.id BETWEEN 0 AND 9 AND %s)", near},
		{"SELECT id * 1000 + (SELECT count(*) FROM z WHERE %s) FROM t", near},
		{"SELECT a.id * 1000 + b.id FROM t a JOIN t b ON a.id < b.id AND %s", "distance(a.p, b.p) <= 1000"},
	}
	var kept []*heddle.Subscription[int]
	for _, join := range joins {
		kept = append(kept, subscribe[int](t, db, strings.Replace(join[0], "%s", join[1], 1), heddle.SubscribeOptions{KeepRows: true}))
	}
	move()
	for i, join := range joins {
		with := func(test string) []int {
			return column[int](t, db, strings.Replace(join[0], "%s", test, 1)+" ORDER BY 1")
		}
		looped := with(unindexed(join[1]))
		if len(looped) < 10 || !slices.Equal(with(join[1]), looped) {
			t.Errorf("%s differs from the %d rows of a nested loop", join, len(looped))
		}
		wantToReach(t, kept[i], looped)
	}
}
