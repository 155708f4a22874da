package ingest

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var payments = []Column{
	{Name: "at", Type: value.TimestampTZ.Type()},
	{Name: "card_id", Type: value.Text.Type()},
	{Name: "amount", Type: value.Numeric.Type()},
	{Name: "ok", Type: value.Bool.Type()},
}

// readAll returns the rows as lines of text, or the error that ends them.
func readAll(input io.Reader, columns []Column, options Options) (string, error) {
	var text []byte
	row := make([]value.Value, len(columns))
	for reader := NewReader(input, columns, options); ; text[len(text)-1] = '\n' {
		if err := reader.Read(row); errors.Is(err, io.EOF) {
			return strings.TrimSuffix(string(text), "\n"), nil
		} else if err != nil {
			return "", err
		}
		for i, v := range row {
			if text = value.AppendText(text, v, columns[i].Type, time.UTC); v.IsNull() {
				text = append(text, "NULL"...)
			}
			text = append(text, '|')
		}
	}
}

func TestWaysToSaveTheSameRows(t *testing.T) {
	const want = "2024-03-01 10:00:00+00|é 1|1234.5|t\n2024-03-13 10:00:00+00|c2|NULL|f"
	const clean = "at,card_id,amount,ok\n2024-03-01T10:00:00Z,é 1,1234.5,true\n2024-03-13T10:00:00Z,c2,,false\n"
	const one, two = `{"at":1709287200000,"cardId":"\u00e9 1","amount":1234.5,"ok":true}`, `{"ok":"no","at":"2024-03-13 10:00","card_id":"c2"}`
	const records = `<p at="2024-03-01T10:00:00Z" ok="1"><card id="é 1"/><amount> 1234.5 </amount></p><!-- -->
		<p><At>2024-03-13T10:00:00Z</At><CardId><![CDATA[c2]]></CardId><amount xsi:nil="true"/><ok>0</ok></p>`
	wide := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for name, input := range map[string]string{
		"clean":            clean,
		"mark":             "\ufeff" + clean,
		"UTF-16 and tabs":  wide(strings.ReplaceAll(clean, ",", "\t")),
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline":  strings.TrimSpace(clean),
		"blank lines":      "\n \n" + strings.ReplaceAll(clean, "\n", "\n\n  \n,,,\n"),
		"trailing columns": strings.ReplaceAll(clean, "\n", ",,\n"),
		"padded":           strings.ReplaceAll(clean, ",", " , "),
		"title":            "Payments; March\nAmount,in \"euros\n\n" + clean,
		"sep line":         "sep=|\r\n" + strings.ReplaceAll(clean, ",", "|"),
		"German":           "OK;Amount ;Card ID;At\nYES;1.234,5;é 1;01.03.2024 10:00\nno;;c2;13.03.2024 10:00\n",
		"American":         `"at","card-id",amount,ok` + "\n" + `3/1/2024 10:00 AM,"é 1","1,234.5",TRUE` + "\n" + `3/13/2024 5:00 AM EST,c2,"",FALSE`,
		"JSON Lines":       one + "\r\n\r\n" + two,
		"JSON array":       "\ufeff [\n" + one + ",\n" + two + "\n]\n",
		"XML":              `<all xmlns="urn:x" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">` + records + "</all>",
		"XML in UTF-16":    wide(`<?xml version="1.0" encoding="UTF-16"?><all>` + records + "</all>"),
		"XML in Latin-1":   `<?xml version="1.0" encoding="ISO-8859-1"?><all>` + strings.ReplaceAll(records, "é", "\xe9") + "</all>",
	} {
		for _, reader := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			if got, err := readAll(reader, payments, Options{}); got != want {
				t.Errorf("%s: got %q, %v", name, got, err)
			}
		}
	}
}

