package split_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/sqlgen"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

var (
	seeds     = flag.Uint64("seeds", 3, "how many seeds each property test runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

func eachSeed(t *testing.T, run func(*testing.T, uint64, *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { run(t, seed, rand.New(rand.NewPCG(seed, 1))) })
	}
}

// anyKeys partitions most of sqlgen's tables, each by a part of its primary key if it has one.
func anyKeys(random *rand.Rand) map[string][]string {
	keys := map[string][]string{}
	for i, choices := range [][][]string{
		{{"id"}}, {{"id"}, nil}, {{"id"}, {"a"}, {"a"}, {"id", "a"}}, {{"a"}, {"b"}, {"id"}, {"id", "a"}, {"s"}, nil},
	} {
		keys[fmt.Sprint("t", i)] = choices[random.IntN(len(choices))]
	}
	return keys
}

func TestSharesAndMergeOfGeneratedQueriesEqualTheWhole(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64, random *rand.Rand) {
		g := sqlgen.New(seed)
		g.Recursion = true
		w := newWorld(t, anyKeys(random), slices.Concat(g.Schema(), g.Rows())...)
		var subjects []*subject
		for len(subjects) < 40 {
			q := g.Query()
			if _, err := flow.Prepare(w.bind(q.SQL, true), nil, time.UTC); err == nil {
				subjects = append(subjects, w.keep(w.bind(q.SQL, true), w.bind(q.SQL, true), q))
			}
		}
		for range 10 {
			for range 1 + random.IntN(3) {
				_ = w.commit(g.Write()) // one that breaks a constraint changes nothing
			}
			w.spread()
			for _, s := range subjects {
				s.check()
			}
		}
	})
}

var listedSchema = []string{
	"CREATE TABLE t (id int PRIMARY KEY, a int, x float8, n numeric, i interval)",
	"CREATE TABLE u (id int, a int, PRIMARY KEY (id, a))",
	"CREATE TABLE r (id int PRIMARY KEY, a int)",
	"CREATE STREAM s (k int, a int, x float8)",
	"CREATE STREAM p (k int, a int, x float8)",
	"CREATE STREAM z (k int, a int, x float8)",
	"CREATE STREAM e (k int, at timestamptz) WITH (time = at)",
	"CREATE FUNCTION plus(a int, b int) RETURNS int STRICT RETURN a + b",
	"CREATE FUNCTION minus(a int, b int) RETURNS int STRICT RETURN a - b",
	"CREATE FUNCTION plus_share(s int, x int) RETURNS int STRICT LANGUAGE starlark AS 'return s + 12 // x'",
	"CREATE AGGREGATE total(int) (STATE = int, ADD = plus, REMOVE = minus, MERGE = plus, FINAL = to_hex)",
	"CREATE AGGREGATE shares(int) (STATE = int, INITIAL = 0, ADD = plus_share, MERGE = plus)",
	"CREATE AGGREGATE unmerged(int) (STATE = int, ADD = plus, REMOVE = minus)",
}

var listedKeys = map[string][]string{"t": {"id"}, "u": {"id"}, "s": {"k"}, "p": {"k"}, "e": {"k"}}

