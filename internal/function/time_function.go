package function

import (
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

var timeFunctions = []overload{
	def("extract(text, date) numeric", extracting(fieldValue.numeric)),
	def("extract(text, time) numeric", extracting(fieldValue.numeric)),
	def("extract(text, timestamp) numeric", extracting(fieldValue.numeric)),
	def("extract(text, timestamptz) numeric", extracting(fieldValue.numeric).zoned()),
	def("extract(text, interval) numeric", extracting(fieldValue.numeric)),
	def("date_part(text, date) float8", checked2(partOfDate)),
	def("date_part(text, time) float8", extracting(fieldValue.float)),
	def("date_part(text, timestamp) float8", extracting(fieldValue.float)),
	def("date_part(text, timestamptz) float8", extracting(fieldValue.float).zoned()),
	def("date_part(text, interval) float8", extracting(fieldValue.float)),

	def("date_trunc(text, timestamp) timestamp", checked2(zoneless(truncateTimestamp))),
	def("date_trunc(text, timestamptz) timestamptz", zoned2(truncateTimestamp)),
	def("date_trunc(text, timestamptz, text) timestamptz", prepared(2, value.NamedZone,
		func(_ *expr.Env, zone *time.Location, args []value.Value) (value.Value, error) {
			return truncateTimestamp(args[0].Str(), args[1], zone)
		})),
	def("date_trunc(text, interval) interval", checked2(truncateSpan)),
	def("date_bin(interval, timestamp, timestamp) timestamp", checked3(binTimestamp)),
	def("date_bin(interval, timestamptz, timestamptz) timestamptz", checked3(binTimestamp)),

	def("timezone(text, timestamp) timestamptz", atNamedZone(wallToInstant)),
	def("timezone(text, timestamptz) timestamp", atNamedZone(instantToWall)),
	def("timezone(interval, timestamp) timestamptz", atOffset(-1)),
	def("timezone(interval, timestamptz) timestamp", atOffset(1)),

	def("age(timestamp, timestamp) interval", checked2(zoneless(timestampAge))),
	def("age(timestamptz, timestamptz) interval", zoned2(timestampAge)),
	def("age(timestamp) interval", strict(ageToday).stable()),
	def("age(timestamptz) interval", strict(ageToday).stable()),
	def("justify_hours(interval) interval", checked1(justifyHours)),
	def("justify_days(interval) interval", checked1(justifyDays)),
	def("justify_interval(interval) interval", checked1(justifyInterval)),
	def("isfinite(date) bool", pure1(func(v value.Value) bool { return !v.InfiniteDate() })),
	def("isfinite(timestamp) bool", pure1(func(v value.Value) bool { return !v.InfiniteTimestamp() })),
	def("isfinite(timestamptz) bool", pure1(func(v value.Value) bool { return !v.InfiniteTimestamp() })),
	def("isfinite(interval) bool", pure1(func(value.Value) bool { return true })),

	def("to_char(timestamp, text) text", perCall(false, timestampFormatter)),
	def("to_char(timestamptz, text) text", perCall(false, timestampFormatter).zoned()),
	def("to_char(interval, text) text", checked2(func(s value.Span, template string) (value.Value, error) {
		return intervalParts(s).format(template)
	})),
	def("to_date(text, text) date", checked2(scanDate)),
	def("to_timestamp(text, text) timestamptz", zoned2(scanTimestamp)),
	def("to_timestamp(float8) timestamptz", checked1(unixTimestamp)),

	def("make_date(year int4, month int4, day int4) date", checked3(makeDate)),
	def("make_time(hour int4, min int4, sec float8) time", checked3(makeTime)),
	def("make_timestamp("+timestampFields+") timestamp", strict(makeWallTimestamp)),
	def("make_timestamptz("+timestampFields+") timestamptz", strict(makeLocalTimestamp).zoned()),
	def("make_timestamptz("+timestampFields+", timezone text) timestamptz",
		prepared(6, offsetOrNamedZone, makeTimestamp)),
	def("make_interval(years int4 = 0, months int4 = 0, weeks int4 = 0, days int4 = 0, hours int4 = 0, mins int4 = 0, "+
		"secs float8 = 0) interval", strict(makeInterval)),

	def("generate_series(timestamp, timestamp, interval) setof timestamp", rowsOf(timestampSeries)),
	def("generate_series(timestamptz, timestamptz, interval) setof timestamptz", rowsOf(timestampSeries).zoned()),

	def("now transaction_timestamp current_timestamp() timestamptz", reading(expr.Host.TransactionTime).stable()),
	def("statement_timestamp() timestamptz", reading(expr.Host.StatementTime).stable()),
	def("clock_timestamp() timestamptz", reading(expr.Host.ClockTime).volatile()),
	def("current_date() date", localClock(value.Date)),
	def("localtime() time", localClock(value.Time)),
	def("localtimestamp() timestamp", localClock(value.Timestamp)),
	def("current_timestamp(int4) timestamptz", localClock(value.TimestampTZ)),
	def("localtime(int4) time", localClock(value.Time)),
	def("localtimestamp(int4) timestamp", localClock(value.Timestamp)),
}

const timestampFields = "year int4, month int4, mday int4, hour int4, min int4, sec float8"

// overlapFunctions has OVERLAPS for periods that are given by their ends or by their lengths.
var overlapFunctions = func() (all []overload) {
	for _, b := range []value.Base{value.Time, value.Timestamp, value.TimestampTZ} {
		test := lax(overlaps)
		if b == value.TimestampTZ {
			test = test.zoned()
		}
		for _, first := range []value.Base{b, value.Interval} {
			for _, second := range []value.Base{b, value.Interval} {
				all = append(all, defOver("overlaps", test, value.Bool, b, first, b, second))
			}
		}
	}
	return all
}()

func overlaps(env *expr.Env, call *expr.Expr, args []value.Value) (_ value.Value, err error) {
	for end := 1; end < len(args) && err == nil; end += 2 {
		switch start := args[end-1]; {
		case !call.Args[end].Type.Is(value.Interval):
		case start.IsNull() || args[end].IsNull():
			args[end] = value.Null
		case call.Args[0].Type.Is(value.Time):
			args[end] = value.Int(aroundClock(start.Int() + aroundClock(args[end].Span().Micros)))
		default:
			args[end], err = addSpan(start, args[end].Span(), zoneOf(call.Args[0], env))
		}
	}
	return periodsOverlap(args[0], args[1], args[2], args[3]), err
}

// zoneOf returns the zone in which an argument is read: the session's if it has one, and otherwise UTC.
func zoneOf(arg *expr.Expr, env *expr.Env) *time.Location {
	if arg.Type.Base == value.TimestampTZ {
		return env.Zone
	}
	return time.UTC
}

func extracting(result func(fieldValue) (value.Value, error)) body {
	return strict(func(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
		field, err := extractField(args[0].Str(), args[1], call.Args[1].Type.Base, zoneOf(call.Args[1], env))
		if err != nil {
			return value.Null, err
		}
		return result(field)
	})
}

// partOfDate is date_part, for which a date has a time of day.
func partOfDate(name string, date value.Value) (value.Value, error) {
	v, err := dateToTimestamp(date)
	if err != nil {
		return value.Null, err
	}
	field, err := extractField(name, v, value.Timestamp, time.UTC)
	if err != nil {
		return value.Null, err
	}
	return field.float()
}

func atNamedZone(convert func(value.Value, *time.Location) (value.Value, error)) body {
	return prepared(0, value.NamedZone, func(_ *expr.Env, zone *time.Location, args []value.Value) (value.Value, error) {
		return convert(args[1], zone)
	})
}

func atOffset(direction int64) body {
	return checked2(func(offset value.Span, v value.Value) (value.Value, error) {
		if !offset.OnlyTime() && !v.InfiniteTimestamp() {
			return value.Null, invalidParameter("an interval that is a time zone must not include months or days")
		}
		return value.ShiftTimestamp(v, direction*(offset.Micros-offset.Micros%value.MicrosPerSecond))
	})
}

func ageToday(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	zone := zoneOf(call.Args[0], env)
	today, err := dateToInstant(dateIn(value.Instant(env.Host.TransactionTime()), env.Zone), zone)
	if err != nil {
		return value.Null, err
	}
	age, err := timestampAge(today, args[0], zone)
	return age.Value(), err
}

func timestampSeries(env *expr.Env, call *expr.Expr, args []value.Value, yield func([]value.Value) error) (err error) {
	direction, zone := value.Compare(args[2], value.Span{}.Value()), zoneOf(call.Args[0], env)
	if direction == 0 {
		return invalidParameter("step size cannot equal zero")
	}
	row := make([]value.Value, 1)
	for v := args[0]; value.Compare(v, args[1]) != direction; {
		row[0] = v
		if err = yield(row); err != nil {
			return err
		}
		if v, err = addSpan(v, args[2].Span(), zone); err != nil {
			return err
		}
	}
	return nil
}

func reading(clock func(expr.Host) time.Time) body {
	return strict(func(env *expr.Env, _ *expr.Expr, _ []value.Value) (value.Value, error) {
		return value.Instant(clock(env.Host)), nil
	}).total()
}

// localClock gives the transaction's time as type b, to the digits of a second that an argument may give.
func localClock(b value.Base) body {
	return strict(func(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		var digits []int
		for _, arg := range args {
			digits = append(digits, int(arg.Int()))
		}
		t, err := value.TypeNamed(b.Type().InternalName(), digits)
		if err != nil {
			return value.Null, err
		}
		now, err := value.ParseMoment("now", b, env.Zone, env.Host)
		if err != nil {
			return value.Null, err
		}
		return value.Fit(now, t, true)
	}).stable()
}
