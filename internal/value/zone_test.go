package value

import (
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestLoadZone(t *testing.T) {
	noon := Instant(time.Date(2024, 7, 1, 12, 0, 0, 0, time.UTC))
	for name, want := range map[string]string{
		"utc":                        "UTC 2024-07-01 12:00:00+00",
		"AMERICA/port_OF_spain":      "America/Port_of_Spain 2024-07-01 08:00:00-04",
		"etc/gmt-14":                 "Etc/GMT-14 2024-07-02 02:00:00+14",
		"5.5":                        "<+05:30>-05:30 2024-07-01 17:30:00+05:30",
		"interval '-08:00'":          "<-08>+08 2024-07-01 04:00:00-08",
		"+05:30":                     "+05:30 2024-07-01 06:30:00-05:30",
		"abc5def":                    "ABC5DEF 2024-07-01 08:00:00-04",
		"CET-1CEST,M3.5.0,M10.5.0/3": "CET-1CEST,M3.5.0,M10.5.0/3 2024-07-01 14:00:00+02",
	} {
		zone, err := LoadZone(name)
		if err == nil {
			zone, err = LoadZone(zone.String())
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := zone.String() + " " + string(appendTimestampTZ(nil, noon, zone)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	for _, name := range []string{"", "mars", "Local", "200", "nan", "../UTC", "interval '1 day'"} {
		if _, err := LoadZone(name); !sqlerr.Is(err, sqlerr.InvalidParameterValue) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

type stoppedClock time.Time

func (c stoppedClock) TransactionTime() time.Time { return time.Time(c) }

func TestWordsThatReadTheClock(t *testing.T) {
	zone, _ := LoadZone("America/New_York")
	clock := stoppedClock(time.Date(2024, 11, 3, 5, 30, 0, 0, time.UTC)) // the first 01:30 of two
	for text, want := range map[string]string{
		"now":            "2024-11-03 01:30:00-04",
		"Yesterday":      "2024-11-02 00:00:00-04",
		"tomorrow 13:00": "2024-11-04 13:00:00-05",
	} {
		v, err := ParseMoment(text, TimestampTZ, zone, clock)
		if got := string(appendTimestampTZ(nil, v, zone)); got != want {
			t.Errorf("%s: got %s, %v, want %s", text, got, err, want)
		}
		if _, err := ParseText(text, Date.Type(), zone); !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			t.Errorf("%s without a clock: got %v", text, err)
		}
	}
}
