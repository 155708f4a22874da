package value

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/golang/geo/s2"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// A geopoint is held as three big-endian words: the S2 leaf cell that it lies in, then its latitude and its
// longitude as keys. So it compares as a string does, and the points of any cell are next to each other in
// an ordered index. This is a stored format.
const (
	latitudeAt  = 8
	longitudeAt = 16
	pointBytes  = 24
)

// CheckDegrees refuses a latitude or a longitude that is not on the globe.
func CheckDegrees(latitude, longitude float64) error {
	switch {
	case math.IsNaN(latitude) || math.Abs(latitude) > 90:
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "latitude %s is not between -90 and 90", appendFloat(nil, latitude, 64))
	case math.IsNaN(longitude) || math.Abs(longitude) > 180:
		return sqlerr.New(sqlerr.NumericValueOutOfRange, "longitude %s is not between -180 and 180", appendFloat(nil, longitude, 64))
	}
	return nil
}

// Point returns a geopoint. Each place has one form: the date line is at 180, and a pole at longitude 0.
func Point(latitude, longitude float64) (Value, error) {
	if err := CheckDegrees(latitude, longitude); err != nil {
		return Null, err
	}
	if math.Abs(latitude) == 90 {
		longitude = 0
	} else if longitude == -180 {
		longitude = 180
	}
	cell := s2.CellIDFromLatLng(s2.LatLngFromDegrees(latitude, longitude))
	b := binary.BigEndian.AppendUint64(make([]byte, 0, pointBytes), uint64(cell))
	return Value{kind: kindPoint, bytes: string(appendFloatKey(appendFloatKey(b, latitude), longitude))}, nil
}

// Degrees undoes the function Point.
func (v Value) Degrees() (latitude, longitude float64) {
	return floatOfKey(v.bytes[latitudeAt:]), floatOfKey(v.bytes[longitudeAt:])
}

func floatOfKey(key string) float64 {
	word := binary.BigEndian.Uint64([]byte(key[:8]))
	if word>>63 == 0 {
		return math.Float64frombits(^word)
	}
	return math.Float64frombits(word &^ (1 << 63))
}

// CellKey returns bytes that sort after the keys of the points in earlier leaf cells, and before all others.
func CellKey(leaf s2.CellID) string {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], uint64(leaf))
	return string(AppendKeyPrefix(make([]byte, 0, 2*len(word)+1), string(word[:])))
}

var geopointCodec = codec{
	parse:  func(s string, _ *time.Location) (Value, error) { return parsePoint(s) },
	append: func(dst []byte, v Value, _ *time.Location) []byte { return appendPoint(dst, v, "(", ",", ")") },
	parseBinary: func(b []byte) (Value, error) {
		return Point(math.Float64frombits(binary.BigEndian.Uint64(b)), math.Float64frombits(binary.BigEndian.Uint64(b[8:])))
	},
	appendBinary: func(dst []byte, v Value) []byte {
		latitude, longitude := v.Degrees()
		dst = binary.BigEndian.AppendUint64(dst, math.Float64bits(latitude))
		return binary.BigEndian.AppendUint64(dst, math.Float64bits(longitude))
	},
}

// AppendPointJSON appends a geopoint as a JSON object, which is also one of its text forms.
func AppendPointJSON(dst []byte, v Value) []byte {
	return appendPoint(dst, v, `{"lat":`, `,"lon":`, "}")
}

func appendPoint(dst []byte, v Value, opening, separator, closing string) []byte {
	latitude, longitude := v.Degrees()
	dst = appendFloat(append(dst, opening...), latitude, 64)
	return append(appendFloat(append(dst, separator...), longitude, 64), closing...)
}

func parsePoint(s string) (Value, error) {
	first, second := splitPoint(trimBlanks(s))
	latitude, badLatitude := parseFloat(first, Float8, 64)
	longitude, badLongitude := parseFloat(second, Float8, 64)
	if badLatitude != nil || badLongitude != nil {
		return Null, invalidText(s, Geopoint).WithHint("Write (latitude,longitude) or POINT(longitude latitude), in degrees.")
	}
	return Point(latitude.Float(), longitude.Float())
}

// splitPoint finds the coordinates in any of the text forms. If s is in none, one of them is empty.
func splitPoint(s string) (latitude, longitude string) {
	if strings.HasPrefix(s, "{") {
		var object struct{ Lat, Lon json.Number }
		if json.Unmarshal([]byte(s), &object) != nil {
			return "", ""
		}
		return string(object.Lat), string(object.Lon)
	}
	tag, rest, _ := strings.Cut(s, "(")
	switch inner, closed := strings.CutSuffix(rest, ")"); {
	case closed && tag == "":
		latitude, longitude, _ = strings.Cut(inner, ",")
	case closed && strings.EqualFold(trimBlanks(tag), "point"):
		inner = trimBlanks(inner)
		if gap := strings.IndexAny(inner, blanks); gap >= 0 {
			longitude, latitude = inner[:gap], inner[gap:]
		}
	}
	return latitude, longitude
}
