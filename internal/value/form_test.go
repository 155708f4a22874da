package value

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// typeWritten reads a type as Type.String prints it.
func typeWritten(t testing.TB, s string) Type {
	t.Helper()
	name, array := strings.CutSuffix(s, "[]")
	name, bounds, _ := strings.Cut(name, "(")
	numbers := make([]int, 2)
	count, _ := fmt.Sscanf(bounds, "%d,%d", &numbers[0], &numbers[1])
	typ, err := TypeNamed(name, numbers[:count])
	if typ.Array = array; err != nil || typ.String() != s {
		t.Fatalf("%s is read as %s, %v", s, typ, err)
	}
	return typ
}

// formCases are PostgreSQL's answers: a type, an input, and its SQLSTATE or its text and binary forms.
func formCases(t testing.TB) (cases [][]string) {
	t.Helper()
	data, err := os.ReadFile("testdata/forms.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		cases = append(cases, strings.SplitN(strings.TrimSuffix(line, "\n"), "|", 3))
	}
	return cases
}

func TestForms(t *testing.T) {
	for _, c := range formCases(t) {
		typ := typeWritten(t, c[0])
		v, err := ParseText(c[1], typ, time.UTC)
		got := fmt.Sprintf("%s|%x", AppendText(nil, v, typ, time.UTC), AppendBinary(nil, v, typ))
		if err != nil {
			got = string(sqlerr.From(err).Code)
		} else if back, err := ParseBinary(AppendBinary(nil, v, typ), typ); back != v {
			t.Errorf("%s %q comes back from binary as %v, %v", typ, c[1], back, err)
		}
		if got != c[2] {
			t.Errorf("%s %q: got %s, want %s", typ, c[1], got, c[2])
		}
	}
}

func TestRefusals(t *testing.T) {
	parse := func(s string, typ Type) error {
		_, err := ParseText(s, typ, time.UTC)
		return err
	}
	name := func(s string, modifiers ...int) error {
		_, err := TypeNamed(s, modifiers)
		return err
	}
	for i, c := range []struct {
		err  error
		want sqlerr.Code
	}{
		{parse("a\x00", Text.Type()), sqlerr.CharacterNotInRepertoire},
		{parse("\ufffd\xff", Text.Type()), sqlerr.CharacterNotInRepertoire},
		{parse("{{1},{2}}", Int4.Type().ArrayOf()), sqlerr.FeatureNotSupported},
		{parse("[0:1]={1,2}", Int4.Type().ArrayOf()), sqlerr.FeatureNotSupported},
		{parse(strings.Repeat("7", 1<<24), Numeric.Type()), sqlerr.NumericValueOutOfRange},
		{name("integre"), sqlerr.UndefinedObject},
		{name("money"), sqlerr.FeatureNotSupported},
		{name("text", 5), sqlerr.SyntaxError},
		{name("varchar", 0), sqlerr.InvalidParameterValue},
		{name("numeric", 1001), sqlerr.InvalidParameterValue},
	} {
		if !sqlerr.Is(c.err, c.want) {
			t.Errorf("case %d: got %.80v, want %s", i, c.err, c.want)
		}
	}
}

func TestRecordText(t *testing.T) {
	text := Field{Type: Text.Type()}
	record := Type{Base: Record, Fields: &[]Field{{Type: Int4.Type().ArrayOf()}, text, text, text}}
	v := List(Pack(List(Pack(Int(1), Int(2))), Null, String(""), String(`a"\`)))
	if got, want := string(AppendText(nil, v, record, time.UTC)), `("{1,2}",,"","a""\\")`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTypesAreFoundAgain(t *testing.T) {
	for _, typ := range Types() {
		for _, typ := range []Type{typ, typ.ArrayOf()} {
			byOID, _ := TypeOfOID(typ.OID())
			byName, _ := TypeNamed(typ.InternalName(), nil)
			if typ.OID() != 0 && (byOID != typ || byName != typ) {
				t.Errorf("%s is %s by OID and %s by name", typ, byOID, byName)
			}
		}
	}
}

// FuzzForms checks that whatever is accepted, in either form and as any type, survives both forms.
func FuzzForms(f *testing.F) {
	for _, c := range formCases(f) {
		typ := typeWritten(f, c[0])
		v, _ := ParseText(c[1], typ, time.UTC)
		f.Add(uint16(typ.OID()), []byte(c[1]))
		f.Add(uint16(typ.OID()), AppendBinary(nil, v, typ))
	}
	f.Fuzz(func(t *testing.T, oid uint16, input []byte) {
		typ, _ := TypeOfOID(uint32(oid))
		fromText, _ := ParseText(string(input), typ, time.UTC)
		fromBinary, _ := ParseBinary(input, typ)
		for _, v := range []Value{fromText, fromBinary} {
			if v.IsNull() {
				continue
			}
			viaText, textErr := ParseText(string(AppendText(nil, v, typ, time.UTC)), typ, time.UTC)
			viaBinary, binaryErr := ParseBinary(AppendBinary(nil, v, typ), typ)
			if key := AppendKey(nil, v); !bytes.Equal(key, AppendKey(nil, viaText)) || Compare(v, viaBinary) != 0 {
				t.Errorf("%s %v comes back as %v, %v and as %v, %v", typ, v, viaText, textErr, viaBinary, binaryErr)
			}
		}
	})
}
