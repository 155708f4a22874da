package engine

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

var everyPart = &Commit{
	Clock: 5,
	Steps: []Step{
		{Catalog: &catalog.Change{Drop: []catalog.ID{7}}},
		{Table: 1, Empty: true},
		{Table: 2, Writes: []table.Write{{Row: value.Pack(value.Int(-2), value.String("a"))}, {Key: "k"}}},
		{Table: 3, Acknowledge: 9},
		{Table: 3, Queued: &Queued{Acknowledged: 9, Last: 10, Records: []byte("r")}},
		{Table: 5, Connected: true},
		{Table: 5, CutOff: true},
		{Outage: true},
		{Saved: &Saved{Kind: savedMachine, Head: "h", Rows: []value.Row{"ab", "c"}}},
	},
	Events: []Event{{Stream: 5, Row: "e"}, {Clock: 6}},
	Counts: []Count{{Sequence: 4, Last: -1, Given: true}},
}

const everyPartStored = "\x01\x0a" + "C\x0c{\"drop\":[7]}" + "E\x01" +
	"W\x02\x02\x08\x01\x02\x01\x05\x01\x02\xfea\x00\x01k" +
	"A\x03\x09" + "Q\x03\x09\x0a\x01r" + "K\x05" + "D\x05" + "O" + "Sm\x01h\x02\x02ab\x01c" +
	"V\x05\x01e" + "T\x0c" + "N\x04\x01\x02"

func TestCommitFormatIsPinned(t *testing.T) {
	if stored, err := everyPart.Encode(); err != nil || !bytes.Equal(stored, []byte(everyPartStored)) {
		t.Errorf("encoded as %q, %v", stored, err)
	}
	if c, err := Decode([]byte(everyPartStored)); err != nil || !reflect.DeepEqual(c, everyPart) {
		t.Errorf("decoded as %+v, %v", c, err)
	}
}

func TestOtherFormatsAreRefused(t *testing.T) {
	for stored, code := range map[string]sqlerr.Code{
		"\x02" + everyPartStored[1:]: sqlerr.FeatureNotSupported,
		everyPartStored + "?":        sqlerr.DataCorrupted,
		everyPartStored[:25]:         sqlerr.DataCorrupted,
	} {
		if _, err := Decode([]byte(stored)); !sqlerr.Is(err, code) {
			t.Errorf("%q gave %v, want %s", stored, err, code)
		}
	}
}
