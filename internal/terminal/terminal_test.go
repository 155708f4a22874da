package terminal

import (
	"slices"
	"strings"
	"testing"
)

func TestEscape(t *testing.T) {
	const text = "a\x1b[2J\u009b\x7f\u202e\xff\r\té\n"
	if got, want := Escape(text), `a\x1b[2J\u009b\x7f\u202e�\r\té\n`; got != want {
		t.Errorf("Escape gives %q, want %q", got, want)
	}
	if got := EscapeLines(text); !strings.HasSuffix(got, `\r`+"\té\n") {
		t.Errorf("EscapeLines gives %q", got)
	}
}

func TestClip(t *testing.T) {
	for text, want := range map[string]string{"": "", "abcd": "abcd", "abcde": "abc…", "日本": "日本", "日本語": "日…"} {
		if got := Clip(text, 4); got != want {
			t.Errorf("Clip(%q, 4) = %q, want %q", text, got, want)
		}
	}
}

func TestTable(t *testing.T) {
	table := NewTable([]Column{{Name: "city"}, {Name: "n", Numeric: true}, {Name: "note"}})
	heading, lines := table.Format([][]string{{"東京都", "7", "a\nb"}, {"Oslo", "120", ""}})
	_, later := table.Format([][]string{{"Ur", "1", "x"}})
	want := []string{
		" city   |   n | note",
		"--------+-----+------",
		` 東京都 |   7 | a\nb`,
		" Oslo   | 120 |",
		" Ur     |   1 | x",
	}
	if got := slices.Concat(heading, lines, later); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
