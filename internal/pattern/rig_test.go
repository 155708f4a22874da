package pattern_test

import (
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

const millisecond = 1000

// rig runs the machine of a pattern over the streams a, b and c, each of (id bigint, k bigint, v bigint).
type rig struct {
	temporal.Machine
	t          testing.TB
	definition temporal.Definition
	setting    temporal.Setting
	inputs     map[string]int
	now        int64
	out        temporal.Output
}

func streams() *catalog.Catalog {
	var all []*catalog.Relation
	for i, name := range []string{"a", "b", "c"} {
		r := &catalog.Relation{
			ID: catalog.FirstUserID + catalog.ID(i), Schema: catalog.PublicSchema, Name: name, Kind: catalog.Stream,
		}
		for _, column := range []string{"", "", "id", "k", "v"} {
			r.Columns = append(r.Columns, catalog.Column{Name: column, Type: value.Int8.Type()})
		}
		all = append(all, r)
	}
	return catalog.New(all...)
}

func newRig(t testing.TB, pattern string) *rig {
	t.Helper()
	q, err := sql.ParseQuery("SELECT FROM PATTERN [" + pattern + "]")
	if err != nil {
		t.Fatal(pattern, err)
	}
	bound, err := bind.Context{Catalog: streams(), Path: []string{catalog.PublicSchema}, Kept: true}.Statement(q)
	if err != nil {
		t.Fatal(pattern, err)
	}
	r := &rig{t: t, inputs: map[string]int{}, setting: temporal.Setting{Zone: time.UTC, Columns: len(bound.Columns)}}
	plan.Walk(bound.Root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Temporal:
			r.definition = n.Machine
		case *plan.Scan:
			r.inputs[n.Relation.Name] = len(r.inputs)
		}
	})
	r.load(nil)
	return r
}

// load replaces the machine.
func (r *rig) load(saved []value.Row) {
	var err error
	if r.Machine, err = r.definition.New(r.setting); err != nil {
		r.t.Fatal(err)
	}
	r.Start(r.now, saved, nil, &r.out)
}

func event(id, k, v int) []table.Change {
	row := value.Pack(value.Null, value.Null, value.Int(int64(id)), value.Int(int64(k)), value.Int(int64(v)))
	return []table.Change{{Row: row, Weight: 1}}
}

func (r *rig) send(stream string, id, k, v int) {
	if input, ok := r.inputs[stream]; ok {
		r.Take(r.now, input, event(id, k, v), &r.out)
	}
}

func (r *rig) advance(millis int) {
	if r.now += int64(millis) * millisecond; r.Deadline() <= r.now {
		r.Wake(r.now, &r.out)
	}
}
