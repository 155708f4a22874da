package function

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// TestNumbersAndAggregates holds calls to PostgreSQL's answers. A line is a name and its arguments, each
// as type:text, then the result in that form or a SQLSTATE. An aggregate is given its columns as arrays.
func TestNumbersAndAggregates(t *testing.T) { checkCalls(t, "testdata/numbers.txt", time.UTC) }

// checkCalls makes a file's calls in the given zone. Their arguments and results are written in UTC.
func checkCalls(t *testing.T, file string, zone *time.Location) {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		call, want, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " => ")
		if got := answerOfCall(call, zone); got != want {
			t.Errorf("%s: got %s, want %s", call, got, want)
		}
	}
}

func answerOfCall(call string, zone *time.Location) string {
	words := strings.Split(call, " ; ")
	var args []*expr.Expr
	for _, word := range words[1:] {
		name, text, _ := strings.Cut(word, ":")
		v, err := value.ParseText(text, declaredType(name), time.UTC)
		if err != nil {
			return err.Error()
		}
		args = append(args, expr.Const(v, declaredType(name)))
	}
	evaluate := evaluateScalar
	if IsAggregate(words[0]) {
		evaluate = evaluateAggregate
	}
	result, err := evaluate(&expr.Env{Zone: zone}, words[0], args)
	switch {
	case err != nil:
		return string(sqlerr.From(err).Code)
	case result.Value.IsNull():
		return result.Type.InternalName()
	}
	text := string(value.AppendText(nil, result.Value, result.Type, time.UTC))
	return result.Type.InternalName() + ":" + strings.ReplaceAll(text, "\n", `\n`)
}

// evaluateScalar gives a set as an array.
func evaluateScalar(env *expr.Env, name string, args []*expr.Expr) (call *expr.Expr, err error) {
	switch to, isCast := strings.CutPrefix(name, "::"); {
	case isCast:
		call, err = Cast(args[0], declaredType(to), Explicit)
	case 'a' <= name[0] && name[0] <= 'z':
		call, err = Call(name, args)
	default:
		call, err = Operator(name, args...)
	}
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(overloads()[name], func(o *overload) bool { return o.expand != nil }) {
		v, err := expr.Compile(call, nil)(env)
		return expr.Const(v, call.Type), err
	}
	var set []value.Value
	err = call.Func.Expand(env, call, valuesOfAll(env, call.Args), func(row []value.Value) error {
		set = append(set, row[0])
		return nil
	})
	return expr.Const(value.List(value.Pack(set...)), call.Type.ArrayOf()), err
}

func evaluateAggregate(env *expr.Env, name string, arrays []*expr.Expr) (*expr.Expr, error) {
	columns := make([]*expr.Expr, len(arrays))
	for i, array := range arrays {
		columns[i] = expr.Column(expr.ColumnID(i), array.Type.Element())
	}
	a, args, err := Aggregate(name, columns)
	if err != nil {
		return nil, err
	}
	accumulator := a.Once()
	for row := range arrays[0].Value.List().Len() {
		env.Columns = nil
		for _, array := range arrays {
			env.Columns = append(env.Columns, array.Value.List().Get(row))
		}
		if err := accumulator.Add(env, valuesOfAll(env, args), 1); err != nil {
			return nil, err
		}
	}
	v, err := accumulator.Result(env)
	return expr.Const(v, a.Type), err
}

func valuesOfAll(env *expr.Env, args []*expr.Expr) (values []value.Value) {
	for _, eval := range expr.CompileAll(args, nil) {
		v, _ := eval(env) // implicit casts of these arguments do not fail
		values = append(values, v)
	}
	return values
}
