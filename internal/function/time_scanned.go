package function

import (
	"cmp"
	"math"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// scannedTime is the fields that a template has read. Zero stands for one that was not given.
type scannedTime struct {
	iso, gregorian, twelveHours bool

	century, year, yearDigits, bc                 int
	month, day, dayOfYear, julian                 int
	week, weekOfMonth, weekday                    int // Monday is 1
	hour, pm, minute, second, secondOfDay, micros int
	secondDigits                                  int // to round to
	offsetSign, offsetHours, offsetMinutes        int
}

// readTemplate returns the wall clock that the input gives, and its zone if it has an offset.
func readTemplate(input, template string) (time.Time, *time.Location, error) {
	s, err := scanTime(input, template)
	if err != nil {
		return time.Time{}, nil, err
	}
	hour := cmp.Or(s.hour, s.secondOfDay/3600)
	minute, second := cmp.Or(s.minute, s.secondOfDay/60%60), cmp.Or(s.second, s.secondOfDay%60)
	if s.twelveHours {
		if hour < 1 || hour > 12 {
			return time.Time{}, nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, `hour "%d" is invalid for the 12-hour clock`, hour).
				WithHint("Use the 24-hour clock, or give an hour between 1 and 12.")
		}
		hour = hour%12 + 12*s.pm
	}
	if s.year == 0 && s.century == 0 && (s.dayOfYear != 0 || s.week != 0 && !s.iso) {
		return time.Time{}, nil, sqlerr.New(sqlerr.InvalidDatetimeFormat, "cannot calculate day of year without year information")
	}
	day, ok := s.date()
	if !ok || uint(hour) > 23 || uint(minute) > 59 || uint(second) > 59 || uint(s.micros) >= value.MicrosPerSecond {
		return time.Time{}, nil, sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, input)
	}
	wall := day.Add(time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(s.micros)*time.Microsecond)
	wall = wall.Round(time.Duration(math.Pow10(9 - cmp.Or(s.secondDigits, 6))))
	if s.offsetSign == 0 {
		return wall, nil, nil
	}
	if uint(s.offsetHours) > 15 || uint(s.offsetMinutes) > 59 {
		return wall, nil, sqlerr.New(sqlerr.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, input)
	}
	return wall, time.FixedZone("", s.offsetSign*(s.offsetHours*3600+s.offsetMinutes*60)), nil
}

// fullYear combines the century, the year and the era. Year 0 is 1 BC.
func (s scannedTime) fullYear() int {
	year := s.year
	if s.century != 0 && (year == 0 || s.yearDigits <= 2) {
		within := 1
		if year != 0 {
			within = cmp.Or(year%100, 100)
		}
		if year = (max(s.century, -s.century)-1)*100 + within; s.century < 0 {
			year = -year
		}
	}
	if s.bc == 1 {
		year = -year
	}
	if year < 0 {
		year++
	}
	return year
}

func (s scannedTime) date() (time.Time, bool) {
	year := s.fullYear()
	if s.weekOfMonth != 0 {
		s.day = (s.weekOfMonth-1)*7 + 1
	}
	if s.week != 0 {
		if s.dayOfYear = (s.week-1)*7 + 1; s.iso {
			s.dayOfYear += cmp.Or(s.weekday, 1) - 1
		}
	}
	switch {
	case s.julian != 0:
		return value.Int(int64(s.julian - value.JulianEpoch)).Midnight(), true
	case s.dayOfYear != 0 && s.iso:
		fourth, _ := value.CivilDay(year, 1, 4) // always in the first week
		return fourth.AddDate(0, 0, s.dayOfYear-isoWeekday(fourth)), true
	case s.dayOfYear != 0 && (s.month <= 1 || s.day <= 1):
		t, _ := value.CivilDay(year, 1, s.dayOfYear)
		if t.Year() != year {
			return t, false
		}
		if s.month <= 1 {
			s.month = int(t.Month())
		}
		if s.day <= 1 {
			s.day = t.Day()
		}
	}
	return value.CivilDay(year, cmp.Or(s.month, 1), cmp.Or(s.day, 1))
}
