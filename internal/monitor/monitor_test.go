package monitor

import (
	"math"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/meter"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRatesAndTimesAreOfTheirOwnPeriod(t *testing.T) {
	var meters meter.Set
	m := New(&meters, func() Levels { return Levels{Clients: 3} }, time.Unix(0, 0))
	sample := m.Sampler(time.Unix(0, 0))
	meters.Events.Add(100)
	meters.EventTimes.Observe(time.Second, 100)
	m.Tick(time.Unix(1, 0))
	meters.Events.Add(20)
	m.Tick(time.Unix(2, 0))

	live := map[string]float64{}
	for _, s := range m.Statistics(time.Unix(3, 0)) {
		live[s.Name] = s.Value
	}
	if live["events_total"] != 120 || live["events_per_second"] != 10 || !math.IsNaN(live["event_seconds_p50"]) || live["clients"] != 3 {
		t.Errorf("live: %v", live)
	}
	if s := sample(time.Unix(10, 0)); s.Value("events_per_second") != 12 || math.Abs(s.Value("event_seconds_p50")-1) > 0.125 {
		t.Errorf("the first sample: %v", s)
	}
	if s := sample(time.Unix(20, 0)); s.Value("events_per_second") != 0 {
		t.Errorf("the second sample: %v", s)
	}

	page := httptest.NewRecorder()
	m.Handler().ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	for _, line := range []string{
		"heddle_clients 3", "# TYPE heddle_events_total counter", "heddle_events_total 120", "heddle_event_seconds_sum 100",
		`heddle_event_seconds_bucket{le="0.268435456"} 0`, `heddle_event_seconds_bucket{le="1.073741824"} 100`,
	} {
		if !strings.Contains(page.Body.String(), "\n"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

// record opens an archive, and appends a sample for each second in a range, in which every statistic is that second.
func record(t *testing.T, path string, maxBytes int64, from, to int, names ...string) {
	a, err := OpenArchive(ArchiveConfig{File: path, MaxBytes: maxBytes})
	must(t, err)
	for n := from; n < to; n++ {
		must(t, a.Append(Sample{time.Unix(int64(n), 0), names, slices.Repeat([]float64{float64(n)}, len(names))}))
	}
	must(t, a.Close())
	if info, err := os.Stat(path); err != nil || info.Size() > maxBytes {
		t.Fatalf("the file is missing or too large: %v", err)
	}
}

func holds(t *testing.T, path, name string, want ...float64) {
	t.Helper()
	var got []float64
	must(t, ReadArchive(path, func(s Sample) error {
		if v := s.Value(name); v == float64(s.Time.Unix()) {
			got = append(got, v)
		} else if !math.IsNaN(v) {
			t.Errorf("%v at %v", v, s.Time)
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Errorf("%s is %v, want %v", name, got, want)
	}
}

// The sizes of an archive of two statistics with names of one letter.
const twoHeaderBytes, twoSlotBytes = 35, 36

func TestAnArchiveKeepsTheNewest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "archive")
	record(t, path, twoHeaderBytes+4*twoSlotBytes, 0, 3, "a", "b")
	holds(t, path, "a", 0, 1, 2)
	record(t, path, twoHeaderBytes+4*twoSlotBytes, 3, 7, "a", "b")
	holds(t, path, "b", 3, 4, 5, 6)
	record(t, path, twoHeaderBytes+3*twoSlotBytes, 7, 8, "a", "b")
	holds(t, path, "b", 5, 6, 7)
	record(t, path, 1000, 8, 9, "b", "c", "d")
	holds(t, path, "b", 5, 6, 7, 8)
	holds(t, path, "c", 8)
}

func TestACrashSpoilsOnlyTheSampleBeingWritten(t *testing.T) {
	const size = twoHeaderBytes + 4*twoSlotBytes
	for written, after := range map[int][]float64{2: {0, 1, 9}, 5: {2, 3, 4, 9}} {
		path := filepath.Join(t.TempDir(), "archive")
		record(t, path, size, 0, written, "a", "b")
		old, err := os.ReadFile(path)
		must(t, err)
		record(t, path, size, written, written+1, "a", "b")
		whole, err := os.ReadFile(path)
		must(t, err)
		for part := 8; part < twoSlotBytes-crcBytes; part += 8 {
			cut := twoHeaderBytes + written%4*twoSlotBytes + part
			must(t, os.WriteFile(path, slices.Concat(whole[:cut], old[min(cut, len(old)):]), 0o600))
			holds(t, path, "a", after[:len(after)-1]...)
			record(t, path, size, 9, 10, "a", "b")
			holds(t, path, "a", after...)
		}
	}
}

func TestOnlyADamagedArchiveIsWrittenOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "archive")
	must(t, os.WriteFile(path, []byte("somebody's notes"), 0o600))
	if _, err := OpenArchive(ArchiveConfig{File: path}); !sqlerr.Is(err, sqlerr.WrongObjectType) {
		t.Errorf("another kind of file: %v", err)
	}
	if _, err := OpenArchive(ArchiveConfig{File: filepath.Join(t.TempDir(), "missing", "archive")}); !sqlerr.Is(err, sqlerr.IOError) {
		t.Errorf("no directory: %v", err)
	}
	must(t, os.WriteFile(path, []byte(magic+strings.Repeat("\xff", 100)), 0o600))
	if err := ReadArchive(path, nil); !sqlerr.Is(err, sqlerr.DataCorrupted) {
		t.Errorf("a damaged header: %v", err)
	}
	record(t, path, 1000, 0, 1, "a")
	holds(t, path, "a", 0)
}
