// Package sphere owns distances and regions on the globe, and the keys that a region's points can have.
// It knows no expressions and no indexes.
package sphere

import (
	"math"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/heddledb/heddle/internal/value"
)

const (
	// radiusMetres is the mean radius of the WGS 84 ellipsoid.
	radiusMetres = 6371008.8

	// maxCells is how many cells cover a region. Each costs a seek in a table or an entry for a subscription,
	// and with this many they take in about twice the region's area.
	maxCells = 8

	// marginRadians, about 60 cm, widens a region before it is covered. It is well above what rounding does
	// to a distance near the antipode or to a longitude near a pole, given that no cell is finer than maxLevel.
	marginRadians = 1e-7
	maxLevel      = 23
)

// Distance is the metres between two geopoints along a great circle.
func Distance(a, b value.Value) float64 {
	return vector(a).Distance(vector(b)).Radians() * radiusMetres
}

func vector(point value.Value) s2.Point {
	return s2.PointFromLatLng(s2.LatLngFromDegrees(point.Degrees()))
}

// CircleSpans returns spans of keys, as in expr.Confinement, that hold every point within some metres of
// a center. NaN is greater than any distance, as it is in SQL.
func CircleSpans(center value.Value, metres float64) value.Row {
	if math.IsNaN(metres) {
		return cover(s2.FullCap())
	}
	return cover(s2.CapFromCenterAngle(vector(center), s1.Angle(max(metres, 0)/radiusMetres+marginRadians)))
}

func cover(region s2.Region) value.Row {
	coverer := s2.RegionCoverer{MaxLevel: maxLevel, LevelMod: 1, MaxCells: maxCells}
	ends := make([]value.Value, 0, 2*maxCells)
	var end s2.CellID
	for _, cell := range coverer.CellUnion(region) {
		if cell.RangeMin() == end {
			ends = ends[:len(ends)-1] // it continues the span before it
		} else {
			ends = append(ends, value.String(value.CellKey(cell.RangeMin())))
		}
		end = cell.RangeMax().Next()
		ends = append(ends, value.String(value.CellKey(end)))
	}
	return value.Pack(ends...)
}
