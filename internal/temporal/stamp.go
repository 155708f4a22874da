package temporal

import (
	"iter"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Stamp puts before the slots of each event the time at which it occurs. It has no state.
type Stamp struct{}

func (Stamp) String() string { return "Read the clock" }

// Traits implements Definition.
func (Stamp) Traits() Traits { return Traits{Events: true} }

// New implements Definition.
func (Stamp) New(Setting) (Machine, error) { return &stamper{}, nil }

type stamper struct{ builder value.Builder }

func (s *stamper) Take(now int64, _ int, events []table.Change, out *Output) {
	for _, c := range events {
		s.builder.Begin(1 + c.Row.Len())
		s.builder.Add(Timestamp(now))
		s.builder.Copy(c.Row, 0, c.Row.Len())
		out.Add(s.builder.Row(), c.Weight)
	}
}

func (*stamper) Start(int64, []value.Row, iter.Seq2[int, table.Change], *Output) {}

func (*stamper) Deadline() int64            { return Never }
func (*stamper) Wake(int64, *Output)        {}
func (*stamper) Rows() []table.Change       { return nil }
func (*stamper) Save() []value.Row          { return nil }
func (*stamper) Held() []Item               { return nil }
func (*stamper) Size() (pending, bytes int) { return 0, 0 }
