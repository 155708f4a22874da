package value

import (
	"os"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

var numericOperations = map[string]func(a, b Value) (Value, error){
	"+": AddNumeric, "-": SubtractNumeric, "*": MultiplyNumeric, "/": DivideNumeric, "%": ModuloNumeric,
	"^": PowerNumeric, "log": LogNumeric,
	"sqrt":  func(v, _ Value) (Value, error) { return SqrtNumeric(v) },
	"exp":   func(v, _ Value) (Value, error) { return ExpNumeric(v) },
	"ln":    func(v, _ Value) (Value, error) { return LnNumeric(v) },
	"round": func(v, scale Value) (Value, error) { return RoundNumeric(v, int(scale.word), HalfAwayFromZero) },
}

// TestNumericArithmetic holds results to PostgreSQL's, and to the one representation that each has.
func TestNumericArithmetic(t *testing.T) {
	data, err := os.ReadFile("testdata/numeric.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		words := strings.Fields(line)
		a, _ := ParseNumeric(words[1])
		b, _ := ParseNumeric(words[2])
		want := words[len(words)-1]
		if got, err := numericOperations[words[0]](a, b); err != nil {
			if !sqlerr.Is(err, sqlerr.Code(want)) {
				t.Errorf("%s: got %v", line, err)
			}
		} else if parsed, _ := ParseNumeric(want); got != parsed {
			t.Errorf("%s: got %s", line, AppendNumeric(nil, got))
		}
	}
}

func TestSmallNumericsDoNotAllocate(t *testing.T) {
	buffer := make([]byte, 0, 64)
	allocations := testing.AllocsPerRun(10, func() {
		v, _ := ParseNumeric("1234.56")
		v, _ = MultiplyNumeric(v, Decimal(1075, 3))
		v, _ = AddNumeric(v, Decimal(5, 1))
		v, _ = DivideNumeric(v, Decimal(3, 0))
		v, _ = Fit(v, Numeric.Type().bounded(10, 2), false)
		AppendKey(AppendNumeric(buffer, v), v)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
