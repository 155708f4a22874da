// Package nodetest owns the embedded nodes, alone or in a cluster, that the tests of connectors run on. Only tests may import it.
package nodetest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

// Node is a database that fails its test on an error.
type Node struct {
	*heddle.DB
	Config heddle.Config // of its next start
	t      *testing.T

	mu  sync.Mutex
	log bytes.Buffer
}

// Start opens a node for the rest of a test.
func Start(t *testing.T, config heddle.Config) *Node {
	t.Helper()
	n := &Node{t: t, Config: config}
	n.Config.Partitions, n.Config.Logger = cmp.Or(config.Partitions, 3), slog.New(slog.NewTextHandler(n, &slog.HandlerOptions{Level: slog.LevelDebug}))
	n.Resume()
	t.Cleanup(func() {
		if n.Stop(); t.Failed() {
			t.Log(n.Log())
		}
	})
	return n
}

// StartCluster opens three nodes, and returns once they have an owner.
func StartCluster(t *testing.T) (nodes []*Node) {
	t.Helper()
	var addresses []string
	var listeners []net.Listener // each keeps its port from everybody else until its node starts
	for range 3 {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		Must(t, err)
		addresses, listeners = append(addresses, listener.Addr().String()), append(listeners, listener)
	}
	for i, address := range addresses {
		Must(t, listeners[i].Close())
		cluster := &heddle.Cluster{Listen: address, Join: addresses, Secret: []byte("the secret of a test's cluster")}
		nodes = append(nodes, Start(t, heddle.Config{Dir: t.TempDir(), Name: fmt.Sprint(i), Cluster: cluster}))
	}
	for _, n := range nodes {
		Must(t, n.Ready(t.Context()))
	}
	nodes[0].Await("SELECT count(*) FROM heddle.nodes WHERE voter AND state = 'up'", "3")
	return nodes
}

// FailOver stops the owner of partition 0, and returns a node that is left.
func FailOver(nodes []*Node) *Node {
	var owner int
	Eventually(nodes[0].t, func() (bool, string) {
		name := nodes[0].Rows("SELECT owner FROM heddle.partitions WHERE id = 0")
		owner = slices.IndexFunc(nodes, func(n *Node) bool { return n.Config.Name == name })
		return owner >= 0, "the owner is " + name
	})
	nodes[owner].Stop()
	return nodes[(owner+1)%len(nodes)]
}

// Stop closes the node.
func (n *Node) Stop() { Must(n.t, n.Close()) }

// Resume opens it again.
func (n *Node) Resume() {
	n.t.Helper()
	db, err := heddle.Open(n.Config)
	Must(n.t, err)
	n.DB = db
}

// Restart stops and resumes it.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	n.Resume()
}

// Write takes the node's log.
func (n *Node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

// Log returns all that the node has logged.
func (n *Node) Log() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

// Do runs statements, each on its own.
func (n *Node) Do(statements ...string) {
	n.t.Helper()
	for _, statement := range statements {
		if _, err := n.Exec(n.t.Context(), statement); err != nil {
			n.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Show returns a result in its own order, with semicolons between its rows, or else its error.
func (n *Node) Show(query string, args ...any) string {
	var rows []string
	for row, err := range heddle.Query[[]any](n.t.Context(), n, query, args...) {
		if err != nil {
			return Describe(err)
		}
		rows = append(rows, Format(row))
	}
	return strings.Join(rows, "; ")
}

// Format returns a row with spaces between its values.
func Format(row []any) string { return strings.TrimSuffix(fmt.Sprintln(row...), "\n") }

// Describe returns all that an error says, after its code.
func Describe(err error) string {
	if e, ok := errors.AsType[*heddle.Error](err); ok {
		return strings.TrimSpace(strings.Join([]string{e.Code, e.Message, e.Detail, e.Hint}, " "))
	}
	return fmt.Sprint(err)
}

// AsText returns a query, for Heddle or PostgreSQL, that gives the rows of another as one text, sorted.
func AsText(query string) string {
	return "SELECT coalesce(string_agg(line, ' ' ORDER BY line), '') FROM (SELECT substr(r::text, 2, length(r::text) - 2) AS line FROM (" +
		query + ") r) lines"
}

// Rows returns the text of a query's rows, or of its error.
func (n *Node) Rows(query string) string {
	text, err := heddle.QueryOne[string](context.Background(), n.DB, AsText(query))
	if err != nil {
		return err.Error()
	}
	return text
}

// Await waits for a query to give some rows.
func (n *Node) Await(query, want string) {
	n.t.Helper()
	Eventually(n.t, func() (bool, string) {
		got := n.Rows(query)
		return got == want, fmt.Sprintf("%s\n got %.600s\nwant %.600s", query, got, want)
	})
}

// AwaitFailure waits for the only source to be failing with an error that has some text in it.
func (n *Node) AwaitFailure(part string) {
	n.t.Helper()
	Eventually(n.t, func() (bool, string) {
		got := n.Rows("SELECT error FROM heddle.connectors WHERE state = 'failing'")
		return strings.Contains(strings.ReplaceAll(got, `""`, `"`), part), fmt.Sprintf("the error is %s, which lacks %s", got, part)
	})
}

// Eventually waits for a condition, which also describes itself for when it never holds.
func Eventually(t *testing.T, holds func() (bool, string)) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if done, state := holds(); done {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(state)
		}
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Together runs subtests all at once, however few the cores, since they mostly wait.
func Together[T any](t *testing.T, cases map[string]func(T), setUp func(*testing.T) T) {
	var all sync.WaitGroup
	for name, run := range cases {
		all.Go(func() { t.Run(name, func(t *testing.T) { run(setUp(t)) }) })
	}
	all.Wait()
}
