package value

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestEachWayOfPackingGivesTheSameBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var arena Arena
	var builder Builder
	var made, wanted []Row
	for range 5000 {
		values := make([]Value, random.IntN(1+random.IntN(300)))
		for i := range values {
			n := int64(random.Uint64()) >> random.IntN(64)
			text := String(strings.Repeat("x", random.IntN(1+500/len(values))))
			values[i] = []Value{Null, Null, Int(n), Int(n >> 56), Float(float64(n)), Decimal(n/100, 2), text}[random.IntN(7)]
		}
		want := packWide(values)
		if got := Pack(values...); got != want || !slices.Equal(got.AppendValues(nil), values) {
			t.Fatalf("%v packs as %x, and reads as %v", values, got, got.AppendValues(nil))
		}
		var chosen []Value
		runs := make([]struct{ from, count int }, random.IntN(6))
		for i := range runs {
			runs[i].from, runs[i].count = random.IntN(len(values)+2), random.IntN(1+random.IntN(len(values)+2))
			for slot := range runs[i].count {
				chosen = append(chosen, want.Get(runs[i].from+slot))
			}
		}
		builder.Begin(len(chosen) + 1)
		for _, run := range runs {
			builder.Copy(want, run.from, run.count)
		}
		builder.Copy("", 0, 1)
		if got := builder.Row(); got != Pack(append(chosen, Null)...) {
			t.Fatalf("%v of %v are copied as %x", chosen, values, got)
		}
		builder.Begin(len(values))
		for _, v := range values {
			builder.Add(v)
		}
		made, wanted = append(made, builder.RowIn(&arena)), append(wanted, want)
	}
	if !slices.Equal(made, wanted) {
		t.Error("the rows of an arena are wrong, or have been written over")
	}
}

func TestABadByteIsFoundAtEveryPlace(t *testing.T) {
	for length := 1; length <= 80; length++ {
		for place := range length {
			for c, sound := range map[byte]bool{0: false, 1: true, 0x7f: true, 0x80: false, 0xff: false} {
				text := []byte(strings.Repeat("a", length))
				if text[place] = c; (CheckText(string(text)) == nil) != sound {
					t.Fatalf("%q: %v", text, CheckText(string(text)))
				}
			}
		}
	}
}

func TestKeyHeadIsTheFirstBytesPadded(t *testing.T) {
	const key = "\x01\x02\x03\x04\x05\x06\x07\x08\x09"
	for length, want := range []uint64{0, 0x01 << 56, 0x0102 << 48, 0x010203 << 40, 0x01020304 << 32, 0x0102030405 << 24,
		0x010203040506 << 16, 0x01020304050607 << 8, 0x0102030405060708, 0x0102030405060708} {
		if got := KeyHead(key[:length]); got != want {
			t.Errorf("the head of %d bytes is %x", length, got)
		}
	}
}

func TestABuilderLetsGoOfAHugeValue(t *testing.T) {
	var b Builder
	for _, finished := range []bool{true, false} {
		b.Begin(1)
		if b.AddString(strings.Repeat("x", 2*maxIdleBytes)); finished {
			b.Row()
		} else {
			b.Begin(1)
		}
		if cap(b.row) > maxIdleBytes {
			t.Errorf("it holds %d bytes after a row that is finished: %v", cap(b.row), finished)
		}
	}
}
