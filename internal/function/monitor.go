package function

import (
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

var monitorFunctions = []overload{
	def("pg_cancel_backend(int4) bool", ending(expr.Host.CancelClient)),
	def("pg_terminate_backend(int4) bool", ending(expr.Host.EndClient)),
	def("end_subscription(int8) bool", ending(expr.Host.EndSubscription)),
	def("statistics_archive(since timestamptz = '-infinity', until timestamptz = 'infinity') "+
		"setof (time timestamptz, name text, value float8)", rowsOf(archivedStatistics).volatile()),
}

func ending(end func(expr.Host, int64) (bool, error)) body {
	return overHost(func(host expr.Host, args []value.Value) (value.Value, error) {
		found, err := end(host, args[0].Int())
		return value.Boolean(found), err
	}).volatile()
}

func archivedStatistics(env *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	since, until, row := args[0], args[1], make([]value.Value, 3)
	within := func(at time.Time) bool {
		return value.Compare(since, value.Instant(at)) <= 0 && value.Compare(value.Instant(at), until) <= 0
	}
	return env.Host.ArchivedStatistics(within, func(at time.Time, name string, figure float64) error {
		row[0], row[1], row[2] = value.Instant(at), value.String(name), value.Float(figure)
		return yield(row)
	})
}
