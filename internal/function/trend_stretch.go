package function

import (
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// A stretch is a list of marks. Each moves only one way for as long as those before it stay the same.

// era marks the time between two changes of a zone's clocks that an instant is in.
func era(instant time.Time, zone *time.Location) int64 {
	start, _ := instant.In(zone).ZoneBounds()
	return start.Unix()
}

// wallEra marks the offset by which value.AtZone reads a wall clock.
func wallEra(wall time.Time, zone *time.Location) int64 {
	_, seconds := wall.Add(24 * time.Hour).In(zone).Zone()
	return era(wall.Add(-time.Duration(seconds)*time.Second), zone)
}

// offsetStretch lasts while a zone's offset does.
func offsetStretch(m movement, args []value.Value, zone *time.Location) ([]int64, error) {
	if m.from.Is(value.Timestamp) {
		return []int64{wallEra(args[m.at].Instant(), zone)}, nil
	}
	return []int64{era(args[m.at].Instant(), zone)}, nil
}

func signStretch(m movement, args []value.Value, _ *time.Location) ([]int64, error) {
	zero, err := value.ParseText("0", m.from, time.UTC)
	return []int64{int64(value.Compare(args[0], zero))}, err
}

// unitStretch lasts for a day, a month or the like.
func unitStretch(unit string) stretch {
	return func(m movement, args []value.Value, zone *time.Location) (_ []int64, err error) {
		v := args[m.at]
		switch m.from.Base {
		case value.Interval:
			span, err := truncateSpan(unit, v.Span())
			return []int64{int64(span.Months), int64(span.Days), span.Micros}, err
		case value.Date:
			if v, err = dateToTimestamp(v); err != nil {
				return nil, err
			}
		}
		start, err := truncateTimestamp(unit, v, zone)
		return []int64{era(v.Instant(), zone), start.Int()}, err
	}
}

// shortestMonthDays is the last day that every month has. Those after it may all lead to the same day of another.
const shortestMonthDays = 28

// calendarStretch lasts while adding or subtracting an interval moves a timestamp by the same amount.
func calendarStretch(m movement, args []value.Value, zone *time.Location) (marks []int64, err error) {
	v, span := args[m.at], args[1-m.at].Span()
	if m.name == "-" {
		if span, err = span.Negate(); err != nil {
			return nil, err
		}
	}
	for _, step := range [...]value.Span{{Months: span.Months}, {Days: span.Days}} {
		if step.OnlyTime() || v.InfiniteTimestamp() {
			continue
		}
		wall := value.WallClock(v.Instant(), zone)
		if marks = append(marks, era(v.Instant(), zone)); step.Months != 0 {
			marks = append(marks, int64(wall.Year()), int64(wall.Month()), int64(max(wall.Day(), shortestMonthDays)))
		}
		moved, err := addSpan(value.Instant(wall), step, time.UTC)
		if err == nil {
			v, err = wallToInstant(moved, zone)
		}
		if err != nil {
			return nil, err
		}
		marks = append(marks, wallEra(moved.Instant(), zone))
	}
	return marks, nil
}

// ageStretch lasts while only the time of day of an age changes.
func ageStretch(m movement, args []value.Value, zone *time.Location) ([]int64, error) {
	age, err := timestampAge(args[0], args[1], zone)
	v := args[m.at]
	return []int64{
		era(v.Instant(), zone), dateIn(v, zone).Int(), int64(value.Compare(args[0], args[1])),
		int64(age.Months), int64(age.Days),
	}, err
}
