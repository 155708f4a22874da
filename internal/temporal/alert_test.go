package temporal

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

func alertRow(numbers ...int) value.Row {
	var values []value.Value
	for _, n := range numbers {
		values = append(values, value.Int(int64(n)))
	}
	return value.Pack(values...)
}

// startAlert starts a labelled alert, and returns it with the events that it gives.
func startAlert(t *testing.T, a Alert, unique bool, now int64, saved, present []value.Row) (Machine, []string) {
	t.Helper()
	m, err := a.New(Setting{Unique: unique})
	if err != nil {
		t.Fatal(err)
	}
	var out Output
	m.Start(now, saved, func(yield func(int, table.Change) bool) {
		for _, row := range present {
			if !yield(0, table.Change{Row: row, Weight: 1}) {
				return
			}
		}
	}, &out)
	return m, alertEvents(out)
}

// alertEvents gives each event as its label and its first slot.
func alertEvents(out Output) (events []string) {
	for _, c := range out.Changes {
		event := fmt.Sprint(c.Row.Get(c.Row.Len()-1).Str(), " ", c.Row.Get(0).Int())
		events = append(events, slices.Repeat([]string{event}, c.Weight)...)
	}
	return events
}

// alertModel has, for each key, what it shows and when each of its copies came.
type alertModel struct {
	shown map[int]int
	came  map[int][]int64
	hold  int64
}

// step moves a key's copies to some number, and returns the changes for that and the events that they should give.
func (m alertModel) step(now int64, key, shown, copies int) (changes []table.Change, events []string) {
	came, was := m.came[key], m.shown[key]
	changes = []table.Change{{Row: alertRow(was, key), Weight: -len(came)}, {Row: alertRow(shown, key), Weight: copies}}
	for ; len(came) > copies; came = came[:len(came)-1] {
		if came[len(came)-1]+m.hold <= now {
			events = append(events, fmt.Sprint("leave ", was))
		}
	}
	if len(came) > 0 && was != shown && came[0]+m.hold <= now {
		events = append(events, fmt.Sprint("change ", shown))
	}
	for ; len(came) < copies; came = append(came, now) {
		if m.hold == 0 {
			events = append(events, fmt.Sprint("enter ", shown))
		}
	}
	m.came[key], m.shown[key] = came, shown
	return changes, events
}

func (m alertModel) rows() (rows []value.Row) {
	for key, came := range m.came {
		rows = append(rows, slices.Repeat([]value.Row{alertRow(m.shown[key], key)}, len(came))...)
	}
	return rows
}

func (m alertModel) due(now int64) (events []string, waiting int) {
	for _, key := range slices.Sorted(maps.Keys(m.came)) {
		for _, came := range m.came[key] {
			if m.hold > 0 && came+m.hold == now {
				events = append(events, fmt.Sprint("enter ", m.shown[key]))
			} else if came+m.hold > now {
				waiting++
			}
		}
	}
	return events, waiting
}

func TestAlertAgreesWithModel(t *testing.T) {
	for seed := range uint64(60) {
		random, unique := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		a := Alert{Width: 1, Enter: true, Change: true, Leave: true, Hold: int64(seed % 3 * 2)}
		model := alertModel{map[int]int{}, map[int][]int64{}, a.Hold}
		m, _ := startAlert(t, a, unique, 0, nil, nil)
		for now := range int64(100) {
			var out Output
			if m.Deadline() <= now {
				m.Wake(now, &out)
			}
			want, waiting := model.due(now)
			holds := slices.DeleteFunc(m.Held(), func(item Item) bool { return item.Awaits == "" })
			if pending, _ := m.Size(); pending != waiting || len(holds) != waiting {
				t.Fatalf("seed %d at %d: %d pending, want %d", seed, now, pending, waiting)
			}
			var changes []table.Change
			for key := range 6 {
				shown, copies := random.IntN(3), random.IntN(2)
				if !unique {
					shown, copies = key, random.IntN(4)
				}
				if random.IntN(3) == 0 {
					more, events := model.step(now, key, shown, copies)
					changes, want = append(changes, more...), append(want, events...)
				}
			}
			random.Shuffle(len(changes), func(i, j int) { changes[i], changes[j] = changes[j], changes[i] })
			m.Take(now, 0, changes, &out)
			got := alertEvents(out)
			if random.IntN(5) == 0 {
				var again []string
				m, again = startAlert(t, a, unique, now, m.Save(), model.rows())
				got = append(got, again...)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d at %d: got %q, want %q", seed, now, got, want)
			}
		}
	}
}

func TestReplacedAlertFiresTheDifference(t *testing.T) {
	all := Alert{Width: 1, Enter: true, Change: true, Leave: true}
	wider, held := all, all
	wider.Width, held.Hold = 2, 10
	rows := func(rows ...value.Row) []value.Row { return rows }
	before := rows(alertRow(10, 1), alertRow(20, 2), alertRow(30, 3))
	for name, c := range map[string]struct {
		was, is       Alert
		before, after []value.Row
		want          []string
	}{
		"other rows": {all, all, before, rows(alertRow(10, 1), alertRow(21, 2), alertRow(40, 4)),
			[]string{"change 21", "leave 30", "enter 40"}},
		"from empty":    {all, all, nil, before[:1], []string{"enter 10"}},
		"other keys":    {all, all, before, rows(alertRow(10, 7, 7), alertRow(20, 8, 8)), []string{"leave 30"}},
		"a new column":  {all, wider, before[:1], rows(alertRow(10, 99, 1)), nil},
		"a hold begins": {all, held, before[:1], before[:2], nil},
		"a hold ends":   {held, all, before[:2], before[:1], []string{"enter 10"}},
	} {
		m, first := startAlert(t, c.was, true, 0, nil, c.before)
		if _, got := startAlert(t, c.is, true, 1, m.Save(), c.after); first != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q and then %q, want %q", name, first, got, c.want)
		}
	}
}
