package starlet

import (
	"testing"

	"go.starlark.net/starlark"
)

func TestNumericsCompareWithIntsAtAnyDepth(t *testing.T) {
	call := func(body string) (starlark.Value, error) {
		script, err := Compile(Source{Name: "f", Body: "two = numeric('2.0')\n" + body})
		if err != nil {
			t.Fatal(err)
		}
		return script.Call(nil)
	}
	for text, want := range map[string]starlark.Bool{
		"two > 1": true, "[two] == [2]": true, "[two] != [2]": false, "[two] == [2, 2]": false, "[two] == (2,)": false,
		"(two, 1) < (2, 3)": true, "(two, 1) >= (3, 0)": false, "[two] < [2, 0]": true, "[two] <= [2]": true,
		"[{'a': two}] == [{'a': 2}]": true, "{'a': two} != {'a': 3}": true, "{'a': two} == {'b': 2}": false,
		"(2, 'x') in [(two, 'x')]": true,
	} {
		if got, err := call("return " + text); got != want || err != nil {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	if got, err := call("loop = []\nloop.append(loop)\nreturn loop == loop"); err == nil {
		t.Errorf("a list that contains itself gives %v", got)
	}
}
