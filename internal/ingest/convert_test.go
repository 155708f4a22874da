package ingest

import (
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

func TestSpellingsOfValues(t *testing.T) {
	paris, err := value.LoadZone("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	const refused = ""
	for _, c := range []struct {
		base       value.Base
		options    Options
		text, want string // a line for each value
	}{
		{value.Numeric, Options{}, "1.234\n-1,234,567.5\n1,234\n1e3\n1'000", "1.234\n-1234567.5\n1234\n1000\n1000"},
		{value.Numeric, Options{}, "1,234\n0,125\n1\u00a0234,5\n1.234\n1,5E+2", "1.234\n0.125\n1234.5\n1234\n150"},
		{value.Numeric, Options{}, "1,234", refused},
		{value.Numeric, Options{Decimal: DecimalComma}, "1,234", "1.234"},
		{value.Numeric, Options{Decimal: DecimalPoint}, "1,234", "1234"},
		{value.Numeric, Options{Decimal: DecimalPoint}, "1,5", refused},
		{value.Numeric, Options{}, "1.234\n1,5", refused},
		{value.Numeric, Options{}, "1,23,4", refused},
		{value.Numeric, Options{}, "12 kg", refused},
		{value.Int8, Options{}, "12.0\n1e3\n-7\n1709287200000.0", "12\n1000\n-7\n1709287200000"},
		{value.Int8, Options{}, "12.5", refused},
		{value.Int8, Options{}, "4.11111E+15", refused},
		{value.Int2, Options{}, "40000.0", refused},
		{value.Date, Options{}, "02/02/2024\n2024/03/01\n1 Mar 2024\n20240301\n1709287200", "2024-02-02" + strings.Repeat("\n2024-03-01", 4)},
		{value.Date, Options{}, "1/2/24\n1/13/24", "2024-01-02\n2024-01-13"},
		{value.Date, Options{}, "13/01/24", refused},
		{value.Date, Options{}, "Thu, 01-02-2024", refused},
		{value.Date, Options{}, "45352", refused},
		{value.Date, Options{Dates: DayFirst}, "01/02/24\n1. 2. 2024", "2024-02-01\n2024-02-01"},
		{value.Date, Options{Dates: MonthFirst}, "01/02/2024", "2024-01-02"},
		{value.Date, Options{Dates: MonthFirst}, "13/02/2024", refused},
		{value.Date, Options{}, "31/02/2024", refused},
		{
			value.TimestampTZ, Options{Zone: paris},
			"2024-03-01 11:00:00,25\n1709287200.25\n1709287200250\n1709287200250000\n20240301T153000.25+0530\n11:00:00.25 1 March 2024",
			strings.TrimSpace(strings.Repeat("2024-03-01 10:00:00.25+00\n", 6)),
		},
		{value.TimestampTZ, Options{}, "13/03/2024, 10:00\n10:00 14.03.2024", "2024-03-13 10:00:00+00\n2024-03-14 10:00:00+00"},
		{value.TimestampTZ, Options{Epoch: time.Millisecond}, "1500", "1970-01-01 00:00:01.5+00"},
		{value.TimestampTZ, Options{Epoch: time.Second}, "1e30", refused},
		{value.Timestamp, Options{Zone: paris}, "2024-03-01 11:00\n2024-03-01T10:00Z", "2024-03-01 11:00:00\n2024-03-01 11:00:00"},
	} {
		input := "sep=\t\nv\n" + c.text
		got, err := readAll(strings.NewReader(input), []Column{{Name: "v", Type: c.base.Type()}}, c.options)
		if got != c.want {
			t.Errorf("%q as %s: got %q, %v; want %q", c.text, c.base.Type(), got, err, c.want)
		}
	}
}

func TestJSONKeepsItsOwnTypes(t *testing.T) {
	columns := []Column{
		{Name: "s", Type: value.Text.Type()}, {Name: "n", Type: value.Int4.Type()},
		{Name: "list", Type: value.Int4.Type().ArrayOf()}, {Name: "doc", Type: value.JSONB.Type()},
		{Name: "at", Type: value.Geopoint.Type()},
	}
	const input = `{"s":"", "n":"", "list":[1, null, "3"], "doc":"x", "at":{"lat":1.5, "lon":2}}
		{"s":17, "n":"4", "list":[], "doc":{"a":[1]}, "at":"POINT(2 1.5)"}`
	const want = "|NULL|{1,NULL,3}|\"x\"|(1.5,2)\n" + `17|4|{}|{"a": [1]}|(1.5,2)`
	if got, err := readAll(strings.NewReader(input), columns, Options{}); got != want {
		t.Errorf("got %q, %v", got, err)
	}
}
