package link

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/value"
)

// pinnedBatch is of protocol 1, which every later release must speak.
const pinnedBatch = "\x00\x00\x01\x00\x02" +
	"\x01" + "\x02\x04\x01c\xc8\x01\x01\x28\x01\x00\x00" + "\x05\x00\x00\x00\x07" + "\x02\x3b" + "\x01\x02\x03hi" +
	"\x02" + "\x00\x00\x00\x00\x01\x0523514" + "\x05\x00\x00\x00\x08"

func sample() (sender, receiver *lane, b *batch) {
	g := &cargo{slots: []int{0, 1, 2}, keys: 1, Relation: &catalog.Relation{Kind: catalog.Table, Columns: []catalog.Column{
		{Type: value.Int4.Type()}, {Type: value.JSONB.Type()}, {Type: value.Text.Type()},
	}}}
	third := lineage.Write{Site: "c", Time: 100}
	return &lane{site: "s", peer: "r"}, &lane{site: "r", peer: "s", cargo: []*cargo{g}}, &batch{units: []unit{{changes: []change{
		{
			cargo: g, op: opPatch, values: []value.Value{value.Int(7), value.Null, value.String("hi")}, changed: []int{2},
			version: lineage.Version{Origin: third, Seen: []lineage.Sight{{Write: third}, {Write: lineage.Write{Site: "s", Time: 120}, Lost: true}}},
			base:    lineage.Write{Site: "r", Time: 90},
		},
		{
			cargo: g, op: opDelete, values: []value.Value{value.Int(8)},
			version: lineage.Version{Origin: lineage.Write{Site: "s", Time: 90}, Seen: []lineage.Sight{}, Amendments: 1, Why: "23514"},
		},
	}}}}
}

func TestTheBytesOfABatch(t *testing.T) {
	sender, receiver, b := sample()
	if got := string(sender.encoder().batch(b)); got != pinnedBatch {
		t.Errorf("it is written as %q", got)
	}
	if got, err := receiver.decoder([]byte(pinnedBatch)).batch(); err != nil || !reflect.DeepEqual(got, b) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
}

func TestADamagedBatchIsRefusedOrSound(t *testing.T) {
	_, receiver, _ := sample()
	for size := range len(pinnedBatch) {
		if _, err := receiver.decoder([]byte(pinnedBatch[:size])).batch(); err == nil {
			t.Errorf("its first %d bytes are taken for a batch", size)
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		body := []byte(pinnedBatch)
		for range 1 + random.IntN(3) {
			body[random.IntN(len(body))] = byte(random.IntN(256) >> random.IntN(8))
		}
		if b, err := receiver.decoder(body).batch(); err == nil && slices.ContainsFunc(b.units, func(u unit) bool {
			return slices.ContainsFunc(u.changes, func(c change) bool {
				return len(c.values) < c.keys || !lineage.Of(c.version.Value(), "").Same(c.version)
			})
		}) {
			t.Fatalf("%q is read as %+v", body, b)
		}
	}
}
