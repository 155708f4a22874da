package sphere

import (
	"math"
	"slices"

	"github.com/golang/geo/s2"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxVertices is enough for a country's border, and keeps the checking of a ring to tens of milliseconds.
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

func crossesItself(loop *s2.Loop) bool {
	index := s2.NewShapeIndex()
	index.Add(loop)
	query := s2.NewCrossingEdgeQuery(index)
	for i := range loop.NumEdges() {
		const ownAndNeighbours = 3
		if len(query.Crossings(loop.Vertex(i), loop.Vertex(i+1), loop, s2.CrossingTypeAll)) > ownAndNeighbours {
			return true
		}
	}
	return false
}

func invalidRing(fault string) error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "the ring of a polygon %s", fault)
}
