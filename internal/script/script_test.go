package script

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestReader(t *testing.T) {
	const text = "\ufeff-- a; comment\r\nselect ';',\r\n $x$;$x$;;  select 2;\n\\timing it's\r\n" +
		"copy t from stdin; select 3;\r\n1\tit's\r\n2;\r\n\\.\r\n/* ; */\nselect 4 -- no semicolon"
	want := []string{
		"2 select ';',\r\n $x$;$x$", "3 select 2", `4 \timing it's`, "5 copy t from stdin", "1\tit's\r\n2;\r\n",
		"8 select 3", "10 select 4 -- no semicolon",
	}
	for _, source := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		var got []string
		for reader := NewReader(source, "f.sql"); ; {
			statement, err := reader.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			got = append(got, fmt.Sprint(statement.Line, " ", statement.Text))
			if strings.HasPrefix(statement.Text, "copy") {
				var data strings.Builder
				if err := reader.CopyData(&data); err != nil {
					t.Fatal(err)
				}
				got = append(got, data.String())
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

func TestFailure(t *testing.T) {
	const text = "select 1,\r\n\t'日本\x1b' frm t\r\nwhere true"
	cause := sqlerr.New(sqlerr.SyntaxError, "bad").At(strings.Index(text, "frm") + 1).WithHint("Mend it.")
	want := "f.sql:8: bad (SQLSTATE 42601)\n   '日本\\x1b' frm t\n              ^\nHint: Mend it."
	if got := (&Failure{Statement{text, "f.sql", 7}, cause}).Error(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}

	long := strings.Repeat("x", 1000)
	got := (&Failure{Statement{Text: long}, sqlerr.New(sqlerr.SyntaxError, "bad").At(500)}).Error()
	if len(got) > 300 || !strings.HasSuffix(got, "…\n"+strings.Repeat(" ", 3+excerptCharacters)+"^") {
		t.Errorf("got\n%s", got)
	}
}
