package bench

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

const (
	tracks           = 100_000
	trackBytes       = 1024
	updatesPerSecond = 1650
	trackUpdates     = 15 * updatesPerSecond
	reporters        = 8
	viewers          = 1000
	tracksInView     = 100

	// The tracks are spread evenly over a square of the Pacific, across the date line.
	oceanSouth, oceanWest, oceanDegrees = -20.0, 160.0, 40.0
	stepDegrees                         = 0.02
)

// BenchmarkTracks moves 100,000 points of 1 KB in a durable server, by 1,650 single-row updates a second on a
// fixed schedule for 15 seconds. Each of 1,000 map viewers has its own connection over loopback TCP, and streams
// whole rows from a box that holds about 100 points, so an update reaches one viewer on average.
//
// A delay ends when a viewer has decoded the new row. It is measured from when the update was sent, which takes
// in the commit and its fsync, and from when it was due, so that a stall counts against every update it holds up.
func BenchmarkTracks(b *testing.B) {
	s := startServer(b, "--data", b.TempDir())
	o := &ocean{b: b, url: s.url, random: rand.New(rand.NewPCG(1, 1))}
	o.fill()
	streaming, stop := context.WithCancel(b.Context())
	var streams sync.WaitGroup
	defer streams.Wait()
	defer stop()
	audience := make([]*viewer, viewers)
	for i := range audience {
		v, conn := o.newViewer(), connect(b, s.url)
		audience[i] = v
		streams.Go(func() { v.watch(streaming, conn) })
		o.await(v)
	}

	o.move()

	var sinceSent, sinceDue []float64
	for _, v := range audience {
		for _, a := range o.await(v) {
			sinceSent = append(sinceSent, a.at.Sub(o.sent[a.update]).Seconds()*1000)
			sinceDue = append(sinceDue, a.at.Sub(o.due(a.update)).Seconds()*1000)
		}
	}
	for _, percent := range []int{50, 99} {
		b.ReportMetric(percentile(sinceSent, percent), fmt.Sprintf("ms-p%d-from-sent", percent))
		b.ReportMetric(percentile(sinceDue, percent), fmt.Sprintf("ms-p%d-from-due", percent))
	}
	b.ReportMetric(float64(len(sinceSent))/trackUpdates, "deliveries/update")
	b.ReportMetric(s.residentBytes(b)/1e6, "MB-resident")
}

type ocean struct {
	b      *testing.B
	url    string
	random *rand.Rand
	conn   *pgx.Conn

	latitudes, longitudes [tracks]float64

	start time.Time
	sent  [trackUpdates]time.Time
}

func wrap(longitude float64) float64 { return math.Remainder(longitude, 360) }

func (o *ocean) fill() {
	o.conn = connect(o.b, o.url)
	_, err := o.conn.Exec(o.b.Context(), `CREATE TABLE tracks (id int PRIMARY KEY, report int, position geopoint, details text);
		CREATE INDEX ON tracks USING gist (position)`)
	must(o.b, err)
	for id := range tracks {
		o.latitudes[id] = oceanSouth + o.random.Float64()*oceanDegrees
		o.longitudes[id] = wrap(oceanWest + o.random.Float64()*oceanDegrees)
	}
	_, err = o.conn.Exec(o.b.Context(), `INSERT INTO tracks SELECT id - 1, -1, geopoint(lat, lon), $3
		FROM unnest($1::float8[], $2::float8[]) WITH ORDINALITY t (lat, lon, id)`,
		o.latitudes[:], o.longitudes[:], strings.Repeat("x", trackBytes))
	must(o.b, err)
}

func (o *ocean) due(update int) time.Time {
	return o.start.Add(time.Duration(update) * time.Second / updatesPerSecond)
}

// move sends the updates. Each reporter has its own tracks and its own turns, and sends a track's details anew.
func (o *ocean) move() {
	conns := make([]*pgx.Conn, reporters)
	for i := range conns {
		conns[i] = connect(o.b, o.url)
	}
	group, ctx := errgroup.WithContext(o.b.Context())
	o.start = time.Now()
	for turn, conn := range conns {
		random, details := rand.New(rand.NewPCG(2, uint64(turn))), strings.Repeat("y", trackBytes)
		group.Go(func() (err error) {
			for update := turn; update < trackUpdates && err == nil; update += reporters {
				id := random.IntN(tracks/reporters)*reporters + turn
				o.latitudes[id] += random.NormFloat64() * stepDegrees
				o.longitudes[id] = wrap(o.longitudes[id] + random.NormFloat64()*stepDegrees)
				time.Sleep(time.Until(o.due(update)))
				o.sent[update] = time.Now()
				_, err = conn.Exec(ctx, "UPDATE tracks SET report = $2, position = geopoint($3, $4), details = $5 WHERE id = $1",
					id, update, o.latitudes[id], o.longitudes[id], details)
			}
			return err
		})
	}
	must(o.b, group.Wait())
}

// viewer folds the changes in one box into a result.
type viewer struct {
	query string

	mutex    sync.Mutex
	seen     map[int]track
	arrivals []arrival
	err      error
}

type track struct {
	report            int
	position, details string
}

type arrival struct {
	update int
	at     time.Time
}

func (o *ocean) newViewer() *viewer {
	side := oceanDegrees * math.Sqrt(float64(tracksInView)/tracks)
	south, west := oceanSouth+o.random.Float64()*(oceanDegrees-side), oceanWest+o.random.Float64()*(oceanDegrees-side)
	return &viewer{seen: map[int]track{}, query: fmt.Sprintf("SELECT * FROM tracks WHERE within_box(position, %v, %v, %v, %v)",
		south, wrap(west), south+side, wrap(west+side))}
}

func (v *viewer) watch(ctx context.Context, conn *pgx.Conn) {
	var op string
	var id int
	var t track
	rows, _ := conn.Query(ctx, "SUBSCRIBE ("+v.query+")") // ForEachRow reports its error
	_, err := pgx.ForEachRow(rows, []any{nil, &op, &id, &t.report, &t.position, &t.details}, func() error {
		now := time.Now()
		v.mutex.Lock()
		defer v.mutex.Unlock()
		if op == "delete" || op == "before" {
			delete(v.seen, id)
		} else if v.seen[id] = t; t.report >= 0 {
			v.arrivals = append(v.arrivals, arrival{t.report, now})
		}
		return nil
	})
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.err = err
}

// await waits until a viewer has what its query gives ad hoc, and returns its arrivals so far.
func (o *ocean) await(v *viewer) []arrival {
	var id int
	var t track
	want := map[int]track{}
	rows, _ := o.conn.Query(o.b.Context(), v.query) // ForEachRow reports its error
	_, err := pgx.ForEachRow(rows, []any{&id, &t.report, &t.position, &t.details}, func() error { want[id] = t; return nil })
	must(o.b, err)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		v.mutex.Lock()
		equal, arrivals, err := maps.Equal(v.seen, want), v.arrivals, v.err
		v.mutex.Unlock()
		if must(o.b, err); equal {
			return arrivals
		}
	}
	o.b.Fatalf("a viewer never came to the result of %s", v.query)
	return nil
}
