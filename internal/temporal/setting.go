package temporal

import (
	"math"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Setting is what a machine needs of the query that it is in.
type Setting struct {
	Params  []value.Value
	Zone    *time.Location
	Columns int  // in the plan
	Hidden  int  // see Traits.Keyed
	Unique  bool // no two rows of a Keyed input agree in all their hidden slots

	Shelf *shelf.Shelf // if not nil, a window may let its rows leave memory

	Consult func(key value.Row) catalog.Entry // the roster of a Gate, as it is now
}

// NewEnv returns a place to evaluate the definition's expressions.
func (s Setting) NewEnv() *expr.Env {
	return &expr.Env{Columns: make([]value.Value, s.Columns), Params: s.Params, Zone: s.Zone}
}

// Constant returns the value of an expression that reads no column.
func (s Setting) Constant(e *expr.Expr) (value.Value, error) { return expr.Compile(e, nil)(s.NewEnv()) }

// Count returns the value of a constant integer, which must be positive. What names it in an error.
func (s Setting) Count(e *expr.Expr, what string) (int, error) {
	v, err := s.Constant(e)
	if err == nil && v.Int() <= 0 {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "%s must be at least 1", what)
	}
	return int(v.Int()), err
}

// Period returns the length of a constant interval or number of seconds, which must be positive.
func (s Setting) Period(e *expr.Expr, what string) (int64, error) {
	v, err := s.Constant(e)
	if err != nil {
		return 0, err
	}
	micros, err := Micros(v, e.Type, what)
	if err == nil && micros == 0 {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "%s must be longer than zero", what)
	}
	return micros, err
}

const (
	microsPerDay = 24 * 60 * 60 * value.MicrosPerSecond
	// maxPeriodYears keeps every deadline far from overflow.
	maxPeriodYears = 1000
)

// Micros returns the length of an interval, in which a day is 24 hours, or of a double precision number of seconds.
func Micros(v value.Value, t value.Type, what string) (int64, error) {
	if v.IsNull() {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s must not be NULL", what)
	}
	micros := math.Round(v.Float() * value.MicrosPerSecond)
	if t.Is(value.Interval) {
		span := v.Span()
		if span.Months != 0 {
			return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s cannot be in months or years", what).
				WithHint("Their length varies. Give it in days.")
		}
		micros = float64(span.Days)*microsPerDay + float64(span.Micros)
	}
	if !(0 <= micros && micros <= maxPeriodYears*366*microsPerDay) {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s must be between zero and %d years", what, maxPeriodYears)
	}
	return int64(micros), nil
}

// timestampEpoch is when timestamps count from.
var timestampEpoch = value.Int(0).Instant().UnixMicro()

// Timestamp returns a time as a timestamp, or NULL for Never.
func Timestamp(at int64) value.Value {
	if at == Never {
		return value.Null
	}
	return value.Int(at - timestampEpoch)
}

// maxTime bounds the times that events may claim, to about the year 140,000 either side of 1970.
const maxTime = 1 << 62

// TimeOf returns the time that a value stands for: a timestamp, or an integer number of milliseconds since 1970.
// It must not be NULL.
func TimeOf(v value.Value, t value.Type) int64 {
	if t.Is(value.TimestampTZ) || t.Is(value.Timestamp) {
		return min(max(v.Int(), -maxTime), maxTime) + timestampEpoch
	}
	return min(max(v.Int(), -maxTime/1000), maxTime/1000) * 1000
}

// IsTime reports whether TimeOf takes values of a type.
func IsTime(t value.Type) bool {
	return t.Is(value.TimestampTZ) || t.Is(value.Timestamp) || t.Is(value.Int8) || t.Is(value.Int4)
}
