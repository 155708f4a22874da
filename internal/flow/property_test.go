package flow_test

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

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/sqlgen"
	"github.com/heddledb/heddle/internal/value"
)

var (
	seeds     = flag.Uint64("seeds", 5, "how many seeds each property test runs")
	firstSeed = flag.Uint64("seed", 1, "the first of them")
)

func TestGeneratedQueriesStayEqualToRunningThemOnce(t *testing.T) {
	eachSeed(t, (*trial).generateKeepable)
}

// The file has what the generator lacks: errors, frames of every kind, bands, and shapes that share operators.
func TestListedQueriesStayEqualToRunningThemOnce(t *testing.T) {
	file, err := os.ReadFile("testdata/queries.sql")
	if err != nil {
		t.Fatal(err)
	}
	queries := regexp.MustCompile(`(?m)^[SW(][^;]*`).FindAllString(string(file), -1)
	eachSeed(t, func(p *trial) sqlgen.Query {
		p.drawn++
		text := queries[(int(p.seed)*queriesAtFirst+p.drawn)%len(queries)]
		return sqlgen.Query{SQL: regexp.MustCompile(`\?`).ReplaceAllStringFunc(text, func(string) string {
			return strconv.Itoa(p.random.IntN(5))
		})}
	})
}

const queriesAtFirst, stepsPerSeed = 16, 16

// trial is one seed's run.
type trial struct {
	*world
	seed      uint64
	random    *rand.Rand
	generator *sqlgen.Generator
	draw      func(*trial) sqlgen.Query
	drawn     int

	subjects []*subject
	indexed  bool // the index that comes and goes is there
}

// subject is a query that is kept as a subscription, and perhaps also as a materialized view.
type subject struct {
	*watcher
	ordered bool
	view    string
}

func eachSeed(t *testing.T, draw func(*trial) sqlgen.Query) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := &trial{seed: seed, random: rand.New(rand.NewPCG(seed, 1)), generator: sqlgen.New(seed), draw: draw}
			p.world = newWorld(t, slices.Concat(p.generator.Schema(), p.generator.Rows())...)
			p.play()
		})
	}
}

func (p *trial) oneIn(n int) bool { return p.random.IntN(n) == 0 }

func (p *trial) play() {
	for range queriesAtFirst {
		p.add()
	}
	for range stepsPerSeed {
		p.shuffleSubjects()
		p.write()
		p.step()
		for _, s := range p.subjects {
			s.verify()
		}
	}
	for _, s := range p.subjects {
		s.kept.Detach()
	}
	if n := p.graph.Nodes(); n != 0 {
		p.Fatalf("%d operators are left", n)
	}
}

func (p *trial) attach(w *watcher, ordered bool) *subject {
	w.kept = p.graph.Attach(w.query)
	p.subjects = append(p.subjects, &subject{watcher: w, ordered: ordered})
	return p.subjects[len(p.subjects)-1]
}

func (p *trial) add() {
	q := p.draw(p)
	s := p.attach(p.prepare(q.SQL, nil), q.Ordered)
	names := make([]string, len(s.statement.Fields))
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	s.view = fmt.Sprint("v", len(p.log))
	err := p.commit(fmt.Sprintf("CREATE MATERIALIZED VIEW %s (%s) AS %s", s.view, strings.Join(names, ", "), q.SQL))
	if err != nil { // a query that is failing is refused
		s.compare("as a new view", nil, err, false)
		s.view = ""
	}
}

// addCrowd attaches many queries of one shape, each of which wants some of another's rows.
func (p *trial) addCrowd(s *subject) {
	rows, err := s.rerun()
	if err != nil || len(rows) == 0 || len(s.params) > 0 || strings.Contains(s.text, "/") {
		return // which rows fail depends on the plan, once a filter is put above a division
	}
	test := []string{"c = $1", "c = $1", "c >= $1", "c < $1 OR c IS NULL"}[p.random.IntN(4)]
	for range 10 {
		text, types := "SELECT * FROM ("+s.text+") q (c) WHERE "+test, []value.Type{s.statement.Fields[0].Type}
		p.attach(p.prepare(text, types, rows[p.random.IntN(len(rows))].Get(0)), false)
	}
}

// shuffleSubjects attaches queries, moves some on to their next phase, and detaches some in any phase.
func (p *trial) shuffleSubjects() {
	if p.add(); p.oneIn(2) {
		s := p.subjects[p.random.IntN(len(p.subjects))]
		p.attach(p.prepare(s.text, s.statement.Params, s.params...), s.ordered)
	}
	if p.oneIn(3) {
		p.addCrowd(p.subjects[p.random.IntN(len(p.subjects))])
	}
	p.subjects = slices.DeleteFunc(p.subjects, func(s *subject) bool {
		switch {
		case p.oneIn(16):
			s.kept.Detach()
			return true
		case s.rows != nil:
		case p.oneIn(2):
			s.start()
		case p.oneIn(2):
			p.must(s.kept.Build(unchecked))
		}
		return false
	})
}

// write commits a batch of transactions, and now and then changes a definition or restarts.
func (p *trial) write() {
	for range []int{1, 1, 1, 2, 8}[p.random.IntN(5)] {
		statements := []string{p.generator.Write()}
		if p.oneIn(2) {
			statements = p.generator.Transaction()
		}
		if err := p.commit(statements...); !sqlerr.Is(err, sqlerr.UniqueViolation) && !sqlerr.Is(err, sqlerr.NotNullViolation) &&
			!sqlerr.Is(err, sqlerr.CardinalityViolation) {
			p.must(err)
		}
	}
	if p.oneIn(4) {
		if p.indexed = !p.indexed; p.indexed {
			p.must(p.commit(fmt.Sprintf("CREATE INDEX passing ON t%d (%c)", p.random.IntN(4), "ab"[p.random.IntN(2)])))
		} else {
			p.must(p.commit("DROP INDEX passing"))
		}
	}
	if p.oneIn(stepsPerSeed) {
		p.restart()
	}
}

func (s *subject) verify() {
	if s.rows != nil {
		s.check(s.ordered)
	}
	if s.view != "" {
		rows, failure := s.once(s.bind("SELECT * FROM "+s.view), nil)
		s.compare("as a view", rows, failure, false)
	}
}
