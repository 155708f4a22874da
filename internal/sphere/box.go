package sphere

import (
	"cmp"
	"math"

	"github.com/golang/geo/r1"
	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Box is the points between two parallels and two meridians, those included. It runs eastwards from its
// west side, across the date line if that is greater than its east side.
type Box struct{ south, west, north, east float64 }

// NewBox returns the box with the given sides, in degrees.
func NewBox(south, west, north, east float64) (Box, error) {
	if err := cmp.Or(value.CheckDegrees(south, west), value.CheckDegrees(north, east)); err != nil {
		return Box{}, err
	}
	if south > north {
		return Box{}, sqlerr.New(sqlerr.InvalidParameterValue, "the south of a box, %v, is above its north, %v", south, north).
			WithHint("The sides are in the order south, west, north, east.")
	}
	return Box{south, west, north, east}, nil
}

// Contains reports whether a geopoint is in b. A pole is on every meridian, and the date line on two.
func (b Box) Contains(point value.Value) bool {
	latitude, longitude := point.Degrees()
	switch {
	case latitude < b.south || latitude > b.north:
		return false
	case math.Abs(latitude) == 90 || longitude == 180 && b.west == -180:
		return true
	case b.west > b.east:
		return longitude >= b.west || longitude <= b.east
	}
	return longitude >= b.west && longitude <= b.east
}

// Spans returns spans of keys, as in expr.Confinement, that hold every point of b.
func (b Box) Spans() value.Row {
	width := b.east - b.west
	if width < 0 {
		width += 360
	}
	middle := math.Remainder(radians(b.west+width/2), 2*math.Pi)
	latitudes := r1.Interval{Lo: radians(b.south), Hi: radians(b.north)}
	return cover(roughRect{s2.Rect{
		Lat: latitudes.Expanded(marginRadians).Intersection(s2.FullRect().Lat),
		Lng: s1.IntervalFromPointPair(middle, middle).Expanded(radians(width/2) + marginRadians),
	}})
}

func radians(degrees float64) float64 { return degrees * math.Pi / 180 }

// roughRect meets a cell if it meets the cell's bounds. That is quicker than the exact test, and takes in
// all the cells at a pole, any of which may be the pole's own.
type roughRect struct{ s2.Rect }

func (r roughRect) IntersectsCell(cell s2.Cell) bool { return r.Intersects(cell.RectBound()) }
