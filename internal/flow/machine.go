package flow

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// running gives a temporal.Machine its inputs and the time: a window, a pattern or the like.
//
// State and cost: the machine's. It belongs to one query, since what it holds depends on when it began.
type running struct {
	definition temporal.Definition
	traits     temporal.Traits
	setting    temporal.Setting
	place      int
	fields     []value.Field // of its rows, but for hidden slots
}

func (r *running) String() string {
	return fmt.Sprint(r.place, " ", r.definition, " ", r.setting.Hidden)
}

func (*running) visit(func(**expr.Expr)) {}

func (r *running) start(g *Graph, n *node, s *spec) operator {
	m := &runner{running: r, kin: s.kin, graph: g, node: n, timeline: g.placing.Timeline, due: temporal.Never, singly: r.traits.Singly}
	m.machine = m.newMachine()
	m.now = m.timeline.now
	if i := slices.IndexFunc(g.placing.Saved, func(state State) bool { return state.Place == r.place }); i >= 0 {
		state := g.placing.Saved[i]
		m.saved, m.now, m.halt = state.Rows, max(m.now, state.Now), state.Halt
		n.faults = haltedBy(m.halt)
	}
	return m
}

func (m *runner) newMachine() temporal.Machine {
	setting := m.setting
	setting.Shelf = m.graph.shelfOf(m.node)
	if gate, ok := m.definition.(temporal.Gate); ok {
		setting.Consult = m.graph.openGate(gate, m.node)
	}
	machine, _ := m.definition.New(setting) // lowering has tried it
	return machine
}

type runner struct {
	machine  temporal.Machine
	timeline *Timeline
	now      int64     // the latest that it has been told
	due      int64     // unless this is Never, it is at index among the timeline's timers
	halt     value.Row // the fault that has stopped it
	begun    bool
	singly   bool // as its traits say, which are far away
	out      temporal.Output

	// What it has been sent and has yet to take.
	parcels []parcel
	changes []table.Change

	*running
	kin   digest
	graph *Graph
	node  *node
	index int

	// Until it has begun:
	saved   iter.Seq[value.Row] // nil if it is new
	present []table.Net         // by input

	wakes, epoch uint64 // how often it may yet be woken in that epoch
}

// parcel is one step of one input.
type parcel struct {
	input, from, to int
	now             int64
	step            uint64
	timed           bool
}

// receive stands in for the inbox, which has too few ports and knows no time.
func (m *runner) receive(input int, changes []table.Change) {
	if m.halt == "" {
		from := len(m.changes)
		m.changes = append(m.changes, changes...)
		m.parcels = append(m.parcels, parcel{input, from, len(m.changes), m.timeline.now, m.graph.steps, m.timeline.firing})
	}
}

// load starts a new machine from the views of its inputs, and completes its own.
func (m *runner) load(v *view, r *reading) {
	m.present = make([]table.Net, len(v.inputs))
	for input, rows := range v.inputs {
		if _, consults := m.definition.(temporal.Gate); !consults && !m.node.inputs[input].events {
			rows.read(r, func(c table.Change) bool { m.present[input].Add(c); return true })
		}
	}
	if until := m.now; m.traits.Recalls && m.saved == nil && len(v.inputs) == 1 && m.node.inputs[0].events {
		m.recall(v.inputs[0], r)
		m.advance(until)
	}
	// What gives events may count from its start, and so waits until its timeline knows the time.
	if !m.begun && (m.now != Dawn || !m.traits.Events) {
		m.begin()
	}
	if v.rows = listed(nil); !m.traits.Events {
		m.out.Changes, v.rows = nil, sequence(temporal.RelationOf(m.machine))
	}
}

func (m *runner) begin() {
	if m.saved == nil {
		m.machine.Start(m.now, nil, m.eachPresent, &m.out)
	} else if vast, ok := m.machine.(temporal.Vast); ok {
		vast.Resume(m.now, m.saved)
	} else {
		m.machine.Start(m.now, slices.AppendSeq([]value.Row{}, m.saved), m.eachPresent, &m.out)
	}
	m.begun, m.saved, m.present = true, nil, nil
}

func (m *runner) eachPresent(yield func(int, table.Change) bool) {
	for input := range m.present {
		for _, c := range m.present[input].Changes() {
			if !yield(input, c) {
				return
			}
		}
	}
}

// recall gives the machine a stream's history, and throws away what it makes of that on the way.
func (m *runner) recall(history *view, r *reading) {
	history.read(r, func(c table.Change) bool {
		if !m.begun {
			m.now = r.time
			m.begin()
		}
		m.take(r.time, 0, []table.Change{c})
		m.out = temporal.Output{Changes: m.out.Changes[:0], Halt: m.out.Halt}
		return m.out.Halt == nil
	})
}

func (m *runner) take(now int64, input int, changes []table.Change) {
	if m.advance(now); m.out.Halt == nil {
		m.machine.Take(m.now, input, changes, &m.out)
	}
}

