package temporal

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// maxHeldBack bounds the events, or the keys of a relation, that an OUTPUT clause holds in one period.
const maxHeldBack = 1_000_000

// Rate is an OUTPUT clause. It lets out a query's result period by period.
type Rate struct {
	Kind          sql.OutputKind
	Period, Count *expr.Expr // one of them
	Width         int        // of a row, without its hidden slots
	Events        bool       // its input is events
	Prompt        bool       // periods of time count from its start, and not from its first input
}

func (r Rate) String() string {
	if r.Count != nil {
		return fmt.Sprintf("output %s every %s events", r.Kind, expr.Format(r.Count, nil))
	}
	return fmt.Sprintf("output %s every %s", r.Kind, expr.Format(r.Period, nil))
}

// Traits implements Definition.
func (r Rate) Traits() Traits {
	return Traits{Kin: r.String(), Events: r.Events || r.Kind == sql.OutputSnapshot, Keyed: !r.Events}
}

// New implements Definition.
func (r Rate) New(s Setting) (_ Machine, err error) {
	const what = "OUTPUT EVERY"
	p := periods{end: Never, limit: maxHeldBack}
	if r.Count == nil {
		p.length, err = s.Period(r.Period, what)
	} else if p.count, err = s.Count(r.Count, what); p.count > maxHeldBack && r.Events && r.Kind == sql.OutputAll {
		err = p.overflow()
	}
	if r.Events {
		return &eventRate{periods: p, kind: r.Kind}, err
	}
	m := &relationRate{periods: p, Rate: r, unique: s.Unique}
	m.shown, m.delayed = map[value.Row]int{}, map[string][]table.Change{}
	return m, err
}

// periods cuts time, or a run of rows, into periods. One of time is open only from when something happens in it.
type periods struct {
	length int64 // or 0, if they are counted in rows
	count  int
	limit  int

	aligned        bool
	phase          int64 // at which they begin, modulo their length
	end            int64 // of the one that is open, or Never
	added, removed int   // rows in this one
}

// open has a period of time be open, which is the one that now is in unless one was already.
func (p *periods) open(now int64) {
	if p.length == 0 || p.end != Never {
		return
	}
	if !p.aligned {
		p.aligned, p.phase = true, now%p.length
	}
	elapsed := (now%p.length - p.phase + 2*p.length) % p.length
	p.end = now + p.length - elapsed
}

func (p *periods) close() { p.end, p.added, p.removed = Never, 0, 0 }

// full reports whether a period that is counted in rows has had them all.
func (p *periods) full() bool { return p.count > 0 && max(p.added, p.removed) >= p.count }

// endIf is the deadline of a machine that has something to say when the period ends, or has not.
func (p *periods) endIf(waiting bool) int64 {
	if waiting {
		return p.end
	}
	return Never
}

func (p *periods) overflow() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "OUTPUT would hold back more than %d rows", p.limit).
		WithHint("Make the period shorter, or aggregate the rows first.")
}

func (p *periods) save() value.Row {
	return value.Pack(value.Boolean(p.aligned), value.Int(p.phase), value.Int(p.end),
		value.Int(int64(p.added)), value.Int(int64(p.removed)))
}

func (p *periods) load(saved value.Row) {
	p.aligned, p.phase, p.end = saved.Get(0).Bool(), saved.Get(1).Int(), saved.Get(2).Int()
	p.added, p.removed = int(saved.Get(3).Int()), int(saved.Get(4).Int())
}

// awaitsOutput is what a row that is held back waits for.
const awaitsOutput = "output"

// eventRate is a Rate over events. Its state is the events that it will give when the period ends.
type eventRate struct {
	periods
	kind  sql.OutputKind
	batch []value.Row
	bytes int
}

func (m *eventRate) Take(now int64, _ int, changes []table.Change, out *Output) {
	m.Wake(now, out)
	for _, c := range changes {
		for range c.Weight {
			m.open(now)
			switch m.added++; {
			case m.kind == sql.OutputLast:
				m.batch, m.bytes = m.batch[:0], 0
				m.hold(c.Row)
			case m.kind == sql.OutputAll:
				m.hold(c.Row)
			case m.added == 1:
				out.Add(c.Row, 1)
			}
			if len(m.batch) > m.limit {
				out.Halt = m.overflow()
				return
			} else if m.full() {
				m.release(out)
			}
		}
	}
}

func (m *eventRate) hold(row value.Row) { m.batch, m.bytes = append(m.batch, row), m.bytes+len(row) }

func (m *eventRate) release(out *Output) {
	out.Changes = slices.Grow(out.Changes, len(m.batch))
	for _, row := range m.batch {
		out.Add(row, 1)
	}
	m.batch, m.bytes = nil, 0
	m.close()
}

func (m *eventRate) Deadline() int64 { return m.endIf(len(m.batch) > 0) }

func (m *eventRate) Wake(now int64, out *Output) {
	if m.end <= now {
		m.release(out)
	}
}

// Save gives the periods, and then the batch.
func (m *eventRate) Save() []value.Row { return slices.Concat([]value.Row{m.save()}, m.batch) }

func (m *eventRate) Start(_ int64, saved []value.Row, _ iter.Seq2[int, table.Change], _ *Output) {
	if len(saved) == 0 {
		return
	}
	m.load(saved[0])
	for _, row := range saved[1:] {
		m.hold(value.Row(strings.Clone(string(row))))
	}
}

func (*eventRate) Rows() []table.Change { return nil }

func (m *eventRate) Held() (items []Item) {
	for _, row := range m.batch {
		items = append(items, Item{Awaits: awaitsOutput, Row: row, Since: Never, Deadline: m.end})
	}
	return items
}

// rowHeaderBytes is what a row takes in a slice.
const rowHeaderBytes = 16

func (m *eventRate) Size() (pending, bytes int) {
	return len(m.batch), m.bytes + cap(m.batch)*rowHeaderBytes
}
