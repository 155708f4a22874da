package value

import "strings"

// Unit is a unit of time. The zero Unit is none.
type Unit uint8

// The units, from least to greatest.
const (
	Microsecond Unit = iota + 1
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
	Decade
	Century
	Millennium
)

// unitNameBytes is how much of a unit's name counts, as in PostgreSQL.
const unitNameBytes = 10

// unitNames has the spellings of each unit, its proper name first.
var unitNames = [...]string{
	Microsecond: "microsecond us usec usecs usecond useconds",
	Millisecond: "millisecond ms msec msecs msecond mseconds",
	Second:      "second seconds s sec secs",
	Minute:      "minute minutes m min mins",
	Hour:        "hour hours h hr hrs",
	Day:         "day days d",
	Week:        "week weeks w",
	Month:       "month months mon mons",
	Quarter:     "quarter qtr",
	Year:        "year years y yr yrs",
	Decade:      "decade decades dec decs",
	Century:     "century centuries c cent",
	Millennium:  "millennium millennia mil mils",
}

var unitsByName = func() map[string]Unit {
	units := map[string]Unit{}
	for unit, names := range unitNames {
		for name := range strings.FieldsSeq(names) {
			units[name[:min(len(name), unitNameBytes)]] = Unit(unit)
		}
	}
	return units
}()

func (u Unit) String() string {
	name, _, _ := strings.Cut(unitNames[u], " ")
	return name
}

// UnitNamed returns the unit with the given name or abbreviation, in any case.
func UnitNamed(name string) Unit {
	return unitsByName[strings.ToLower(name[:min(len(name), unitNameBytes)])]
}

var unitSpans = [...]Span{
	Microsecond: {Micros: 1},
	Millisecond: {Micros: 1000},
	Second:      {Micros: MicrosPerSecond},
	Minute:      {Micros: MicrosPerMinute},
	Hour:        {Micros: MicrosPerHour},
	Day:         {Days: 1},
	Week:        {Days: 7},
	Month:       {Months: 1},
	Quarter:     {Months: 3},
	Year:        {Months: 12},
	Decade:      {Months: 120},
	Century:     {Months: 1200},
	Millennium:  {Months: 12000},
}

// Span is the length of u.
func (u Unit) Span() Span { return unitSpans[u] }

// Truncate returns s without what is less than a whole unit, in the unit's own part and the lesser ones.
func (s Span) Truncate(u Unit) Span {
	switch one := u.Span(); {
	case one.Months != 0:
		return Span{Months: s.Months - s.Months%one.Months}
	case one.Days != 0:
		return Span{Months: s.Months, Days: s.Days - s.Days%one.Days}
	default:
		return Span{s.Months, s.Days, s.Micros - s.Micros%one.Micros}
	}
}
