package value

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"
)

// ascending has values of each type in order. Those joined by = are equal.
var ascending = map[string]string{
	"bigint":           "-9223372036854775808 -65537 -257 -256 -2 -1 0 1 255 256 65536 9223372036854775807",
	"double precision": "-inf -1e308 -1 -5e-324 -0=0 5e-324 1 1e308 inf nan",
	"numeric": "-inf -1e300 -9223372036854775809 -9223372036854775808 -10 -1.01 -1=-1.00 -0.11 -0.1 -1e-300 " +
		"0=0.00=0e-300 1e-300 0.09 0.1 0.101 0.11 1=1.0=1.00000000000000000000 9.9 10 100.5 1e19 1e300 inf nan",
	"bytea":     `\x \x00 \x0000 \x0001 \x01 \x0100 \x02 \x61 \x6100 \x6162 \xff \xffff`,
	"integer[]": "{} {-1} {0} {0,0} {0,NULL} {1} {NULL} {NULL,0}",
	"text[]":    `{} {""} {"",""} {a} {a,b} {ab} {NULL}`,
	"interval":  "P-1Y P-1D=PT-24H PT-0.000001S 0 PT23H P1D=PT24H=P2DT-24H P1M=P30D P360D=P1Y P365D",
	"jsonb": `[] null "" "a" "b" -1 1=1.0 10 false true [null] [1]=[1.00] [[]] [null,null] {} {"a":2} {"aa":1} {"b":1} ` +
		`{"a":1,"b":2}={"b":2,"a":0,"a":1}`,
	"jsonb[]":   "{} {[]} {1} {NULL}",
	"numeric[]": "{1.0}={1} {1,2}",
}

func TestKeysFollowCompare(t *testing.T) {
	for name, texts := range ascending {
		typ, groups := typeWritten(t, name), strings.Fields(texts)
		ranks := map[Value]int{Null: len(groups)}
		for rank, group := range groups {
			for text := range strings.SplitSeq(group, "=") {
				v, err := ParseText(text, typ, time.UTC)
				if err != nil {
					t.Fatal(err)
				}
				ranks[v] = rank
			}
		}
		for a := range ranks {
			for b := range ranks {
				keyA, keyB, want := AppendKey(nil, a), AppendKey(nil, b), cmp.Compare(ranks[a], ranks[b])
				descending := bytes.Compare(AppendKeyDescending(nil, a), AppendKeyDescending(nil, b))
				if Compare(a, b) != want || bytes.Compare(keyA, keyB) != want || descending != -want ||
					bytes.HasPrefix(keyA, keyB) != (want == 0) || (CompareForms(a, b) == 0) != (a == b) {
					t.Errorf("%s: %v (%x) against %v (%x) is not %d", name, a, keyA, b, keyB, want)
				}
			}
		}
	}
}

func TestKeyPrefix(t *testing.T) {
	words := []string{"", "\x00", "\x01", "a", "a\x00", "a\x01b", "ab"}
	for _, word := range words {
		for _, prefix := range words {
			got := bytes.HasPrefix(AppendKey(nil, String(word)), AppendKeyPrefix(nil, prefix))
			if got != strings.HasPrefix(word, prefix) {
				t.Errorf("the key of %q has the prefix for %q: %t", word, prefix, got)
			}
		}
	}
}

func TestRowsKeepTheirValues(t *testing.T) {
	for _, size := range []int{0, 300, 70000} {
		values := []Value{Int(-129), Null, Float(1.5), Decimal(-1, 2), NumericNaN, String(strings.Repeat("x", size))}
		row := Pack(values...)
		if !row.Valid() || !slices.Equal(row.AppendValues(nil), values) || !row.Get(len(values)).IsNull() {
			t.Errorf("a row of %d bytes lost its values", len(row))
		}
		if row[:len(row)-1].Valid() || (row + "x").Valid() {
			t.Errorf("a row of %d bytes is valid at another length", len(row))
		}
	}
}

func FuzzValidRow(f *testing.F) {
	f.Add(string(Pack(Int(1), Null, Float(1), Decimal(1, 1), String("x"))))
	f.Fuzz(func(t *testing.T, s string) {
		if row := Row(s); row.Valid() && len(Pack(row.AppendValues(nil)...)) > len(row) {
			t.Errorf("%q grows when it is packed again", s)
		}
	})
}
