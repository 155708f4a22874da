package temporal

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Sample adds to each row of a relation the present values of some expressions over the clock, and replaces the row
// at the instant when one of them changes. A row that it gives has the first Carried slots of its input, then each
// reading's value and fault, and then the hidden slots. So it depends on the time, but not on when it was sampled.
//
// State: each row, in a heap by when it may next change. Cost: a search for that time, whenever a row comes or is due.
type Sample struct {
	Inputs   []expr.ColumnID // by slot
	Carried  int
	Clock    expr.ColumnID // where the expressions find the time
	Readings []*expr.Expr
	// Atoms are such that, if all are the same for a row at two times, they and the readings are at all times between.
	Atoms []*expr.Expr
}

func (s *Sample) String() string {
	readings := make([]string, len(s.Readings))
	for i, e := range s.Readings {
		readings[i] = expr.Format(e, func(id expr.ColumnID) string {
			if slot := slices.Index(s.Inputs, id); slot >= 0 {
				return fmt.Sprint("#", slot+1)
			} else if id == s.Clock {
				return "now()"
			}
			return fmt.Sprint("local", id)
		})
	}
	return fmt.Sprintf("Follow the clock for %s, passing %d", strings.Join(readings, ", "), s.Carried)
}

// Traits implements Definition.
func (*Sample) Traits() Traits { return Traits{Keyed: true} }

// New implements Definition.
func (s *Sample) New(setting Setting) (Machine, error) {
	m := &sampler{Sample: s, env: setting.NewEnv(), hidden: setting.Hidden, byRow: map[value.Row]*sampled{}}
	m.readings = expr.CompileAll(s.Readings, nil)
	m.common, m.own = forecast{env: m.env, clock: s.Clock}, forecast{env: m.env, clock: s.Clock}
	for _, atom := range s.Atoms {
		if atom.Columns().Within(expr.SetOf(s.Clock)) {
			m.common.watch(atom)
		} else {
			m.own.watch(atom)
		}
	}
	return m, nil
}

type sampler struct {
	*Sample
	env      *expr.Env
	hidden   int
	readings []expr.Eval

	common, own forecast // of the atoms that are the same for all rows, and of the rest
	from, until int64    // the common atoms stay the same between these

	byRow  map[value.Row]*sampled
	queue  Ranking[*sampled]
	bytes  int
	values []value.Value
}

type sampled struct {
	Ranked
	input, output value.Row
	copies        int
	due           int64
	hurried       int // how many times running it has been due again within hurriedMicros
}

// Before puts rows that are due together in the order of their bytes, whatever their history.
func (r *sampled) Before(other *sampled) bool {
	return r.due < other.due || r.due == other.due && r.due != Never && r.input < other.input
}

const (
	// sampledBytes is about what a row takes besides its two forms.
	sampledBytes = 112
	// A reading that steps this often for this long is taken to change continuously, and would leave no time for writes.
	hurriedMicros, maxHurried = value.MicrosPerSecond / 10, 100
)

func (m *sampler) Start(now int64, _ []value.Row, present iter.Seq2[int, table.Change], _ *Output) {
	for _, c := range present {
		m.add(now, c)
	}
}

func (m *sampler) Take(now int64, _ int, changes []table.Change, out *Output) {
	for _, c := range changes {
		out.Add(m.add(now, c), c.Weight)
	}
}

// add returns what it makes of the row.
func (m *sampler) add(now int64, c table.Change) value.Row {
	r := m.byRow[c.Row]
	if r == nil {
		r = &sampled{input: value.Row(strings.Clone(string(c.Row)))}
		m.sample(now, r)
		m.byRow[r.input] = r
		m.queue.Put(r)
		m.bytes += sampledBytes + 2*len(r.input)
	}
	if r.copies += c.Weight; r.copies == 0 {
		delete(m.byRow, r.input)
		m.queue.Remove(r)
		m.bytes -= sampledBytes + 2*len(r.input)
	}
	return r.output
}

// sample sets a row's output and when it is next due.
func (m *sampler) sample(now int64, r *sampled) {
	if now < m.from || now >= m.until {
		m.from, m.until = now, m.common.nextChange(now, Never)
	}
	for slot, id := range m.Inputs {
		m.env.Columns[id] = r.input.Get(slot)
	}
	r.due = m.own.nextChange(now, m.until)

	m.env.Columns[m.Clock], m.values = Timestamp(now), m.values[:0]
	for _, id := range m.Inputs[:m.Carried] {
		m.values = append(m.values, m.env.Columns[id])
	}
	for _, reading := range m.readings {
		result, err := reading(m.env)
		m.values = appendOutcome(m.values, result, err)
	}
	for slot := range m.hidden {
		m.values = append(m.values, r.input.Get(len(m.Inputs)+slot))
	}
	r.output = value.Pack(m.values...)
}

func (m *sampler) Deadline() int64 {
	if len(m.queue) == 0 {
		return Never
	}
	return m.queue[0].due
}

func (m *sampler) Wake(now int64, out *Output) {
	for m.Deadline() <= now {
		r := m.queue[0]
		old := r.output
		m.sample(now, r)
		m.queue.Put(r)
		if r.output != old {
			out.Add(old, -r.copies)
			out.Add(r.output, r.copies)
		}
		if r.hurried++; r.due > now+hurriedMicros {
			r.hurried = 0
		} else if r.hurried > maxHurried {
			out.Halt = sqlerr.New(sqlerr.ProgramLimitExceeded,
				"an expression over now() in a kept query changes more than %d times a second",
				value.MicrosPerSecond/hurriedMicros).WithHint("Round it to whole seconds, or to something longer.")
			return
		}
	}
}

func (m *sampler) Rows() []table.Change {
	rows := make([]table.Change, len(m.queue))
	for i, r := range m.queue {
		rows[i] = table.Change{Row: r.output, Weight: r.copies}
	}
	return rows
}

func (*sampler) Save() []value.Row            { return nil }
func (*sampler) Held() []Item                 { return nil }
func (m *sampler) Size() (pending, bytes int) { return 0, m.bytes }
