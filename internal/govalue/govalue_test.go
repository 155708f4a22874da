package govalue

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// scan reads a column of the given type and text, where ∅ is NULL, into a field of type T.
func scan[T any](t *testing.T, of value.Type, text string) (T, error) {
	t.Helper()
	var row struct{ C T }
	v := value.Null
	if text != "∅" {
		var err error
		if v, err = value.ParseText(text, of, time.UTC); err != nil {
			t.Fatal(err)
		}
	}
	scanner, err := NewScanner[struct{ C T }]([]value.Field{{Name: "c", Type: of}})
	if err == nil {
		err = scanner([]value.Value{v}, &row)
	}
	return row.C, err
}

func pass(arg any, of value.Type) (string, error) {
	values, err := Arguments(nil, []any{arg}, []value.Type{of}, time.UTC)
	if err != nil || values[0].IsNull() {
		return "∅", err
	}
	return text(values[0], of), nil
}

// same checks that a Go value and a SQL value turn into each other.
func same[T any](t *testing.T, arg T, of value.Type, text string) {
	t.Helper()
	if got, err := pass(arg, of); got != text || err != nil {
		t.Errorf("%T %v as %s: %s, %v", arg, arg, of, got, err)
	}
	if got, err := scan[T](t, of, text); err != nil || !reflect.DeepEqual(got, arg) && fmt.Sprint(got) != fmt.Sprint(arg) {
		t.Errorf("%s %s into %T: %v, %v", of, text, arg, got, err)
	}
}

func TestBothWays(t *testing.T) {
	type level uint8
	type point struct{ X, Y int }
	moment := time.Date(1999, 12, 31, 23, 59, 58, 123456000, time.UTC)
	same(t, true, value.Bool.Type(), "t")
	same(t, math.MinInt64, value.Int8.Type(), "-9223372036854775808")
	same(t, level(200), value.Int2.Type(), "200")
	same(t, 12, value.Numeric.Type(), "12")
	same(t, float32(0.1), value.Float4.Type(), "0.1")
	same(t, math.Inf(1), value.Numeric.Type(), "Infinity")
	same(t, "0.1000000000000000000000001", value.Numeric.Type(), "0.1000000000000000000000001")
	same(t, big.NewRat(-5, 8), value.Numeric.Type(), "-0.625")
	same(t, new(big.Int).Lsh(big.NewInt(1), 70), value.Numeric.Type(), "1180591620717411303424")
	same(t, apd.New(150, -2), value.Numeric.Type(), "1.50")
	same(t, []byte{0, 255}, value.Bytea.Type(), `\x00ff`)
	same(t, [16]byte{0: 0xab, 15: 1}, value.UUID.Type(), "ab000000-0000-0000-0000-000000000001")
	same(t, moment, value.TimestampTZ.Type(), "1999-12-31 23:59:58.123456+00")
	same(t, &moment, value.Timestamp.Type(), "1999-12-31 23:59:58.123456")
	same(t, moment.Truncate(24*time.Hour), value.Date.Type(), "1999-12-31")
	same(t, 90*time.Minute, value.Time.Type(), "01:30:00")
	same(t, -49*time.Hour, value.Interval.Type(), "-49:00:00")
	same(t, point{1, 2}, value.JSONB.Type(), `{"X": 1, "Y": 2}`)
	same(t, json.RawMessage(`[1,  2]`), value.JSON.Type(), `[1,  2]`)
	same(t, []*int{new(1), nil}, value.Int4.Type().ArrayOf(), "{1,NULL}")
	same(t, []string{}, value.Text.Type().ArrayOf(), "{}")
	same[any](t, []any{"a b", nil}, value.Text.Type().ArrayOf(), `{"a b",NULL}`)
	same(t, netip.MustParseAddr("127.0.0.1"), value.Text.Type(), "127.0.0.1")
	same(t, sql.Null[int64]{V: 7, Valid: true}, value.Int4.Type(), "7")
	same(t, sql.NullString{}, value.Text.Type(), "∅")
	same(t, (*int)(nil), value.Int4.Type(), "∅")
	same(t, []int(nil), value.Int4.Type().ArrayOf(), "∅")
}

