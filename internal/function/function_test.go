package function

import (
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func TestEveryFunctionIsDocumented(t *testing.T) {
	data, err := os.ReadFile("../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(data), "[b]", "") + strings.ReplaceAll(string(data), "[b]", "b")
	for _, name := range Names() {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("docs/functions.md lacks %s", name)
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(tokens ...string) (s string) {
		for range random.IntN(7) {
			s += tokens[random.IntN(len(tokens))]
		}
		return s
	}
	asRegexp := strings.NewReplacer(`\%`, "%", "%", ".*", "_", ".")
	for range 5000 {
		pattern, subject := pick("a", "é", "%", "%", "_", `\%`), pick("a", "a", "é", "%")
		want := regexp.MustCompile("^" + asRegexp.Replace(pattern) + "$").MatchString(subject)
		if got, err := parseLike(pattern, characters).match(subject); got != want || err != nil {
			t.Fatalf("%q LIKE %q: got %v, %v", subject, pattern, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	wide := "text:" + strings.Repeat("a", 20_000)
	for call, want := range map[string]sqlerr.Code{
		"repeat ; text:ab ; int4:200000000":          sqlerr.ProgramLimitExceeded,
		"rpad ; text:a ; int4:200000000 ; text:é":    sqlerr.ProgramLimitExceeded,
		"replace ; " + wide + " ; text:a ; " + wide:  sqlerr.ProgramLimitExceeded,
		"array_fill ; int4:1 ; int4[]:{100000000}":   sqlerr.ProgramLimitExceeded,
		"array_fill ; " + wide + " ; int4[]:{20000}": sqlerr.ProgramLimitExceeded,
		"array_fill ; int4:1 ; int4[]:{2,2}":         sqlerr.FeatureNotSupported,
		`~ ; text:aa ; text:(a)\1`:                   sqlerr.FeatureNotSupported,
		"~ ; text:ab ; text:a(?=b)":                  sqlerr.FeatureNotSupported,
	} {
		if got := answerOfCall(call, time.UTC); got != string(want) {
			t.Errorf("%.40s: got %.40s, want %s", call, got, want)
		}
	}
}

func TestUseGivesAParameterItsType(t *testing.T) {
	param := &expr.Expr{Op: expr.OpParam}
	if _, err := Operator("+", expr.Column(1, value.Int8.Type()), param); err != nil || !param.Type.Is(value.Int8) {
		t.Errorf("got %s, %v", param.Type, err)
	}
}

func TestWideningLeavesAColumn(t *testing.T) {
	column := expr.Column(1, value.Int2.Type())
	if wide, err := Cast(column, value.Int8.Type(), Implicit); err != nil || !expr.Same(wide, column) {
		t.Errorf("got %+v, %v", wide, err)
	}
}

func TestLiteralWaitsForItsZone(t *testing.T) {
	midnight, err := Cast(expr.Const(value.String("2000-01-01"), value.Type{}), value.TimestampTZ.Type(), Implicit)
	if err != nil || expr.Fold(midnight, nil).Op == expr.OpConst {
		t.Fatalf("got %+v, %v", midnight, err)
	}
	if got := expr.Fold(midnight, time.FixedZone("", -3600)).Value; got != value.Int(time.Hour.Microseconds()) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkOperator(b *testing.B) {
	column, literal := expr.Column(1, value.Int4.Type()), expr.Const(value.String("1"), value.Type{})
	for b.Loop() {
		if _, err := Operator("+", column, literal); err != nil {
			b.Fatal(err)
		}
	}
}
