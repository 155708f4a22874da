package starlet

import (
	"strings"
	"testing"
	"time"

	"go.starlark.net/starlark"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func TestValuesComeBackAsTheyWent(t *testing.T) {
	script, err := Compile(Source{Name: "same", Params: []string{"x"}, Body: "return x"})
	if err != nil {
		t.Fatal(err)
	}
	for name, texts := range map[string][]string{
		"bool": {"t"}, "int2": {"-32768"}, "int4": {"2147483647"}, "int8": {"-9223372036854775808", "9007199254740993"},
		"float4": {"0.1"}, "float8": {"0.30000000000000004", "-0", "NaN", "-Infinity"},
		"numeric": {"1.10", "NaN", "123456789012345678901234567890.000000000000000000001"},
		"text":    {"", "naïve"}, "bytea": {`\x00ff`}, "uuid": {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		"date": {"0044-03-15 BC", "infinity"}, "time": {"24:00:00"}, "interval": {"1 mon -2 days +00:00:00.000001"},
		"timestamp": {"294276-12-31 23:59:59.999999"}, "timestamptz": {"2024-02-29 01:02:03.000004+00", "-infinity"},
		"jsonb":     {"null", `"text"`, `{"a": [1, 2.50, null, true, {}], "big": 100000000000000000000000}`},
		"numeric[]": {"{}", "{1.0,NULL}"}, "jsonb[]": {`{"null",NULL,"[1]"}`},
	} {
		base, array := strings.CutSuffix(name, "[]")
		typ, _ := value.TypeNamed(base, nil)
		typ.Array = array
		for _, text := range texts {
			want, err := value.ParseText(text, typ, time.UTC)
			if err != nil {
				t.Fatal(err)
			}
			result, err := script.Call(nil, FromSQL(want, typ))
			if err != nil {
				t.Fatal(err)
			}
			if got, err := ToSQL(result, typ); got != want || err != nil {
				t.Errorf("%s %s came back as %v, %v", name, text, result, err)
			}
		}
	}
}

func TestABuiltInReachesItsHostAndKeepsItsError(t *testing.T) {
	ask := starlark.NewBuiltin("ask", func(thread *starlark.Thread, _ *starlark.Builtin, _ starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
		return nil, sqlerr.New(sqlerr.UniqueViolation, "%s", Host(thread))
	})
	script, err := Compile(Source{Name: "f", Body: "\n    x = 1\n    return ask()\n  ", Builtins: starlark.StringDict{"ask": ask}})
	if err != nil {
		t.Fatal(err)
	}
	_, err = script.Call("the host")
	if got := sqlerr.From(err); got.Code != sqlerr.UniqueViolation || got.Message != "the host" || got.Where != "script f, line 3" {
		t.Errorf("got %#v", got)
	}
}
