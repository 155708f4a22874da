package function

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxResultBytes bounds what a function builds, so that one call cannot take the server's memory. It leaves
// room for the hex or escaped form of the largest value that a client may send.
const maxResultBytes = 256 << 20

// errTooLarge is the error for a result beyond maxResultBytes.
var errTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "requested length too large").
	WithDetail("A function's result may take at most %d MB.", maxResultBytes>>20)

// checkSize refuses a result of the given size, before it is allocated, if that is too large.
func checkSize[N int | int64](bytes N) error {
	if bytes > maxResultBytes {
		return errTooLarge
	}
	return nil
}

func invalidParameter(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
}

// lackingFeatures has, for each feature of PostgreSQL's that Heddle lacks, the functions and operators that need it.
var lackingFeatures = [][2]string{
	{"jsonpath", "@? jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first"},
	{"jsonpath or text search", "@@"},
	{"time with time zone", "current_time"},
	{"turning JSON into records", "json_to_record json_to_recordset json_populate_record json_populate_recordset " +
		"jsonb_to_record jsonb_to_recordset jsonb_populate_record jsonb_populate_recordset"},
}

// lackedBy returns the error for a function or an operator that needs such a feature, or nil.
func lackedBy(name string) *sqlerr.Error {
	for _, lack := range lackingFeatures {
		if slices.Contains(strings.Fields(lack[1]), name) {
			return sqlerr.Unsupported("%s (%s)", lack[0], name)
		}
	}
	return nil
}

func noSuchFunction(name string, types []value.Type) *sqlerr.Error {
	if err := lackedBy(name); err != nil {
		return err
	}
	return sqlerr.New(sqlerr.UndefinedFunction, "function %s(%s) does not exist", name, typeList(types)).
		WithHint("No function matches the given name and argument types. You might need to add explicit type casts.")
}

func noSuchOperator(name string, args ...*expr.Expr) error {
	if err := lackedBy(name); err != nil {
		return err
	}
	return adviseEsper(sqlerr.New(sqlerr.UndefinedFunction, "operator does not exist: %s", operatorText(name, args)).
		WithHint("No operator matches the given name and argument types. You might need to add explicit type casts."), name)
}

func ambiguous(format string, args ...any) error {
	return sqlerr.New(sqlerr.AmbiguousFunction, format, args...).
		WithHint("Could not choose a best candidate. You might need to add explicit type casts.")
}

func operatorText(name string, args []*expr.Expr) string {
	if len(args) == 2 {
		return args[0].Type.Plain().String() + " " + name + " " + args[1].Type.Plain().String()
	}
	return name + " " + typeList(typesOf(args))
}

func typeList(types []value.Type) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.Plain().String()
	}
	return strings.Join(names, ", ")
}
