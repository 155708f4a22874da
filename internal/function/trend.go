package function

import (
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// Trend says that a call moves only one way while one argument does and the others stay as they are. That lets a
// kept query search for the moment at which an expression over the clock will change.
type Trend struct {
	// Steps says that its result holds for a while and then jumps, even if the argument moves smoothly.
	Steps bool
	// Stretch, unless it is nil, limits the claim: it holds between two values of the argument if Stretch is the same
	// for both, and then Stretch is the same for all between. A clock that is put back ends a stretch, for example.
	Stretch *expr.Expr
}

// TrendOf returns how a call follows the argument at the given place, and false if that is not known.
func TrendOf(call *expr.Expr, moving int, zone *time.Location) (Trend, bool) {
	m := movement{call: call, name: call.Func.Name, at: moving, from: call.Args[moving].Type.Plain(), zone: zone}
	if pinned := call.Func.Zone; pinned != nil {
		m.name, m.zone = strings.TrimSuffix(m.name, " in "+pinned.String()), pinned
	}
	if strings.HasPrefix(m.name, "::") {
		return m.ofCast()
	}
	switch m.name {
	case "+", "-":
		return m.ofSum()
	case "*", "greatest", "least":
		return Trend{}, true
	case "/", "to_timestamp":
		return Trend{}, moving == 0 && (isNumber(m.from) || m.from.Is(value.Interval))
	case "floor", "ceil", "ceiling", "round", "trunc", "div", "sign":
		return Trend{Steps: true}, moving == 0
	case "abs":
		return m.within(false, signStretch), true
	case "date_bin":
		return Trend{Steps: true}, moving == 1
	case "date_trunc":
		return m.ofTruncation(), moving == 1
	case "extract", "date_part":
		return m.ofField()
	case "timezone":
		return m.ofZoneChange(), moving == 1
	case "age":
		return m.within(false, ageStretch), true
	}
	return Trend{}, false
}

// movement is a call with one argument that moves.
type movement struct {
	call *expr.Expr
	name string
	at   int
	from value.Type // of that argument
	zone *time.Location
}

// stretch names the stretch that the moving argument is in. The zone is the one in which the call reads it.
type stretch func(m movement, args []value.Value, zone *time.Location) ([]int64, error)

func (m movement) within(steps bool, s stretch) Trend {
	name := strict(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		zone, err := m.zoneFor(args)
		if err != nil {
			return value.Null, err
		}
		marks, err := s(m, args, zone)
		values := make([]value.Value, len(marks))
		for i, mark := range marks {
			values[i] = value.Int(mark)
		}
		return value.List(value.Pack(values...)), err
	})
	return Trend{Steps: steps, Stretch: name.apply("stretch of "+m.name, value.Int8.Type().ArrayOf(), m.call.Args...)}
}

func (m movement) zoneFor(args []value.Value) (*time.Location, error) {
	switch {
	case m.name == "timezone":
		return value.NamedZone(args[0].Str())
	case m.name == "date_trunc" && len(args) == 3:
		return value.NamedZone(args[2].Str())
	case m.from.Is(value.TimestampTZ) || m.call.Type.Is(value.TimestampTZ):
		return m.zone, nil
	}
	return time.UTC, nil
}

func isNumber(t value.Type) bool {
	return isInteger(t) || t.Is(value.Numeric) || slices.ContainsFunc(floatBases, t.Is)
}

func isTimestamp(t value.Type) bool { return t.Is(value.Timestamp) || t.Is(value.TimestampTZ) }

func (m movement) ofCast() (Trend, bool) {
	switch to := m.call.Type; {
	case isNumber(m.from):
		return Trend{Steps: isInteger(to) || to.Bounded}, isNumber(to)
	case to.Is(m.from.Base): // which rounds it
		return Trend{Steps: true}, isTimestamp(to) || to.Is(value.Time)
	case m.from.Is(value.Date):
		return Trend{}, isTimestamp(to)
	case m.from.Is(value.Time):
		return Trend{}, to.Is(value.Interval)
	case !isTimestamp(m.from):
		return Trend{}, false
	case to.Is(value.Time):
		return m.within(false, unitStretch("day")), true
	default:
		return m.within(to.Is(value.Date), offsetStretch), to.Is(value.Date) || isTimestamp(to)
	}
}

func (m movement) ofSum() (Trend, bool) {
	other := m.call.Args[len(m.call.Args)-1-m.at].Type
	switch {
	case isTimestamp(m.from) && other.Is(value.Interval):
		return m.within(false, calendarStretch), true
	case m.from.Is(value.Interval): // the order of intervals is not that of the dates that they lead to
		return Trend{}, other.Is(value.Interval)
	case m.from.Is(value.Time): // with an interval it goes round
		return Trend{}, !other.Is(value.Interval)
	}
	return Trend{}, isNumber(m.from) || isTimestamp(m.from) || m.from.Is(value.Date)
}

func (m movement) ofTruncation() Trend {
	unit := m.call.Args[0]
	steps := unit.Op != expr.OpConst || value.UnitNamed(unit.Value.Str()) >= value.Second
	if m.from.Is(value.TimestampTZ) {
		return m.within(steps, offsetStretch)
	}
	return Trend{Steps: steps}
}

func (m movement) ofZoneChange() Trend {
	if m.call.Args[0].Type.Is(value.Interval) {
		return Trend{}
	}
	return m.within(false, offsetStretch)
}

// fieldCycles has, for each field that goes round, the unit within which it does not.
var fieldCycles = map[timeField]string{
	value.Microsecond: "minute", value.Millisecond: "minute", value.Second: "minute", value.Minute: "hour",
	value.Hour: "day", fieldWeekday: "day", fieldISOWeekday: "week", value.Week: "week",
	value.Day: "month", fieldDayOfYear: "year", value.Month: "year", value.Quarter: "year",
}

func (m movement) ofField() (Trend, bool) {
	name := m.call.Args[0]
	field := timeFieldNamed(name.Value.Str())
	steps := field > value.Second && field != fieldJulian
	switch {
	case name.Op != expr.OpConst:
		return Trend{}, false
	case field == fieldEpoch: // for which a year is longer than twelve months of an interval
		if m.from.Is(value.Interval) {
			return m.within(false, unitStretch("year")), true
		}
		return Trend{}, true
	case fieldCycles[field] != "":
		return m.within(steps, unitStretch(fieldCycles[field])), true
	case m.from.Is(value.TimestampTZ):
		return m.within(steps, offsetStretch), true
	}
	return Trend{Steps: steps}, true
}
