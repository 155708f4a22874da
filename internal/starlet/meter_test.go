package starlet

import (
	"strings"
	"testing"

	"go.starlark.net/starlark"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func runBody(body string) (starlark.Value, error) {
	script, err := Compile(Source{Name: "f", Body: body})
	if err != nil {
		return nil, err
	}
	return script.Call(nil)
}

func TestRewritingKeepsTheMeaning(t *testing.T) {
	for _, body := range []string{
		"return 7 + 2, 7 - 2, 7 * 2, 7 / 2, -7 // 2, -7 % 2, 6 & 3, 6 | 3, 6 ^ 3, 1 << 70, 9 >> 1, ~(1 + 1), not 0",
		"x = 7\nx += 2\nx -= 1\nx *= 3\nx //= 2\nx %= 7\nx &= 7\nx |= 8\nx ^= 1\nx <<= 3\n(x) >>= 1\nx /= 2\nreturn x",
		"a = [1]\nb = a\na += (2, 3)\nd = {1: 2}\ne = d\nd |= {3: 4}\nreturn b, e",
		"log = []\ndef at(i):\n  log.append(i)\n  return i\na = [[1], [2]]\na[at(0)][at(0)] += at(5)\na[at(1)] += [3]\nreturn a, log",
		"d = {}\nd['a'], [x, (d['b'])] = 1, (2, 3)\nfor d['c'] in [4]:\n  pass\nreturn d, x",
		"def g(a, b = 1 + 1, *rest, c = [], **more):\n  return a, b, rest, c, more\nreturn g(1, c = 2 * 2, *[5, 6], **{'z': ()})",
		"return {k: [i * k for i in range(4) if i != 1][::-1] for k in (1, 2)}, (lambda x = 1: -x)(), 0 or 2, 0 and 1 // 0",
		"return 1 in [1.0], 2 not in (1, 2), 'a' in 'cat', 1 in {1: 2}, 3 not in range(3), [1] < [2], None == 0, 1 if 2 >= 3 else 4",
		"return '%s-%d' % ('a', 1), '{}!'.format(2), '-'.join('a b'.split()), 'ab' * 2, 2 * [0], getattr('a', 'upper')()",
		"return sorted([3, 1], reverse = True), max('a', 'bb', key = len), min([2, 1]), int('ff', 16), float('1.5'), abs(-1)",
		"for i in range(1 << 40):\n  if i == 3:\n    return i",
	} {
		globals, err := starlark.ExecFileOptions(dialect, &starlark.Thread{}, "plain",
			"def f():\n "+strings.ReplaceAll(body, "\n", "\n ")+"\nwant = f()", nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := runBody(body); err != nil || got.String() != globals["want"].String() {
			t.Errorf("%s\ngave %v, %v, want %v", body, got, err, globals["want"])
		}
	}
}

func TestLibrary(t *testing.T) {
	for expression, want := range map[string]string{
		"n > 2, n == 2.5, 3 <= n, n != None, n in [1, 2.5]":      "(True, True, False, True, True)",
		"int(n), int(-n), float(n), abs(-n), str(n)":             `(2, -2, 2.5, 2.50, "2.50")`,
		"max(n, 0), min([n, 1]), sorted([3, n]), sum([n, 1])":    "(2.50, 1, [2.50, 3], 3.50)",
		"round(n), round(n, 1), round(1.256, 2), round(15, -1)":  "(3, 2.5, 1.26, 20)",
		"math.sqrt(4), math.floor(n), math.pow(2, 3)":            "(2.0, 2, 8.0)",
		`json.encode({"a": [n, None]}), json.decode('[1, "b"]')`: `("{\"a\":[2.50,null]}", [1, "b"])`,
	} {
		if got, err := runBody("n = numeric('2.50')\nreturn " + expression); err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v, want %s", expression, got, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	const (
		loop   = "\nwhile True:\n  "
		shared = "x = ['a' * 1000000] * 1000\n"
	)
	for body, want := range map[string]string{
		loop + "pass":                                "steps",
		"x = 'a' * 1000000" + loop + "'b' in x":      "steps",
		"x = 3" + loop + "x *= x":                    "bits",
		"int('9' * 1000000)":                         "bits",
		"'a' * 1000000000":                           "bytes",
		"100000000 * [0]":                            "bytes",
		"x = 'a'" + loop + "x += x":                  "bytes",
		"x = [0]\nx += range(1 << 40)":               "bytes",
		"list(range(1 << 40))":                       "bytes",
		"max(*range(1 << 40))":                       "bytes",
		"x = 'a' * 1000000" + loop + "x[1:]":         "bytes",
		"x = 'a' * 100000\nx.replace('a', x)":        "bytes",
		"('a' * 1000000).join([''] * 1000)":          "bytes",
		"('{0}' * 1000).format('a' * 1000000)":       "bytes",
		"(',' * 20000000).split(',')":                "bytes",
		shared + "str(x)":                            "bytes",
		shared + "'%s' % x":                          "bytes",
		shared + "getattr('', 'join')(x)":            "bytes",
		"x = {}" + loop + "x[1] = 1":                 "bytes",
		"x = []\nx.append(x)\nreturn json.encode(x)": "bytes",
	} {
		if _, err := runBody(body); !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want a limit on %s", body, err, want)
		}
	}
}
