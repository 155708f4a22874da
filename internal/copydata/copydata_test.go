package copydata

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var columns = []Column{{Name: "n", Type: value.Int4.Type()}, {Name: "s", Type: value.Text.Type()}}

func options(t testing.TB, text string) (Options, error) {
	t.Helper()
	statements, err := sql.Parse("COPY t FROM STDIN " + text)
	if err != nil {
		t.Fatal(err)
	}
	return ParseOptions(statements[0].(*sql.Copy).Options)
}

func readAll(t testing.TB, optionText string, input io.Reader) (rows [][]value.Value, err error) {
	o, err := options(t, optionText)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(input, o, columns, time.UTC)
	for err == nil {
		row := make([]value.Value, len(columns))
		if err = r.Read(row); err == nil {
			rows = append(rows, row)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rows, err
}

func writeAll(t testing.TB, optionText string, rows [][]value.Value) string {
	var out bytes.Buffer
	o, err := options(t, optionText)
	if err != nil {
		t.Fatal(err)
	}
	w, err := NewWriter(&out, o, columns, time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		err = errors.Join(err, w.Write(row))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func describe(rows [][]value.Value, err error) string {
	if err != nil {
		return strings.TrimSpace(fmt.Sprint(sqlerr.From(err).Code, " ", sqlerr.From(err).Where))
	}
	var words []string
	for _, row := range rows {
		for i, v := range row {
			if v.IsNull() {
				words = append(words, "NULL")
			} else {
				words = append(words, "<"+string(value.AppendText(nil, v, columns[i].Type, time.UTC))+">")
			}
		}
	}
	return strings.Join(words, " ")
}

func TestRead(t *testing.T) {
	for _, c := range []struct{ options, input, want string }{
		{"", "", ""},
		{"", "\uFEFF1\ta\r\n\\N\t\r\n3\t\\\\N", `<1> <a> NULL <> <3> <\N>`},
		{"", "1\t\\t\\101\\x41\\xg\\q\\\nb\\\\\n\\.\nignored", "<1> <\tAAxgq\nb\\>"},
		{"", "1\ta\n2\n", "22P04 COPY, line 2"},
		{"", "1\ta\tb\n", "22P04 COPY, line 1"},
		{"", "1\ta\rb\n", "22P04 COPY, line 1, column s"},
		{"", "1\ta\nx\tb\n", "22P02 COPY, line 2, column n"},
		{"", "1\t\\xff\n", "22021 COPY, line 1, column s"},
		{"", "1\t\xff\n", "22021 COPY, line 1"},
		{"DELIMITER '|' NULL AS 'nil'", "nil|a\\|b\n", "NULL <a|b>"},
		{"CSV", "1,\n2,\"\"\n3,\"a,\"\"b\r\nc\"\r\n4,a\"b\"c", "<1> NULL <2> <> <3> <a,\"b\r\nc> <4> <abc>"},
		{"CSV ESCAPE '\\'", "1,\"a\\\"\n\\\\\\b\"\n", "<1> <a\"\n\\\\b>"},
		{"CSV", "1,\"a\n", "22P04 COPY, line 2, column s"},
		{"CSV HEADER FORCE NOT NULL s", "x\n,\n", "NULL <>"},
		{"(format csv, force_null (s), header match)", "n,\"s\"\n1,\"\"\n", "<1> NULL"},
		{"(header match)", "s\tn\n", "22P04 COPY, line 1"},
		{"CSV HEADER", "n,s\r1,a\r", "22P04 COPY, line 1"},
		{"BINARY", binaryHeader + "\x00\x02\xff\xff\xff\xff\x00\x00\x00\x01a", "NULL <a>"},
		{"BINARY", binaryHeader + "\x00\x02\x7f\xff\xff\xff", "54000 COPY, line 1, column n"},
		{"BINARY", binaryHeader + "\x00\x02\x00\xff\xff\xff", "22P04 COPY, line 1, column n"},
		{"BINARY", binaryHeader + binaryTrailer + "x", "22P04 COPY, line 1"},
		{"BINARY", "1\tthis is the text format\n", "22P04 COPY, line 1"},
		{"(format json)", "", "22023"},
		{"(header, header)", "", "42601"},
		{"(quote '!')", "", "0A000"},
		{"(delimiter 'a')", "", "22023"},
		{"(encoding latin1)", "", "0A000"},
		{"(format csv, force_null (x))", "", "42P10"},
		{"(format csv, force_quote *)", "", "0A000"},
	} {
		if got := describe(readAll(t, c.options, iotest.OneByteReader(strings.NewReader(c.input)))); got != c.want {
			t.Errorf("%s, %q: got %q, want %q", c.options, c.input, got, c.want)
		}
	}
}

func TestWrite(t *testing.T) {
	rows := [][]value.Value{{value.Int(1), value.String("a\t\"\\\n")}, {value.Null, value.String("")}}
	for optionText, want := range map[string]string{
		"":                  "1\ta\\t\"\\\\\\n\n\\N\t\n",
		"CSV HEADER":        "n,s\n1,\"a\t\"\"\\\n\"\n,\"\"\n",
		"CSV FORCE QUOTE n": "\"1\",\"a\t\"\"\\\n\"\n,\"\"\n",
	} {
		if got := writeAll(t, optionText, rows); got != want {
			t.Errorf("%s: got %q, want %q", optionText, got, want)
		}
	}
}

// FuzzFormats checks that any input is read without a panic, and that any text survives a round trip.
func FuzzFormats(f *testing.F) {
	for _, seed := range []string{"", `\N`, `\.`, "1\ta\\\r\n", "1,\"a\"\"\n", binaryHeader, strings.Repeat("long\\\"", 20000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, optionText := range []string{"", "(delimiter '|', header)", "CSV", `CSV ESCAPE '\' NULL 'x'`, "BINARY"} {
			if _, err := readAll(t, optionText, strings.NewReader(text)); err != nil && sqlerr.From(err).Where == "" {
				t.Fatalf("%s: %v has no place", optionText, err)
			}
			if value.CheckText(text) != nil {
				continue
			}
			rows := [][]value.Value{{value.Null, value.String(text)}, {value.Int(-7), value.Null}}
			got, err := readAll(t, optionText, strings.NewReader(writeAll(t, optionText, rows)))
			if err != nil || !slices.EqualFunc(got, rows, slices.Equal) {
				t.Fatalf("%s: read back %s", optionText, describe(got, err))
			}
		}
	})
}

func TestReadingAhead(t *testing.T) {
	const rows, lines = 40_000, 80_000
	var want [][]value.Value
	for n := range int64(rows) {
		want = append(want, []value.Value{value.Int(n), value.String("two\nlines" + strings.Repeat("x", int(n%50)))})
	}
	want[rows/2][1] = value.String("long\n" + strings.Repeat("y", 3*batchBytes))
	text := writeAll(t, "CSV", want)
	broken := iotest.ErrReader(sqlerr.New(sqlerr.QueryCanceled, "the client gave up"))
	for _, c := range []struct {
		name    string
		after   io.Reader
		failure string
	}{
		{"the end", strings.NewReader(""), ""},
		{"an end marker", strings.NewReader("\\.\nignored"), ""},
		{"a bad value", strings.NewReader("x,y\n" + text), fmt.Sprint("22P02 COPY, line ", lines+1, ", column n")},
		{"a bad value before a failed read", io.MultiReader(strings.NewReader("x,y\n"), broken), fmt.Sprint("22P02 COPY, line ", lines+1, ", column n")},
		{"a bad byte", strings.NewReader("1,\xff\n"), fmt.Sprint("22021 COPY, line ", lines+1)},
		{"a failed read", broken, fmt.Sprint("57014 COPY, line ", lines+1)},
	} {
		got, err := readAll(t, "CSV", io.MultiReader(strings.NewReader(text), c.after))
		if failure := describe(nil, err); failure != c.failure || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: %d rows and %q, want all %d and %q", c.name, len(got), failure, rows, c.failure)
		}
	}
}

func TestLineIsThatOfTheRowGiven(t *testing.T) {
	const rows = 100_000
	o, _ := options(t, "")
	r, err := NewReader(strings.NewReader(strings.Repeat("1\tsome words\n", rows)), o, columns, time.UTC)
	for line, row := 1, make([]value.Value, len(columns)); line <= rows && err == nil; line++ {
		if err = r.Read(row); r.Line() != line {
			t.Fatalf("row %d is said to be on line %d", line, r.Line())
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}
