package stats

import (
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestPast(t *testing.T) {
	history := func(yield func(time.Time, string, float64)) error {
		yield(time.Unix(0, 0), "clients", 1)
		yield(time.Unix(10, 0), "clients", 6)
		yield(time.Unix(10, 0), "delay_p99", 0.00012345)
		yield(time.Unix(20, 0), "clients", 3)
		return nil
	}
	for patterns, want := range map[string]string{
		"": "name|samples|least|mean|most|last clients|3|1|3.33|6|3 delay_p99|1|0.000123|0.000123|0.000123|0.000123",
		"delay* clients": "time|delay_p99|clients " +
			"1970-01-0100:00:00.000Z||1 1970-01-0100:00:10.000Z|0.000123|6 1970-01-0100:00:20.000Z||3",
	} {
		var out strings.Builder
		err := Past(history, strings.Fields(patterns), &out)
		lines := strings.Fields(strings.ReplaceAll(out.String(), " ", ""))
		if err != nil || lines[0]+" "+strings.Join(lines[2:], " ") != want {
			t.Errorf("%q: %v\n%s", patterns, err, &out)
		}
	}
	if err := Past(history, []string{"client"}, nil); !sqlerr.Is(err, sqlerr.UndefinedObject) {
		t.Errorf("an unknown name gave %v", err)
	}
}
