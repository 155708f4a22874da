package value

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestNestingLimit(t *testing.T) {
	deepest := strings.Repeat(`{"b":0,"a":`, maxJSONDepth) + "0" + strings.Repeat("}", maxJSONDepth)
	v, err := JSONText(deepest).JSONB()
	if err != nil {
		t.Fatal(err)
	}
	var b DocBuilder
	b.Open(JSONArray)
	b.Add(v.Doc())
	b.Close()
	_, built := b.Value()
	_, parsed := parseJSON("["+deepest+"]", nil)
	if !sqlerr.Is(built, sqlerr.StatementTooComplex) || !sqlerr.Is(parsed, sqlerr.StatementTooComplex) {
		t.Errorf("one more level gives %v and %v", built, parsed)
	}
}

func TestMembersAtEveryWidth(t *testing.T) {
	for _, count := range []int{3, 300, 30000} {
		members := make([]string, count)
		for i := range members {
			members[i] = fmt.Sprintf(`"%d": %[1]d`, count-i)
		}
		v, err := JSONText("{" + strings.Join(members, ",") + "}").JSONB()
		for n := range count + 2 {
			if got := v.Doc().Lookup(strconv.Itoa(n)).Scalar(); (got == Decimal(int64(n), 0)) != (n >= 1 && n <= count) {
				t.Fatalf("key %d of %d has %v, %v", n, count, got, err)
			}
		}
	}
}

// FuzzJSON checks the parser against the standard library's, and json's children against jsonb's.
func FuzzJSON(f *testing.F) {
	f.Add(` {"b" : [1, "]\"" , {}], "\u0061":null, "b":-1.5e1 } `)
	f.Add(`[[ ], true, "\ud83d\ude00"]`)
	f.Fuzz(func(t *testing.T, s string) {
		if _, err := parseJSON(s, nil); (err == nil) != json.Valid([]byte(s)) {
			t.Fatalf("%q: %v", s, err)
		}
		v, err := JSONText(s).JSONB()
		if err != nil || v.Doc().Kind().Scalar() {
			return
		}
		place := 0
		for key, want := range v.Doc().Children() {
			child := JSONText(s).Element(place)
			if place++; key != "" {
				child, _ = JSONText(s).Member(key.str())
			}
			if got, err := child.JSONB(); got.Doc() != want {
				t.Errorf("%q: child %d is %q, %v", s, place, child, err)
			}
		}
	})
}
