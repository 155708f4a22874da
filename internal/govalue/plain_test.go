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
		if err != nil || encoder.Packer([]int{1}, 3) == nil {
			t.Fatal(to, "has no short way", err)
		}
		var row value.Builder
		fits := encoder.Packer([]int{1}, 3).Pack(&struct{ At time.Time }{at}, &row)
		want, _ := Encode(at, to, time.UTC)
		if got := row.Row(); !fits || got != value.Pack(value.Null, want, value.Null) {
			t.Errorf("as a %s it is %v, want %v", to, got.Get(1).Instant(), want.Instant())
		}
	}
}
