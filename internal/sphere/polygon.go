package sphere

import (
	"cmp"
	"math"
	"slices"

	"github.com/golang/geo/r1"
	"github.com/golang/geo/r3"
	"github.com/golang/geo/s2"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxVertices is enough for a country's border, and lets even the worst ring be checked in about a second.
	maxVertices = 10_000

	// negligibleRadians is an angle that only rounding tells from none.
	negligibleRadians = 1e-12
)

// Polygon is the smaller side of a ring of great-circle edges. A point on the ring may fall either way.
type Polygon struct{ loop *s2.Loop }

// NewPolygon returns the polygon with the given geopoints as its vertices, in either direction.
// A vertex may repeat the one before it, and the last may repeat the first.
func NewPolygon(ring value.Row) (Polygon, error) {
	vertices, err := verticesOf(ring)
	if err != nil {
		return Polygon{}, err
	}
	loop := s2.LoopFromPoints(vertices)
	if err := checkCorners(loop); err != nil {
		return Polygon{}, err
	}
	if crossesItself(loop) {
		return Polygon{}, invalidRing("crosses or touches itself")
	}
	switch turn := loop.TurningAngle(); { // a full turn, less the area to the left
	case math.Abs(turn) < negligibleRadians:
		return Polygon{}, invalidRing("halves the globe, so neither side is the smaller")
	case turn < 0:
		slices.Reverse(vertices)
		loop = s2.LoopFromPoints(vertices)
	}
	return Polygon{loop}, nil
}

// Contains reports whether a geopoint is in p.
func (p Polygon) Contains(point value.Value) bool { return p.loop.ContainsPoint(vector(point)) }

// Spans returns spans of keys, as in expr.Confinement, that hold every point of p.
func (p Polygon) Spans() value.Row { return cover(p.loop) }

func verticesOf(ring value.Row) ([]s2.Point, error) {
	if ring.Len() > maxVertices {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a polygon can have at most %d vertices", maxVertices)
	}
	vertices := make([]s2.Point, ring.Len())
	for i := range vertices {
		if ring.Get(i).IsNull() {
			return nil, invalidRing("has a NULL vertex")
		}
		vertices[i] = vector(ring.Get(i))
	}
	vertices = slices.Compact(vertices)
	if last := len(vertices) - 1; last > 0 && vertices[last] == vertices[0] {
		vertices = vertices[:last]
	}
	if len(vertices) < 3 {
		return nil, invalidRing("has fewer than 3 distinct vertices")
	}
	return vertices, nil
}

func checkCorners(loop *s2.Loop) error {
	for i := range loop.NumVertices() {
		switch a, b, c := loop.Vertex(i), loop.Vertex(i+1), loop.Vertex(i+2); {
		case a.Add(b.Vector).Norm() < negligibleRadians:
			return invalidRing("has an edge between opposite points of the globe")
		case s2.Angle(a, b, c) < negligibleRadians:
			return invalidRing("turns back along its own edge")
		}
	}
	return nil
}

// sweepAxis is askew, so that neither a parallel nor a meridian lies across it.
var sweepAxis = r3.Vector{X: 0.48, Y: 0.6, Z: 0.64}

// crossesItself tests the pairs of edges whose shadows on an axis overlap. Those are few, unless the ring is
// all long spikes, and even then this is far quicker than S2's index of edges.
func crossesItself(loop *s2.Loop) bool {
	type edge struct {
		s2.Edge
		shadow r1.Interval
		place  int
	}
	edges := make([]edge, loop.NumEdges())
	for i := range edges {
		e := loop.Edge(i)
		bulge := e.V0.Sub(e.V1.Vector).Norm2()/4 + negligibleRadians // at least how far an arc is from its chord
		edges[i] = edge{e, r1.IntervalFromPoint(e.V0.Dot(sweepAxis)).AddPoint(e.V1.Dot(sweepAxis)).Expanded(bulge), i}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.shadow.Lo, b.shadow.Lo) })
	for i, a := range edges {
		crosser := s2.NewEdgeCrosser(a.V0, a.V1)
		for _, b := range edges[i+1:] {
			if b.shadow.Lo > a.shadow.Hi {
				break
			}
			apart := max(a.place-b.place, b.place-a.place)
			if apart != 1 && apart != len(edges)-1 && crosser.CrossingSign(b.V0, b.V1) != s2.DoNotCross {
				return true
			}
		}
	}
	return false
}

func invalidRing(fault string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "the ring of a polygon %s", fault)
}
