package function

import (
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func newYork(t testing.TB) *time.Location {
	zone, err := value.LoadZone("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestTimesAndJSON(t *testing.T) { checkCalls(t, "testdata/times_and_json.txt", newYork(t)) }

type stoppedHost struct{ expr.Host }

func (stoppedHost) TransactionTime() time.Time {
	return time.Date(2024, 7, 1, 2, 30, 0, 987654000, time.UTC)
}

func TestCallsThatReadTheClock(t *testing.T) {
	env := &expr.Env{Zone: newYork(t), Host: stoppedHost{}}
	for _, c := range []struct {
		name, want string
		args       []*expr.Expr
	}{
		{"now", "2024-06-30 22:30:00.987654-04", nil},
		{"current_date", "2024-06-30", nil},
		{"localtimestamp", "2024-06-30 22:30:00.987654", nil},
		{"localtime", "22:30:00.99", []*expr.Expr{expr.Const(value.Int(2), value.Int4.Type())}},
		{"age", "24 years 5 mons 29 days", []*expr.Expr{expr.Const(value.Int(0), value.Timestamp.Type())}},
		{"::date", "2024-07-01", []*expr.Expr{expr.Const(value.String("tomorrow"), value.Text.Type())}},
	} {
		result, err := evaluateScalar(env, c.name, c.args)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(value.AppendText(nil, result.Value, result.Type, env.Zone)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestLackingFeaturesAreNamed(t *testing.T) {
	for _, call := range []string{"jsonb_path_query ; jsonb:1 ; text:$", "@? ; jsonb:1 ; text:$", "current_time"} {
		if got := answerOfCall(call, time.UTC); got != string(sqlerr.FeatureNotSupported) {
			t.Errorf("%s: got %s", call, got)
		}
	}
}

// FuzzTemplates checks that any template gives valid text, and reads any input to a timestamp in range or an error.
func FuzzTemplates(f *testing.F) {
	f.Add("2024-01-05 10:11:12.3 -05", `YYYY-MM-DD HH24:MI:SS.MS TZH"\"é"`, int64(1))
	f.Add("21 24 XII 3rd pm 2,024 Monday", `CC YY RM FMDDth am Y,YYY TMDay J IW`, int64(-1e17))
	zone := newYork(f)
	f.Fuzz(func(t *testing.T, input, template string, n int64) {
		if value.CheckText(template) != nil {
			return
		}
		span := value.Span{Months: int32(n), Days: int32(n >> 32), Micros: n}
		for _, parts := range []timeParts{timestampParts(value.Int(n).Instant().In(zone), true), intervalParts(span)} {
			if text, _ := parts.format(template); value.CheckText(text.Str()) != nil {
				t.Errorf("%q gives %q", template, text.Str())
			}
		}
		if v, err := scanTimestamp(input, template, zone); err == nil {
			if _, err := value.ShiftTimestamp(v, 0); err != nil {
				t.Errorf("%q by %q gives %d", input, template, v.Int())
			}
		}
	})
}