// listed returns the queries of a file, each with the comment that follows it.
func listed(t *testing.T, name string) (queries [][]string) {
	file, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?m)^([A-Z][^;]*); -- (.*)`).FindAllStringSubmatch(string(file), -1)
}

// bindKept binds a query, or the derived stream that a statement would make.
func (w *world) bindKept(text string) *plan.Statement {
	if !strings.HasPrefix(text, "CREATE") {
		return w.bind(text, true)
	}
	defer w.txn.Rollback()
	w.must(w.define(text))
	s, err := engine.Binder(w.txn.Catalog()).Rule(w.txn.Catalog().Lookup(searchPath, "", "alert"))
	w.must(err)
	return s
}

// shape says, for each share, where it runs and what it has besides scans and what works row by row.
func shape(root plan.Node) string {
	var names []string
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Scan:
			if n.Relation.Slot("partition") < 0 { // else it is an inlet
				names = append(names, n.Relation.Name)
			}
		case *plan.Temporal:
			names = append(names, strings.ToLower(fmt.Sprintf("%T", n.Machine)[strings.Index(fmt.Sprintf("%T", n.Machine), ".")+1:]))
		case *plan.Aggregate, *plan.Limit, *plan.Window, *plan.Join, *plan.SetOp, *plan.Update, *plan.Delete, *plan.Insert:
			names = append(names, strings.TrimPrefix(fmt.Sprintf("%T", n), "*plan."))
		}
	})
	return strings.Join(names, " ")
}

func TestListedQueriesAreCutWhereTheirCommentsSay(t *testing.T) {
	w := newWorld(t, listedKeys, listedSchema...)
	for _, q := range listed(t, "kept.sql") {
		p, err := split.Kept(w.partition(w.bindKept(q[1])), nil, time.UTC, inletID)
		w.must(err)
		got := shape(p.Merge.Root)
		for _, share := range p.Shares {
			got += " [" + shape(share.Statement.Root) + "]"
			if numbers := share.Partitions(partitions); len(numbers) == 1 {
				got += strconv.Itoa(min(numbers[0], 1))
			}
		}
		if got = strings.TrimSpace(got); got != q[2] {
			t.Errorf("%s\n got %s\nwant %s", q[1], got, q[2])
		}
	}
}

func TestSharesAndMergeOfListedQueriesEqualTheWhole(t *testing.T) {
	eachSeed(t, func(t *testing.T, _ uint64, random *rand.Rand) {
		w := newWorld(t, listedKeys, listedSchema...)
		var subjects []*subject
		for _, q := range listed(t, "kept.sql") {
			if !strings.Contains(q[2], "[e]") { // which needs an engine, for the watermark
				subjects = append(subjects, w.keep(w.bindKept(q[1]), w.bindKept(q[1]), sqlgen.Query{SQL: q[1]}))
			}
		}
		for range 80 {
			switch random.IntN(4) {
			case 0:
				w.must(w.commit(anyWrite(random)))
				w.spread()
			case 1:
				w.now += value.MicrosPerSecond
				for _, s := range append(w.parts[:], w.whole) {
					s.advance(w.now)
				}
			default:
				for range 1 + random.IntN(4) {
					w.send(pick(random, "s", "s", "s", "p", "z"), random.IntN(5), random.IntN(4), float64(random.IntN(100))/10)
				}
			}
			for _, s := range subjects {
				s.check()
			}
		}
	})
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func anyWrite(random *rand.Rand) string {
	id, a := random.IntN(8), random.IntN(4)
	row := fmt.Sprintf("%d, %d, '%s', '%s', '%s'", id, a,
		pick(random, "0.1", "0.2", "1e17", "-1e17", "3", "1e300", "1e-300", "-0", "0.7", "Infinity"),
		pick(random, "1", "1.0", "2.50", "0.001", "99999999999999999999.5", "-3", "7", "NaN"), pick(random, "1 day", "3 months", "5 s"))
	return pick(random,
		"INSERT INTO t VALUES ("+row+") ON CONFLICT DO NOTHING", "INSERT INTO t VALUES ("+row+") ON CONFLICT DO NOTHING",
		"INSERT INTO t VALUES ("+row+") ON CONFLICT DO NOTHING", fmt.Sprintf("UPDATE t SET a = (a + 1) %% 4 WHERE id <= %d", id),
		fmt.Sprintf("DELETE FROM t WHERE id = %d", id), fmt.Sprintf("DELETE FROM u WHERE id = %d", id),
		fmt.Sprintf("INSERT INTO u VALUES (%d, %d), (%[2]d, %[2]d) ON CONFLICT DO NOTHING", id, a),
		fmt.Sprintf("INSERT INTO r VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET a = excluded.a", a, id))
}

func (w *world) send(stream string, k, a int, x float64) {
	r := w.engine.Catalog().Lookup(searchPath, "", stream)
	event := value.Pack(value.Null, value.Null, value.Int(int64(k)), value.Int(int64(a)), value.Float(x))
	for _, s := range []*site{w.whole, w.home(r, event)} {
		s.Send(s.Clock, flow.Source{Stream: r.ID}, event)
	}
}

func inletID(number int, _ *split.Share) catalog.ID { return catalog.ID(1<<30 + number) }

// subject is a query that is kept both whole and in parts.
type subject struct {
	*world
	sqlgen.Query
	plan      *split.Plan
	merge     *site
	want, got *result
	gathered  []*gathering
	events    []func() // each sends one to the merge
	width     int
}

// result collects what a query gives.
type result struct {
	*flow.Query
	kept    *flow.Kept
	rows    table.Net
	failure error
}

func (r *result) Receive(changes []table.Change, failure error) {
	for _, c := range changes {
		r.rows.Add(c)
	}
	r.failure = failure
}

func (r *result) start(w *world, s *site, sink flow.Sink) {
	unchecked := func() error { return nil }
	r.kept = s.Attach(r.Query)
	w.must(r.kept.Build(unchecked))
	first := r.kept.Start(sink)
	for row, err := range first.Rows(unchecked) {
		w.must(err)
		r.rows.Add(table.Change{Row: row, Weight: 1})
	}
	r.failure = first.Failure
}

// gathering is a share in one partition.
type gathering struct {
	result
	subject   *subject
	share     *split.Share
	partition int
}

func (g *gathering) Receive(changes []table.Change, failure error) {
	if !g.Events() {
		g.result.Receive(changes, failure)
		return
	}
	merge := g.subject.merge
	for _, c := range changes {
		for range c.Weight {
			g.subject.events = append(g.subject.events, func() {
				merge.Send(merge.Clock, flow.Source{Stream: g.share.Inlet.ID}, g.share.Event(g.partition, c.Row))
			})
		}
	}
}

func (w *world) keep(whole, parted *plan.Statement, q sqlgen.Query) *subject {
	s := &subject{world: w, Query: q, want: new(result), width: len(whole.Output)}
	var err error
	s.want.Query, err = flow.Prepare(whole, nil, time.UTC)
	w.must(err)
	if s.plan, err = split.Kept(w.partition(parted), nil, time.UTC, inletID); err != nil {
		w.Fatalf("%s\n%v", q.SQL, err)
	}
	s.want.start(w, w.whole, s.want)
	var inlets []*catalog.Relation
	for _, share := range s.plan.Shares {
		inlets = append(inlets, share.Inlet)
		for _, number := range share.Partitions(partitions) {
			g := &gathering{result: result{Query: share.Query}, subject: s, share: share, partition: number}
			g.start(w, w.parts[number], g)
			s.gathered = append(s.gathered, g)
		}
	}
	s.merge, s.got = w.newSite(inlets...), &result{Query: s.plan.Query}
	s.got.start(w, s.merge, s.got)
	s.check()
	return s
}

// gather makes one commit in the merge of all that the shares have given, and returns the failure of any.
func (s *subject) gather() (failure error) {
	s.merge.advance(s.now)
	writes := map[catalog.ID][]table.Write{}
	for _, g := range s.gathered {
		if id := g.share.Inlet.ID; !g.Events() {
			writes[id], g.rows = g.share.Writes(writes[id], g.partition, g.rows.Changes(), s.merge.tables[id]), table.Net{}
		}
		if g.failure != nil {
			failure = g.failure
		}
	}
	s.merge.write(s, writes)
	for _, send := range s.events {
		send()
	}
	s.events = nil
	return failure
}

// choosing finds the queries that may choose among rows that differ only in their hidden keys.
var choosing = regexp.MustCompile(`LIMIT|DISTINCT ON|row_number|ntile|lag|lead|ROWS`)

func (s *subject) check() {
	failure := s.gather()
	if failure == nil {
		failure = s.got.failure
	}
	if (failure == nil) != (s.want.failure == nil) {
		s.Fatalf("%s\nfails with %v in parts, and with %v whole", s.SQL, failure, s.want.failure)
	} else if failure != nil {
		return
	}
	keyed := !choosing.MatchString(s.SQL)
	s.compare("rows and keys", s.got.describe(s.width, keyed), s.want.describe(s.width, keyed))
	if s.want.Events() {
		return
	}
	want := s.first(s.want)
	s.compare("first result", s.first(s.got), want)
	if s.plan.Query.Timed() {
		return
	}
	rows, err := runOnce(rewrite.Logical(s.plan.Merge, time.UTC), query.Input{Source: source{s.merge}})
	if err == nil || !strings.Contains(s.SQL, "/") { // which rows fail depends on the plan
		s.must(err)
		s.compare("merge run once", s.texts(rows, s.Ordered), want)
	}
}

func (s *subject) first(r *result) []string {
	var rows []value.Row
	for row, err := range r.kept.Result().Rows(func() error { return nil }) {
		s.must(err)
		rows = append(rows, value.Pack(row.AppendValues(nil)[:s.width]...))
	}
	return s.texts(rows, s.Ordered)
}

func (w *world) texts(rows []value.Row, ordered bool) (texts []string) {
	for _, row := range rows {
		texts = append(texts, fmt.Sprintf("%x", string(row)))
	}
	if !ordered {
		slices.Sort(texts)
	}
	return texts
}

// describe returns each copy of each row, with its key or else the length of that.
func (r *result) describe(width int, keyed bool) (texts []string) {
	for _, c := range r.rows.Changes() {
		key := "no key"
		if r.Key() != nil && !r.Events() {
			parts := make([]string, len(r.Key()))
			for i := 0; keyed && i < len(parts); i++ {
				parts[i] = string(value.AppendKey(nil, c.Row.Get(r.Key()[i])))
			}
			slices.Sort(parts) // their order is that of the joins
			key = fmt.Sprintf("key %x", parts)
		}
		for range max(c.Weight, -c.Weight) {
			texts = append(texts, fmt.Sprint(c.Weight > 0, c.Row.AppendValues(nil)[:width], key))
		}
	}
	slices.Sort(texts)
	return texts
}

func (s *subject) compare(what string, got, want []string) {
	if !slices.Equal(got, want) {
		s.Fatalf("%s\npartitioned by %v, %s:\n got %v\nwant %v", s.SQL, s.keys, what, got, want)
	}
}
