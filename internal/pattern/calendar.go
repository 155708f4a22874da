package pattern

import (
	"time"

	"github.com/heddledb/heddle/internal/temporal"
)

// Calendar is the times of timer:at. Each field is a set, with a bit for each value.
type Calendar struct {
	Seconds, Minutes, Hours uint64
	Days, Months, Weekdays  uint64 // Sunday is 0
	Zone                    *time.Location
}

// LastDay is the value among Days that stands for the last of any month.
const LastDay = 0

const (
	allHours    = 1<<24 - 1
	allDays     = 1<<32 - 2
	allWeekdays = 1<<7 - 1

	// maxDaysApart is more than lies between any two 29ths of February.
	maxDaysApart = 9 * 366
)

// Occurs reports whether there is any such time.
func (c *Calendar) Occurs() bool {
	_, ok := c.firstWall(0)
	return ok
}

// after returns the first of its times after an instant.
//
// Where the zone's clocks change, a calendar for every hour follows them. One that names hours keeps to once a day:
// a time that they skip comes at the change, and a time that they repeat comes only the first time.
func (c *Calendar) after(micros int64) int64 {
	named := c.Hours != allHours
	for from := time.UnixMicro(micros).Unix() + 1; ; {
		offset, start, end := c.period(from)
		if before, _, _ := c.period(start - 1); named {
			from = max(from, start+before-offset)
		}
		wall, ok := c.firstWall(from + offset)
		if !ok {
			return temporal.Never
		}
		if wall-offset < end {
			return time.Unix(wall-offset, 0).UnixMicro()
		}
		if next, _, _ := c.period(end); named && wall < end+next {
			return time.Unix(end, 0).UnixMicro()
		}
		from = end
	}
}

// period returns the zone's offset at a second, and some seconds around it between which that does not change.
func (c *Calendar) period(second int64) (offset, start, end int64) {
	const day, year = 24 * 60 * 60, 365 * 24 * 60 * 60
	t := time.Unix(second, 0).In(c.Zone)
	_, east := t.Zone()
	first, next := t.ZoneBounds()
	if start, end = first.Unix(), next.Unix(); first.IsZero() {
		start = second - year
	}
	if next.IsZero() {
		end = second + year
	} else if end <= second {
		end = second + day // package time ends a leap year a day early
	}
	return int64(east), start, end
}

// firstWall returns the first of its times from some time on. Both are seconds on a clock that never changes.
func (c *Calendar) firstWall(from int64) (int64, bool) {
	t := time.Unix(from, 0).UTC()
	for end := t.AddDate(0, 0, maxDaysApart); t.Before(end); {
		var unit time.Duration
		switch hour, minute, second := t.Clock(); {
		case !c.hasDay(t):
			unit = 24 * time.Hour
		case !has(c.Hours, hour):
			unit = time.Hour
		case !has(c.Minutes, minute):
			unit = time.Minute
		case !has(c.Seconds, second):
			unit = time.Second
		default:
			return t.Unix(), true
		}
		t = t.Truncate(unit).Add(unit)
	}
	return 0, false
}

// hasDay follows crontab: if both days and weekdays are named, either will do.
func (c *Calendar) hasDay(t time.Time) bool {
	byDay := has(c.Days, t.Day()) || has(c.Days, LastDay) && t.AddDate(0, 0, 1).Day() == 1
	byWeekday := has(c.Weekdays, int(t.Weekday()))
	if c.Days&allDays == allDays || c.Weekdays == allWeekdays {
		return has(c.Months, int(t.Month())) && byDay && byWeekday
	}
	return has(c.Months, int(t.Month())) && (byDay || byWeekday)
}

func has(set uint64, n int) bool { return set>>n&1 != 0 }