func TestQuotesKeepBlanks(t *testing.T) {
	columns := []Column{{Name: "a", Type: value.Text.Type()}, {Name: "b", Type: value.Text.Type()}}
	got, err := readAll(strings.NewReader("Title\na,b\n\n w , \" x \"\n\n\"y\n\",z \n"), columns, Options{})
	if want := "w| x \ny\n|z"; got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMistakesArePlacedAndNamed(t *testing.T) {
	const header, row = "at,card_id,amount,ok\n", "2024-03-01,c,1,t\n"
	const object = `{"at":"2024-03-01","card_id":"c","amount":1,"ok":true}`
	for _, c := range []struct {
		input, want string
		option      Option
	}{
		{"", "line 1: the input is empty", 0},
		{"\nPayments in March\n" + row, `line 2: the first row must be a header, but names no column: "Payments in March"`, 0},
		{"Payments\n\n" + header + "x" + row, `line 4: column "at"`, 0},
		{"at,card_id,amuont,ok\n", `line 1: there is no column "amuont"`, OptionAllowExtra},
		{"at,card_id,ok\n", `line 1: column "amount" is missing`, OptionAllowMissing},
		{"at,card_id,amount,ok,OK\n", `line 1: column "ok" is given twice`, 0},
		{"," + header + "7," + row, "line 2: field 1 has a value, but no name", OptionAllowExtra},
		{header + "\r\n\r2024-03-01,c,1\n", "line 4: the row has 3 fields, but the header names 4", 0},
		{header + "2024-03-01,c,1,5,t\n", "line 2: the row has 5 fields", 0},
		{header + row + "2024-03-01,\"c,1,t\n" + row, "line 3: field 2 has a stray or unclosed quote", 0},
		{header + "2024-03-01,\"c\nd\",n/a,t\n", `line 3: column "amount": invalid input syntax for type numeric: "n/a"`, 0},
		{header + "2024-03-01,\xe9,1,t\n", `line 2: column "card_id": invalid byte sequence`, 0},
		{header + "01/02/2024,c,1,t\n" + row, `line 2: column "at": "01/02/2024" may have the day first or the month first`, OptionDates},
		{header + "13/02/2024,c,1,t\n02/13/2024,c,1,t\n", `line 3: column "at": "02/13/2024" has the month first, but line 2 has the day first`, OptionDates},
		{"at;card_id;amount;ok\n2024-03-01;c;1.234;t\n", `line 2: column "amount": "1.234" may have a decimal point or`, OptionDecimal},
		{object + "\n\n" + `{"at":` + "\n" + object + "\n" + object, "line 3: invalid JSON", 0},
		{"[\n" + object + ",\n]", "line 3: invalid JSON", 0},
		{"[\n" + object + "\n", "the input ends in the middle", 0},
		{"[" + object + "]\n" + object, "line 2: there is more after the end", 0},
		{object + "\n[1]", "line 2: a record must be a JSON object, but this is of type array", 0},
		{object + "\n" + `{"ok":true,"OK":false}`, `line 2: column "ok" is given twice`, 0},
		{"\n" + `{"at":"2024-03-01","ok":true,"amount":1}`, `line 2: column "card_id" is missing`, OptionAllowMissing},
		{"<all>\n<p>\n<amount>x</amount></p></all>", `line 3: column "amount": invalid input`, 0},
		{"<all>\n<p></all>", "line 2: invalid XML", 0},
		{"<all><p/>\n<q/></all>", "line 2: <q> is among records that are <p>", OptionElement},
		{"<all><some><p><ok>1</ok></p></some></all>", `there is no column "p.ok"`, OptionElement},
		{"<p><ok>1</ok></p>", "<ok> is taken for a record", OptionElement},
		{`<p ok="1"/>`, "may be a record", OptionElement},
		{`<!DOCTYPE a [<!ENTITY e "text">]><a><p><card_id>&e;</card_id></p></a>`, "invalid character entity &e;", 0},
	} {
		_, err := readAll(strings.NewReader(c.input), payments, Options{})
		if e, ok := errors.AsType[*Error](err); !ok || !strings.Contains(e.Error(), c.want) || e.Option != c.option {
			t.Errorf("%q: got %v (%#v), want %s", c.input, err, err, c.want)
		}
	}
}

func TestOptionsAdmitWhatWasRefused(t *testing.T) {
	const want = "NULL|NULL|1|NULL"
	loose := Options{AllowExtra: true, AllowMissing: true, Element: "p"}
	for _, input := range []string{
		",amount,note\n0,1,x", `{"amount":1,"note":{"a":[]}}`, `<p amount="1"/>`, "<a><b>x</b><c><P><amount>1</amount><n/></P></c></a>",
	} {
		if got, err := readAll(strings.NewReader(input), payments, loose); got != want {
			t.Errorf("%q: got %q, %v", input, got, err)
		}
	}
	_, err := readAll(strings.NewReader("at,card_id,amuont,ok\n"), payments, Options{AllowExtra: true})
	if hint := sqlerr.From(err).Hint; hint != `Did you mean "amuont"?` {
		t.Errorf("a misspelled column was skipped with the hint %q", hint)
	}
}

// endless repeats a text for ever, and counts the bytes taken.
type endless struct {
	text  string
	taken int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.taken+i)%len(e.text)]
	}
	e.taken += len(p)
	return len(p), nil
}

func TestLimitsEndEndlessInput(t *testing.T) {
	const header = "at,card_id,amount,ok\n"
	for _, c := range [][3]string{
		{"", "x", "line 1: a record is longer than 1 MB"},
		{header + `2024-03-01,"`, "x\n", "line 2: a record is longer than 1 MB"},
		{header, "01/02/2024,c,1,t\n", "may have the day first"},
		{"\n" + `{"card_id":"`, "x", "line 2: a record is longer than 1 MB"},
		{`{"card_id":`, "[", "nested more than 10,000 levels"},
		{"<all><p><card_id>", "x<!---->", "a record is longer than 1 MB"},
		{"<all>", "<p>", "nested more than 64 levels"},
	} {
		rest := &endless{text: c[1]}
		_, err := readAll(io.MultiReader(strings.NewReader(c[0]), rest), payments, Options{})
		if err == nil || !strings.Contains(err.Error(), c[2]) || rest.taken > 2*maxRecordBytes {
			t.Errorf("%q then %q: got %v after %d bytes", c[0], c[1], err, rest.taken)
		}
	}
}

func TestFailureOfTheInputIsPassedOn(t *testing.T) {
	broken := errors.New("broken")
	for _, start := range []string{"", "at,card_id,amount,ok\n2024", `[{"at":`, "<all><p>"} {
		input := io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken))
		if _, err := readAll(input, payments, Options{}); !errors.Is(err, broken) {
			t.Errorf("after %q: got %v", start, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{"at;amount\n1/2/2024;1.234,5", `[{"at":1e3,"ok":[]}]`, `<a><p ok="1"><at>0</at></p></a>`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		_, err := readAll(strings.NewReader(input), payments, Options{AllowMissing: true})
		if e, ok := errors.AsType[*Error](err); err != nil && (!ok || e.Line < 1) {
			t.Errorf("an error has no place: %v", err)
		}
	})
}
