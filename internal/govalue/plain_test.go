package govalue

import (
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

func TestATimeTakesTheShortWayToTheSameValue(t *testing.T) {
	at := time.Date(2024, 3, 1, 0, 30, 0, 0, time.FixedZone("", 2*60*60))
	for _, to := range []value.Type{value.Timestamp.Type(), value.TimestampTZ.Type()} {
		encoder, err := NewEncoder[struct{ At time.Time }]([]value.Field{{Name: "at", Type: to}})
		if err != nil || !encoder.Plain() {
			t.Fatal(to, "has no short way", err)
		}
		got := make([]value.Value, 1)
		want, _ := Encode(at, to, time.UTC)
		if !encoder.Encode(&struct{ At time.Time }{at}, got, []int{0}) || got[0] != want {
			t.Errorf("as a %s it is %v, want %v", to, got[0].Instant(), want.Instant())
		}
	}
}