func TestTimesWithoutAZoneKeepTheirClock(t *testing.T) {
	moment := time.Date(2024, 3, 1, 0, 30, 0, 0, time.FixedZone("", 2*3600))
	for base, want := range map[value.Base]string{
		value.TimestampTZ: "2024-02-29 22:30:00+00", value.Timestamp: "2024-03-01 00:30:00",
		value.Date: "2024-03-01", value.Time: "00:30:00",
	} {
		if got, err := pass(moment, base.Type()); got != want {
			t.Errorf("%s: %s, %v", base.Type(), got, err)
		}
	}
}

func failure[T any](_ T, err error) error { return err }

func TestRefusals(t *testing.T) {
	columns := func(names ...string) (fields []value.Field) {
		for _, name := range names {
			fields = append(fields, value.Field{Name: name, Type: value.Int4.Type()})
		}
		return fields
	}
	for want, err := range map[string]error{
		`column "c": int8 cannot hold 128 (SQLSTATE 22003)`: failure(scan[int8](t, value.Int4.Type(), "128")),
		"uint cannot hold -1":                               failure(scan[uint](t, value.Int4.Type(), "-1")),
		"int cannot hold 1.5":                               failure(scan[int](t, value.Numeric.Type(), "1.5")),
		"int cannot hold NaN":                               failure(scan[int](t, value.Numeric.Type(), "NaN")),
		"float32 cannot hold 1e+300":                        failure(scan[float32](t, value.Float8.Type(), "1e300")),
		"float64 cannot hold 1000":                          failure(scan[float64](t, value.Numeric.Type(), "1e400")),
		"string cannot hold NULL (SQLSTATE 22004)":          failure(scan[string](t, value.Text.Type(), "∅")),
		"int cannot hold NULL":                              failure(scan[[]int](t, value.Int4.Type().ArrayOf(), "{NULL}")),
		"int cannot hold a value of type text":              failure(scan[int](t, value.Text.Type(), "1")),
		"time.Time cannot hold infinity":                    failure(scan[time.Time](t, value.Date.Type(), "infinity")),
		"cannot hold 1 mon":                                 failure(scan[time.Duration](t, value.Interval.Type(), "1 month")),
		"cannot hold 200000 days":                           failure(scan[time.Duration](t, value.Interval.Type(), "200000 d")),
		"cannot unmarshal string":                           failure(scan[int](t, value.JSONB.Type(), `"a"`)),
		"int holds one column, but the result has 2":        failure(NewScanner[int](columns("a", "b"))),
		`no exported field for column "b"`:                  failure(NewScanner[struct{ A, b int }](columns("a", "b"))),
		"two columns go into the field A":                   failure(NewScanner[struct{ A int }](columns("a", "a"))),
		`argument $1: value "2147483648" is out of range`:   failure(pass(1<<31, value.Int4.Type())),
		`invalid input syntax for type integer: "1.5"`:      failure(pass(1.5, value.Int4.Type())),
		"a Go int cannot be passed as date":                 failure(pass(1, value.Date.Type())),
		"1/3 has no exact decimal form":                     failure(pass(big.NewRat(1, 3), value.Numeric.Type())),
		"invalid byte sequence":                             failure(pass("\xff", value.Text.Type())),
		"takes 0, but was given 1":                          failure(Arguments(nil, []any{1}, nil, time.UTC)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || sqlerr.From(err).Code == sqlerr.InternalError {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFieldsByNameAndTag(t *testing.T) {
	type base struct{ ID, OwnerID int }
	type row struct {
		base
		ID     int
		Count  int `db:"count(*)"`
		Hidden int `db:"-"`
	}
	var columns []value.Field
	var values []value.Value
	for i, name := range []string{"count(*)", "owner_id", "id"} {
		columns = append(columns, value.Field{Name: name, Type: value.Int8.Type()})
		values = append(values, value.Int(int64(i+1)))
	}
	scanner, err := NewScanner[row](columns)
	if err != nil {
		t.Fatal(err)
	}
	var got row
	if err := scanner(values, &got); err != nil || got != (row{base: base{OwnerID: 2}, ID: 3, Count: 1}) {
		t.Errorf("%+v, %v", got, err)
	}
}
