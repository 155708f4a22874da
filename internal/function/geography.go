package function

import (
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sphere"
	"github.com/heddledb/heddle/internal/value"
)

var geographyFunctions = []overload{
	def("geopoint(float8, float8) geopoint", checked2(value.Point)),
	def("latitude(geopoint) float8", pure1(func(p value.Value) float64 { latitude, _ := p.Degrees(); return latitude })),
	def("longitude(geopoint) float8", pure1(func(p value.Value) float64 { _, longitude := p.Degrees(); return longitude })),
	def("distance <->(geopoint, geopoint) float8", pure2(sphere.Distance).confining(nearEachOther)),
	def("within_radius(geopoint, geopoint, float8) bool", strict(withinRadius).total().confining(
		whenTrue(func(args []*expr.Expr) []expr.Confinement { return nearEachOther(args, args[2]) }))),
	def("within_box(geopoint, float8, float8, float8, float8) bool", within("box_cells", func() regions[sphere.Box] { return boxOf })),
	def("within_polygon(geopoint, geopoint[]) bool", within("polygon_cells", rememberPolygons)),
}

var spansType = value.Bytea.Type().ArrayOf()

func withinRadius(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	return value.Boolean(value.Compare(value.Float(sphere.Distance(args[0], args[1])), args[2]) <= 0), nil
}

// nearEachOther confines each of two points to a circle about the other.
func nearEachOther(points []*expr.Expr, metres *expr.Expr) []expr.Confinement {
	if metres == nil {
		return nil
	}
	circle := pure2(sphere.CircleSpans)
	return []expr.Confinement{
		{Subject: points[0], Spans: circle.apply("circle_cells", spansType, points[1], metres)},
		{Subject: points[1], Spans: circle.apply("circle_cells", spansType, points[0], metres)},
	}
}

// whenTrue is for a boolean function, of which an upper bound says nothing.
func whenTrue(confine func(args []*expr.Expr) []expr.Confinement) confiner {
	return func(args []*expr.Expr, most *expr.Expr) []expr.Confinement {
		if most != nil {
			return nil
		}
		return confine(args)
	}
}

type region interface {
	Contains(point value.Value) bool
	Spans() value.Row
}

// regions gives the region that some arguments describe.
type regions[R region] func(args []value.Value) (R, error)

// within is the test of whether the first argument is in the region that the others describe. Each compiled
// call starts its own source of regions.
func within[R region](spansName string, start func() regions[R]) body {
	over := func(first int, result func(R, []value.Value) value.Value) body {
		return perCall(false, func() procedure {
			regionOf := start()
			return func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
				r, err := regionOf(args[first:])
				if err != nil {
					return value.Null, err
				}
				return result(r, args), nil
			}
		})
	}
	test := over(1, func(r R, args []value.Value) value.Value { return value.Boolean(r.Contains(args[0])) })
	spans := over(0, func(r R, _ []value.Value) value.Value { return value.List(r.Spans()) })
	return test.confining(whenTrue(func(args []*expr.Expr) []expr.Confinement {
		return []expr.Confinement{{Subject: args[0], Spans: spans.apply(spansName, spansType, args[1:]...)}}
	}))
}

func boxOf(sides []value.Value) (sphere.Box, error) {
	return sphere.NewBox(sides[0].Float(), sides[1].Float(), sides[2].Float(), sides[3].Float())
}

// maxRememberedVertices bounds the polygons that one compiled call keeps to some megabytes.
const maxRememberedVertices = 1 << 16

// rememberPolygons keeps more than the latest polygon, since one call may meet many in turn: those of a
// table of zones, or of all the subscriptions that differ only in their constants.
func rememberPolygons() regions[sphere.Polygon] {
	known, vertices := map[value.Row]sphere.Polygon{}, 0
	latest := remembering(func(ring value.Row) (sphere.Polygon, error) {
		if p, ok := known[ring]; ok {
			return p, nil
		}
		p, err := sphere.NewPolygon(ring)
		if err != nil {
			return p, err
		}
		if vertices += ring.Len(); vertices > maxRememberedVertices {
			clear(known)
			vertices = ring.Len()
		}
		known[value.Row(strings.Clone(string(ring)))] = p // the ring may be a small part of a row
		return p, nil
	})
	return func(args []value.Value) (sphere.Polygon, error) { return latest(args[0].List()) }
}