// takeTimed is take for the changes that timers have made.
func (m *runner) takeTimed(now int64, input int, changes []table.Change) {
	if periodic, ok := m.machine.(temporal.Periodic); !ok {
		m.take(now, input, changes)
	} else if m.advance(now - 1); m.out.Halt == nil {
		m.now = max(m.now, now)
		periodic.TakeTimed(m.now, changes, &m.out)
	}
}

// maxWakes is how often one commit may wake a machine, besides once for each thing that it holds. A short period and
// a clock that leaps would otherwise hold up every writer for hours.
const maxWakes = 10_000_000

// advance wakes the machine for each deadline up to a time.
func (m *runner) advance(until int64) {
	for m.begun && m.out.Halt == nil && !m.singly {
		deadline := m.machine.Deadline()
		if deadline > until {
			break
		}
		m.now = max(m.now, deadline)
		m.machine.Wake(m.now, &m.out)
	}
	m.now = max(m.now, until)
}

// ration counts a step with no input against maxWakes.
func (m *runner) ration() {
	if m.epoch != m.graph.epoch {
		pending, _ := m.machine.Size()
		m.wakes, m.epoch = maxWakes+uint64(pending), m.graph.epoch
	}
	if m.wakes--; m.wakes == 0 {
		m.out.Halt = sqlerr.New(sqlerr.ProgramLimitExceeded,
			"time has leapt so far that %s would fire more than %d timers at once", m.definition, maxWakes)
	}
}

// step has an inbox only if it is handed its input directly.
func (m *runner) step(in inbox, out *output) {
	if len(in[0]) > 0 && (len(m.parcels) > 0 || !m.begun) {
		m.receive(0, in[0])
		in[0] = nil
	}
	if m.halt != "" || !m.begun && m.timeline.now == Dawn {
		m.bide()
		return
	}
	m.out.Changes = append(out.changes, m.out.Changes...) // it writes where the output is wanted
	if m.now == Dawn || !m.begun {                        // it is not woken for each deadline since the year 1
		m.now = m.timeline.now
	}
	if !m.begun {
		m.begin()
	}
	switch {
	case len(in[0]) > 0:
		m.takeParcel(parcel{now: m.timeline.now, timed: m.timeline.firing}, in[0])
	case len(m.parcels) > 0:
		m.takeParcels()
	case m.singly && m.timeline.firing:
		m.machine.Wake(max(m.now, m.timeline.now), &m.out)
	default:
		m.ration()
	}
	m.advance(m.timeline.now)

	for _, err := range m.out.Skipped {
		m.node.skip(err)
	}
	if m.out.Halt != nil {
		m.halt = haltOf(m.out.Halt)
		m.node.skip(m.out.Halt)
	}
	out.changes, m.out = m.out.Changes, temporal.Output{}
	m.arm()
}

func (m *runner) takeParcels() {
	if len(m.parcels) > 1 {
		slices.SortStableFunc(m.parcels, func(a, b parcel) int { return cmp.Or(cmp.Compare(a.step, b.step), a.input-b.input) })
	}
	for _, p := range m.parcels {
		m.takeParcel(p, m.changes[p.from:p.to])
	}
	m.changes, m.parcels = recycle(m.changes), recycle(m.parcels)
}

func (m *runner) takeParcel(p parcel, changes []table.Change) {
	if p.timed {
		m.takeTimed(p.now, p.input, changes)
	} else {
		m.take(p.now, p.input, changes)
	}
}

// bide is the step of a machine that has stopped or cannot yet begin. To one that is to begin, what has become of
// its relations is how it finds them, just as if it were started now.
func (m *runner) bide() {
	for _, p := range m.parcels {
		if !m.begun && !m.node.inputs[p.input].events {
			m.present[p.input].Add(m.changes[p.from:p.to]...)
		}
	}
	m.changes, m.parcels = recycle(m.changes), recycle(m.parcels)
	m.arm()
}

// arm sets the machine's timer, or its failure.
func (m *runner) arm() {
	due := Dawn
	if m.halt != "" {
		due, m.node.faults = temporal.Never, haltedBy(m.halt)
	} else if m.begun {
		due = m.machine.Deadline()
	}
	m.timeline.timers.set(m, due)
}

func (*runner) read(v *view, r *reading, yield func(table.Change) bool) bool { return v.scan(r, yield) }

func (m *runner) memoryBytes() int {
	_, bytes := m.machine.Size()
	return bytes
}

// listed is a copy of some rows, which can only be read whole.
type listed []table.Change

func (l listed) scan(_ table.Span, yield func(table.Change) bool) bool {
	return !slices.ContainsFunc(l, func(c table.Change) bool { return !yield(c) })
}

// sequence is listed for rows that need not all be in memory.
type sequence iter.Seq[table.Change]

func (s sequence) scan(_ table.Span, yield func(table.Change) bool) bool {
	for c := range s {
		if !yield(c) {
			return false
		}
	}
	return true
}
