package transcript

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// reading is an event, whose id is also its place in the stream. A v of 0 stands for NULL.
type reading struct{ id, v, second int }

// rowPattern is a pattern as SQL and as a backtracking matcher. That is given the variables of the rows taken so far,
// as letters, and passes on each way to take more, best first.
type rowPattern struct {
	text  string
	match func(taken string, then func(string))
}

// recognition is a random MATCH_RECOGNIZE, and the plain way to run it: try every first row again at every event.
type recognition struct {
	random     *rand.Rand
	pattern    rowPattern
	defines    []string
	skip       string
	allMatches bool
	interval   int // seconds, or 0
	period     int // of its window, or 0
	length     int // of its window, or 0

	rows    []reading // of the partition being matched
	first   int       // of the match being tried
	floor   map[string]int
	waiting map[string]map[int]awaited // by partition and first row
	given   []string
}

type awaited struct {
	due, last int
	result    string
}

func newRecognition(random *rand.Rand) *recognition {
	r := &recognition{random: random, floor: map[string]int{}, waiting: map[string]map[int]awaited{}}
	r.pattern = r.repeated(r.part(1))
	for range random.IntN(3) {
		r.pattern = followed(r.pattern, r.repeated(r.part(1)))
	}
	r.skip = []string{"PAST LAST ROW", "TO NEXT ROW", "TO CURRENT ROW"}[random.IntN(3)]
	r.interval = []int{0, 0, 3}[random.IntN(3)]
	r.allMatches = r.interval == 0 && random.IntN(6) == 0
	if r.allMatches {
		r.length = 5 // their number can double with each row
		return r
	}
	if r.period = []int{0, 0, 2, 4}[random.IntN(4)]; r.period == 0 {
		r.length = []int{0, 0, 6}[random.IntN(3)]
	}
	return r
}

// part returns a pattern that takes at least one row.
func (r *recognition) part(depth int) rowPattern {
	if depth == 0 || r.random.IntN(3) > 0 {
		return r.variable()
	}
	a, b := r.part(depth-1), r.part(depth-1)
	if r.random.IntN(2) == 0 {
		both := followed(a, r.repeated(b))
		return rowPattern{"(" + both.text + ")", both.match}
	}
	return rowPattern{"(" + a.text + " | " + b.text + ")", func(taken string, then func(string)) {
		a.match(taken, then)
		b.match(taken, then)
	}}
}

func followed(a, b rowPattern) rowPattern {
	return rowPattern{a.text + " " + b.text, func(taken string, then func(string)) {
		a.match(taken, func(taken string) { b.match(taken, then) })
	}}
}

func (r *recognition) repeated(part rowPattern) rowPattern {
	if r.random.IntN(3) == 0 {
		return part
	}
	least, most, reluctant := r.random.IntN(3), []int{2, 3, 1000}[r.random.IntN(3)], r.random.IntN(4) == 0
	text := strings.Replace(fmt.Sprintf("%s{%d,%d}", part.text, least, most), "1000", "", 1)
	if reluctant {
		text += "?"
	}
	var repeat func(int, string, func(string))
	repeat = func(n int, taken string, then func(string)) {
		if n >= least && reluctant {
			then(taken)
		}
		if n < most {
			part.match(taken, func(taken string) { repeat(n+1, taken, then) })
		}
		if n >= least && !reluctant {
			then(taken)
		}
	}
	return rowPattern{text, func(taken string, then func(string)) { repeat(0, taken, then) }}
}

// variable returns a new one, which compares its row with a constant or with an earlier row.
func (r *recognition) variable() rowPattern {
	name := string(rune('A' + len(r.defines)))
	other, constant := string(rune('A'+r.random.IntN(max(len(r.defines), 1)))), 1+r.random.IntN(4)
	valueAt := func(offset int) int {
		if offset < 0 {
			return 0
		}
		return r.rows[r.first+offset].v
	}
	text, bound := fmt.Sprint(constant), func(string) int { return constant }
	switch kind := r.random.IntN(6); {
	case kind == 0:
		text, bound = "prev(v)", func(taken string) int { return r.before(r.first + len(taken)) }
	case kind == 1 && other != name:
		text, bound = other+".v", func(taken string) int { return valueAt(strings.LastIndex(taken, other)) }
	case kind == 2:
		text, bound = "coalesce("+other+"[0].v, 2)", func(taken string) int {
			if place := strings.Index(taken, other); place >= 0 {
				return valueAt(place)
			}
			return 2
		}
	}
	sign := 1 - 2*r.random.IntN(2)
	r.defines = append(r.defines, fmt.Sprintf("%s AS %d * (v - %s) >= 0", name, sign, text))
	return rowPattern{name, func(taken string, then func(string)) {
		if r.first+len(taken) == len(r.rows) {
			return
		}
		if v, b := valueAt(len(taken)), bound(taken); v != 0 && b != 0 && sign*(v-b) >= 0 {
			then(taken + name)
		}
	}}
}

func (r *recognition) before(row int) int {
	if row == 0 {
		return 0
	}
	return r.rows[row-1].v
}

