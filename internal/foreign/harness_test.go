package foreign_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/nodetest"
)

// directory is a source in Go. It has the customers from 1 to 10,000, unless it is told otherwise.
type directory struct {
	mu      sync.Mutex
	renamed map[int]string // "" for one that has gone
	asked   map[int]int
	calls   int
	down    bool
	hold    chan struct{} // if set, calls wait until it is closed
}

type customer struct {
	Name   string
	Region int
}

const (
	lastCustomer   = 10_000
	customerFields = "(id int PRIMARY KEY, name text, region int)"
	customers      = "CREATE FOREIGN TABLE customers " + customerFields + " FROM go"
)

func newDirectory() *directory { return &directory{renamed: map[int]string{}, asked: map[int]int{}} }

func (d *directory) config() heddle.Config {
	return heddle.Config{Partitions: 2, Lookups: map[string]heddle.Lookup{"customers": heddle.NewLookup(d.find)}}
}

func (d *directory) find(ctx context.Context, ids []int) (map[int]customer, error) {
	var hold chan struct{}
	d.with(func() {
		d.calls, hold = d.calls+1, d.hold
		for _, id := range ids {
			d.asked[id]++
		}
	})
	if hold != nil {
		select {
		case <-hold:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.down {
		return nil, errors.New("the directory is down")
	}
	found := map[int]customer{}
	for _, id := range ids {
		name, renamed := d.renamed[id]
		if !renamed && 1 <= id && id <= lastCustomer {
			name = fmt.Sprint("c", id)
		}
		if name != "" {
			found[id] = customer{name, id % 3}
		}
	}
	return found, nil
}

func (d *directory) with(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f()
}

func (d *directory) setDown(down bool)          { d.with(func() { d.down = down }) }
func (d *directory) rename(id int, name string) { d.with(func() { d.renamed[id] = name }) }

// pause makes calls wait until resume is called.
func (d *directory) pause() (resume func()) {
	hold := make(chan struct{})
	d.with(func() { d.hold = hold })
	return func() {
		d.with(func() { d.hold = nil })
		close(hold)
	}
}

// tally says how many calls there have been, for how many keys, and how often the commonest was asked for.
func (d *directory) tally() (calls, keys, most int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, times := range d.asked {
		most = max(most, times)
	}
	return d.calls, len(d.asked), most
}

// node is a database under test.
type node struct {
	*nodetest.Node
	t *testing.T
}

func start(t *testing.T, config heddle.Config, statements ...string) *node {
	t.Helper()
	n := &node{nodetest.Start(t, config), t}
	n.Do(statements...)
	return n
}

func (n *node) expect(query, want string) {
	n.t.Helper()
	if got := n.Show(query); got != want {
		n.t.Errorf("%s\ngot  %.1000s\nwant %.1000s", query, got, want)
	}
}

// refuses checks that a statement fails with a code, and with some text in what it says.
func (n *node) refuses(statement, code, text string) string {
	n.t.Helper()
	_, err := n.Exec(n.t.Context(), statement)
	got := nodetest.Describe(err)
	if !strings.HasPrefix(got, code) || !strings.Contains(got, text) {
		n.t.Errorf("%s\ngot  %s\nwant %s with %q", statement, got, code, text)
	}
	return got
}

// await waits until a query's result is as wanted, or its error begins so.
func (n *node) await(query, want string) {
	n.t.Helper()
	eventually(n.t, query, func() string { return n.Show(query) }, want)
}

func eventually(t *testing.T, what string, look func() string, want string) {
	t.Helper()
	nodetest.Eventually(t, func() (bool, string) {
		got := look()
		return got == want || strings.HasPrefix(want, "HV") && strings.HasPrefix(got, want), fmt.Sprintf("%s\ngot  %.1000s\nwant %.1000s", what, got, want)
	})
}

// log is what a subscription has given: "+" or "-" and each row, in order.
type log struct {
	t     *testing.T
	query string
	mu    sync.Mutex
	lines []string
}

func (n *node) follow(query string) *log {
	n.t.Helper()
	s, err := heddle.Subscribe[[]any](n.t.Context(), n.DB, query, heddle.SubscribeOptions{})
	if err != nil {
		n.t.Fatalf("%s: %v", query, err)
	}
	l := &log{t: n.t, query: query}
	go func() {
		defer s.Close()
		for commit, err := range s.Commits(n.t.Context()) {
			if err != nil {
				return
			}
			l.mu.Lock()
			for _, c := range commit.Changes {
				if c.Old != nil {
					l.lines = append(l.lines, "-"+nodetest.Format(c.Old))
				}
				if c.New != nil {
					l.lines = append(l.lines, "+"+nodetest.Format(c.New))
				}
			}
			l.mu.Unlock()
		}
	}()
	return l
}

func (l *log) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func (l *log) await(want string) {
	l.t.Helper()
	eventually(l.t, l.query, func() string { return strings.Join(l.all(), "; ") }, want)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
