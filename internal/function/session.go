package function

import (
	"math"
	"runtime"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// versionText begins as PostgreSQL's does, because clients read the release from it.
const versionText = "PostgreSQL 15.0 (Heddle on " + runtime.GOOS + "/" + runtime.GOARCH + ")"

var sessionFunctions = []overload{
	def("version() text", constant(value.String(versionText))),
	def("pg_is_in_recovery() bool", constant(value.Boolean(false))),
	def("pg_client_encoding getdatabaseencoding() name", constant(value.String("UTF8"))),
	def("current_user current_role user() name", sessionFact(expr.Host.User)),
	def("session_user() name", sessionFact(expr.Host.SessionUser)),
	def("current_database current_catalog() name", sessionFact(expr.Host.Database)),
	def("pg_backend_pid() int4", sessionFact(func(host expr.Host) int { return int(host.ProcessID()) })),
	def("current_schema() name", sessionFact(currentSchema)),
	def("current_schemas(bool) name[]", overHost(currentSchemas).stable()),
	def("current_setting(text, bool = false) text", overHost(currentSetting).stable()),
	def("set_config(text, text, bool) text", overHost(setConfig).volatile()),
	def("pg_sleep(float8) void", overHost(sleep).volatile()),
	def("reject(text) void", lax(reject).volatile()),
	def("reject(text, text) void", lax(reject).volatile()),
	def("nextval(text) int8", overHost(nextValue).volatile()),
	def("currval(text) int8", overHost(currentValue).volatile()),
	def("lastval() int8", overHost(lastValue).volatile()),
	def("setval(text, int8, bool = true) int8", overHost(setValue).volatile()),
	def("pg_get_serial_sequence(text, text) text", overHost(serialSequence).stable()),
}

func constant(v value.Value) body {
	return lax(func(*expr.Env, *expr.Expr, []value.Value) (value.Value, error) { return v, nil }).total()
}

func overHost(f func(host expr.Host, args []value.Value) (value.Value, error)) body {
	return strict(func(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) { return f(env.Host, args) })
}

func sessionFact[R native](f func(expr.Host) R) body {
	put := putter[R]()
	return overHost(func(host expr.Host, _ []value.Value) (value.Value, error) { return put(f(host)), nil }).stable().total()
}

func currentSchema(host expr.Host) value.Value {
	if path := host.SearchPath(); len(path) > 0 {
		return value.String(path[0])
	}
	return value.Null
}

func currentSchemas(host expr.Host, args []value.Value) (value.Value, error) {
	var names []value.Value
	if implicit := args[0].Bool(); implicit {
		names = append(names, value.String("pg_catalog"))
	}
	for _, name := range host.SearchPath() {
		names = append(names, value.String(name))
	}
	return arrayOf(names)
}

func currentSetting(host expr.Host, args []value.Value) (value.Value, error) {
	setting, err := host.Setting(args[0].Str())
	if mayLack := args[1].Bool(); mayLack && sqlerr.Is(err, sqlerr.UndefinedObject) {
		return value.Null, nil
	}
	return value.String(setting), err
}

func setConfig(host expr.Host, args []value.Value) (value.Value, error) {
	if err := host.Set(args[0].Str(), args[1].Str(), args[2].Bool()); err != nil {
		return value.Null, err
	}
	setting, err := host.Setting(args[0].Str())
	return value.String(setting), err
}

func sleep(host expr.Host, args []value.Value) (_ value.Value, err error) {
	if seconds := args[0].Float(); seconds > 0 {
		err = host.Sleep(time.Duration(min(seconds, math.MaxInt32) * float64(time.Second)))
	}
	return value.String(""), err
}

func nextValue(host expr.Host, args []value.Value) (value.Value, error) {
	n, err := host.NextValue(args[0].Str())
	return value.Int(n), err
}

func currentValue(host expr.Host, args []value.Value) (value.Value, error) {
	if args[0].Str() == "" {
		return value.Null, sqlerr.New(sqlerr.InvalidName, "invalid name syntax")
	}
	n, err := host.CurrentValue(args[0].Str())
	return value.Int(n), err
}

func lastValue(host expr.Host, _ []value.Value) (value.Value, error) {
	n, err := host.CurrentValue("")
	return value.Int(n), err
}

func setValue(host expr.Host, args []value.Value) (value.Value, error) {
	return args[1], host.SetValue(args[0].Str(), args[1].Int(), args[2].Bool())
}

func serialSequence(host expr.Host, args []value.Value) (value.Value, error) {
	name, err := host.SerialSequence(args[0].Str(), args[1].Str())
	if name == "" {
		return value.Null, err
	}
	return value.String(name), err
}