// String is the query. It gives the ids of each variable's rows, as in "1.2//3/".
func (r *recognition) String() string {
	var b strings.Builder
	say := func(applies bool, format string, args ...any) {
		if applies {
			fmt.Fprintf(&b, format, args...)
		}
	}
	b.WriteString("SELECT * FROM s")
	say(r.period > 0, "#time(%d sec)", r.period)
	say(r.length > 0, "#length(%d)", r.length)
	b.WriteString(" MATCH_RECOGNIZE (PARTITION BY k MEASURES concat(''")
	for i := range r.defines {
		say(true, ", string_agg(%c.id::text, '.'), '/'", 'A'+i)
	}
	b.WriteString(") AS ids")
	say(r.allMatches, " ALL MATCHES")
	say(true, " AFTER MATCH SKIP %s PATTERN (%s)", r.skip, r.pattern.text)
	say(r.interval > 0, " INTERVAL %d sec", r.interval)
	return b.String() + " DEFINE " + strings.Join(r.defines, ", ") + ")"
}

func (r *recognition) measure(taken string) (result string) {
	for i := range r.defines {
		var ids []string
		for offset, letter := range taken {
			if int(letter-'A') == i {
				ids = append(ids, fmt.Sprint(r.rows[r.first+offset].id))
			}
		}
		result += strings.Join(ids, ".") + "/"
	}
	return result
}

func (r *recognition) exclusive() bool { return r.skip == "PAST LAST ROW" && !r.allMatches }

// take is given a partition, whose last row is new.
func (r *recognition) take(key string, rows []reading) {
	r.rows = rows
	latest := rows[len(rows)-1]
	for r.first = r.floor[key]; r.first < len(rows); r.first++ {
		start := rows[r.first]
		if r.period > 0 && start.second+r.period <= latest.second || r.length > 0 && start.id+r.length <= latest.id {
			continue
		}
		var results []string
		r.pattern.match("", func(taken string) {
			if r.first+len(taken) == len(rows) && (results == nil || r.allMatches) {
				results = append(results, r.measure(taken))
			}
		})
		if results == nil {
			continue
		}
		if due := start.second + r.interval; due <= latest.second {
			r.given = append(r.given, results...)
		} else if r.waiting[key] == nil {
			r.waiting[key] = map[int]awaited{r.first: {due, len(rows) - 1, results[0]}}
		} else {
			r.waiting[key][r.first] = awaited{due, len(rows) - 1, results[0]}
		}
		if r.interval == 0 && r.skip == "PAST LAST ROW" {
			r.floor[key] = len(rows)
		} else if r.interval == 0 && r.skip == "TO NEXT ROW" {
			r.floor[key] = r.first + 1
		}
		if r.exclusive() {
			return
		}
	}
}

func (r *recognition) tick(second int) {
	for _, waiting := range r.waiting {
		last := -1
		for _, first := range slices.Sorted(maps.Keys(waiting)) {
			if found := waiting[first]; found.due == second && (first > last || !r.exclusive()) {
				r.given, last = append(r.given, found.result), found.last
			}
		}
	}
}

func TestRecognitionEqualsBacktracking(t *testing.T) {
	t.Parallel()
	random, db := rand.New(rand.NewPCG(5, 6)), openEmbedded(t, true)
	db.rows("", "CREATE STREAM s (id int, k text, v int) WITH (retention = '1 day')")
	models := make([]*recognition, 90)
	for i := range models {
		models[i] = newRecognition(random)
		db.rows("", fmt.Sprintf("CREATE STREAM m%d WITH (retention = '1 day') AS %s", i, models[i]))
	}
	partitions, matches := map[string][]reading{}, 0
	for id, second := 0, 0; id < 70 && !t.Failed(); db.sometimesRestart(random) {
		if random.IntN(4) == 0 {
			second++
			db.rows("", "ADVANCE CLOCK BY INTERVAL '1 second'")
			for _, model := range models {
				model.tick(second)
			}
		} else {
			key, v := []string{"'a'", "'a'", "NULL"}[random.IntN(3)], (random.IntN(9)+1)/2
			db.rows("", fmt.Sprintf("INSERT INTO s VALUES (%d, %s, nullif(%d, 0))", id, key, v))
			partitions[key], id = append(partitions[key], reading{id, v, second}), id+1
			for _, model := range models {
				model.take(key, partitions[key])
			}
		}
		matches = 0
		for i, model := range models {
			slices.Sort(model.given)
			query := fmt.Sprintf("SELECT ids FROM m%d ORDER BY 1", i)
			if model.allMatches { // nested repeats can come to one match in several ways
				model.given, query = slices.Compact(model.given), strings.Replace(query, "ids", "DISTINCT ids", 1)
			}
			db.expect(query+" -- "+model.String(), strings.Join(model.given, ", "))
			matches += len(model.given)
		}
	}
	for i, model := range models {
		db.expect("SELECT * FROM ("+model.String()+") once ORDER BY 1", db.rows("", fmt.Sprintf("TABLE m%d ORDER BY 1", i)))
	}
	if matches < 1000 {
		t.Errorf("only %d matches were compared", matches)
	}
}
