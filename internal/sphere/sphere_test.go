package sphere

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/heddledb/heddle/internal/value"
)

const metresPerDegree = radiusMetres * math.Pi / 180

// point brings any coordinates onto the globe.
func point(latitude, longitude float64) value.Value {
	p, err := value.Point(max(-90, min(latitude, 90)), math.Remainder(longitude, 360))
	if err != nil {
		panic(err)
	}
	return p
}

func TestDistances(t *testing.T) {
	for _, c := range []struct {
		a, b    value.Value
		degrees float64
	}{
		{point(12, 34), point(12, 34), 0},
		{point(0, 0), point(1e-7, 0), 1e-7},
		{point(0, 179), point(0, -179), 2},
		{point(89, 20), point(88, -160), 3},
		{point(45, 0), point(45, 90), 60},
		{point(90, 0), point(0, 77), 90},
		{point(30, 40), point(-30, -140), 180},
	} {
		if got, want := Distance(c.a, c.b), c.degrees*metresPerDegree; math.Abs(got-want) > 1e-6 {
			t.Errorf("got %v metres, want %v", got, want)
		}
	}
}

type dice struct{ *rand.Rand }

// place is often at a pole, on the date line, or on an edge or corner of S2's cube.
func (d dice) place() (latitude, longitude float64) {
	latitude, longitude = d.Float64()*180-90, d.Float64()*360-180
	if d.IntN(2) == 0 {
		latitude = []float64{-90, 90, 0, 45, math.Asin(1/math.Sqrt(3)) * 180 / math.Pi}[d.IntN(5)]
	}
	if d.IntN(2) == 0 {
		longitude = float64(d.IntN(9)*45 - 180)
	}
	return latitude, longitude
}

// degrees is an angle from none at all up to most.
func (d dice) degrees(most float64) float64 {
	return []float64{0, most * d.Float64(), most * math.Pow(10, -14*d.Float64())}[d.IntN(3)]
}

func wantCovered(t *testing.T, spans value.Row, p value.Value, region any) {
	t.Helper()
	ends, key := spans.AppendValues(nil), value.String(string(value.AppendKey(nil, p)))
	if passed, _ := slices.BinarySearchFunc(ends, key, value.Compare); passed%2 == 0 || !slices.IsSortedFunc(ends, value.Compare) {
		latitude, longitude := p.Degrees()
		t.Fatalf("the spans of %v miss (%v,%v)", region, latitude, longitude)
	}
}

func TestCirclesCoverTheirRims(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 1))}
	for range 5000 {
		latitude, longitude := d.place()
		center := point(latitude, longitude)
		if d.IntN(4) == 0 {
			latitude, longitude = -latitude, longitude+180
		}
		rim := point(latitude+d.degrees(90)-d.degrees(90), longitude+d.degrees(180)-d.degrees(180))
		metres := Distance(center, rim)
		wantCovered(t, CircleSpans(center, metres), rim, []any{latitude, longitude, metres})
	}
}

func TestBoxesHoldAndCoverTheirSides(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(2, 2))}
	for range 5000 {
		latitude, longitude := d.place()
		south, north := max(latitude-d.degrees(90), -90), min(latitude+d.degrees(90), 90)
		west, east := longitude-d.degrees(179), longitude+d.degrees(179)
		box, err := NewBox(south, math.Remainder(west, 360), north, math.Remainder(east, 360))
		if err != nil {
			t.Fatal(err)
		}
		spans := box.Spans()
		for _, y := range []float64{south, latitude, north} {
			for _, x := range []float64{west, longitude, east} {
				if !box.Contains(point(y, x)) {
					t.Fatalf("%v lacks (%v,%v)", box, y, x)
				}
				wantCovered(t, spans, point(y, x), box)
			}
			if math.Abs(y) != 90 && (box.Contains(point(y, west-1e-9)) || box.Contains(point(y, east+1e-9))) {
				t.Fatalf("%v is too wide", box)
			}
		}
	}
}

// around returns points at an angle from a center, evenly spaced.
func around(center value.Value, degrees float64, n int) (ring []value.Value) {
	for _, v := range s2.RegularLoop(vector(center), s1.Angle(degrees)*s1.Degree, n).Vertices() {
		at := s2.LatLngFromPoint(v)
		ring = append(ring, point(at.Lat.Degrees(), at.Lng.Degrees()))
	}
	return ring
}

// A star's vertices are by turns on an outer circle and an inner one, so the rays to them lie within it.
func TestStarsInEitherWinding(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(3, 3))}
	for range 300 {
		center, size, n := point(d.place()), 1e-6+d.degrees(85), 6+2*d.IntN(40)
		ring, inner := around(center, size, n), around(center, size/2, n)
		for i := 0; i < n; i += 2 {
			ring[i] = inner[i]
		}
		if d.IntN(2) == 0 {
			slices.Reverse(ring)
		}
		p, err := NewPolygon(value.Pack(append(ring, ring[:d.IntN(2)]...)...))
		if err != nil {
			t.Fatal(err)
		}
		spans := p.Spans()
		for i, probe := range around(center, size*0.99, n) {
			if p.Contains(probe) != (i%2 == 1) || !p.Contains(center) {
				t.Fatalf("a star of %v degrees is wrong about ray %d of %d", size, i, n)
			}
			for _, q := range []value.Value{probe, ring[i], center} {
				if p.Contains(q) {
					wantCovered(t, spans, q, size)
				}
			}
		}
	}
}

func TestRingsThatCrossOrTouchAreRefused(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(4, 4))}
	for range 300 {
		n := 4 + d.IntN(200)
		ring := around(point(d.place()), 1e-3+d.degrees(80), n)
		i := d.IntN(n)
		if j := (i + 2 + d.IntN(n-3)) % n; d.IntN(2) == 0 {
			ring[i] = ring[j]
		} else {
			ring[i], ring[(i+1)%n] = ring[(i+1)%n], ring[i]
		}
		if _, err := NewPolygon(value.Pack(ring...)); err == nil {
			t.Fatalf("a ring of %d vertices with a fault at %d was accepted", n, i)
		}
	}
}

func BenchmarkRegions(b *testing.B) {
	center := point(48.1, 11.6)
	square, border := value.Pack(around(center, 1, 4)...), value.Pack(around(center, 1, maxVertices)...)
	for name, work := range map[string]func(){
		"circle spans": func() { CircleSpans(center, 5000) },
		"box spans":    func() { Box{48, 11, 48.3, 11.5}.Spans() },
		"square":       func() { _, _ = NewPolygon(square) },
		"border":       func() { _, _ = NewPolygon(border) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
