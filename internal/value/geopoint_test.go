package value

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/golang/geo/s2"
)

func TestPointsKeepTheirStoredForm(t *testing.T) {
	// The middle of S2's first face, and then the keys of two zeros.
	const want = "1000000000000001" + "8000000000000000" + "8000000000000000"
	if p, _ := Point(0, 0); hex.EncodeToString([]byte(p.bytes)) != want {
		t.Errorf("got %x, want %s", p.bytes, want)
	}
}

func TestPointsRoundTripAndSortByCell(t *testing.T) {
	random, typ := rand.New(rand.NewPCG(1, 1)), Geopoint.Type()
	var last Value
	var lastCell s2.CellID
	var y, x, lastY, lastX float64
	for i := range 2000 {
		if y, x = y+(random.Float64()-0.5)*1e-9, x+(random.Float64()-0.5)*1e-9; i%4 == 0 { // else mostly the same cell
			y, x = random.Float64()*178-89, random.Float64()*358-179
		}
		p, err := Point(y, x)
		if latitude, longitude := p.Degrees(); err != nil || latitude != y || longitude != x {
			t.Fatalf("(%v,%v) became (%v,%v): %v", y, x, latitude, longitude, err)
		}
		fromText, _ := ParseText(string(AppendText(nil, p, typ, time.UTC)), typ, time.UTC)
		fromJSON, _ := ParseText(string(AppendPointJSON(nil, p)), typ, time.UTC)
		fromBinary, _ := ParseBinary(AppendBinary(nil, p, typ), typ)
		if fromText != p || fromJSON != p || fromBinary != p || Pack(p).Get(0) != p {
			t.Fatalf("(%v,%v) does not survive its forms", y, x)
		}
		cell := s2.CellIDFromLatLng(s2.LatLngFromDegrees(y, x))
		want := cmp.Or(cmp.Compare(cell, lastCell), cmp.Compare(y, lastY), cmp.Compare(x, lastX))
		if i > 0 && (Compare(p, last) != want || bytes.Compare(AppendKey(nil, p), AppendKey(nil, last)) != want) {
			t.Fatalf("(%v,%v) and (%v,%v) are out of order", y, x, lastY, lastX)
		}
		last, lastCell, lastY, lastX = p, cell, y, x
	}
}

func TestBadPointsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "(1,2", "1,2", "(1,2,3)", "(,)", "(1,2)x", "POINT(1,2)", "POINT(1)", "POINT(1 2 3)", "LINE(1 2)",
		`{"lat":1}`, `{"lat":1,"lon":null}`, `{"lat":1,"lon":2`, "(91,0)", "(0,-180.1)", "(nan,0)", "(0,inf)",
	} {
		if _, err := ParseText(text, Geopoint.Type(), time.UTC); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
