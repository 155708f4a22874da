package connector_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/nodetest"
)

// node is a database under test.
type node struct {
	*nodetest.Node
	t *testing.T
}

func start(t *testing.T, config heddle.Config) *node {
	t.Helper()
	return &node{nodetest.Start(t, config), t}
}

func (n *node) runf(format string, args ...any) {
	n.t.Helper()
	n.Do(fmt.Sprintf(format, args...))
}

// await waits until a query has a result.
func (n *node) await(query, want string) {
	n.t.Helper()
	eventually(n.t, func() (string, string) { return n.Show(query), want }, n)
}

// awaitIdle waits until every sink has delivered all that is committed.
func (n *node) awaitIdle() {
	n.t.Helper()
	n.await("SELECT bool_and(state = 'running' AND queue_bytes = 0) FROM heddle.connectors", "true")
}

// awaitFailure waits until the only connector is failing with an error that has some text in it.
func (n *node) awaitFailure(text string) {
	n.t.Helper()
	n.await("SELECT state, strpos(error, $$"+text+"$$) > 0 FROM heddle.connectors", "failing true")
}

// refuses checks that some statements fail with a code, and a message or hint that has some text in it, and not the secret
// hunter2. Nothing is committed in any case, so no connector starts.
func (n *node) refuses(statements, code, text string) {
	n.t.Helper()
	tx, err := n.Begin(n.t.Context(), heddle.ReadCommitted)
	must(n.t, err)
	defer tx.Rollback()
	_, err = tx.Exec(n.t.Context(), statements)
	failure, ok := errors.AsType[*heddle.Error](err)
	if !ok || failure.Code != code || !strings.Contains(failure.Message+" "+failure.Detail+" "+failure.Hint, text) {
		n.t.Errorf("%s: got %#v, want %s and %q", statements, err, code, text)
	} else if strings.Contains(fmt.Sprintf("%#v", failure), "hunter2") {
		n.t.Errorf("%s: %#v has the secret", statements, failure)
	}
}

func eventually(t *testing.T, look func() (got, want string), n *node) {
	t.Helper()
	nodetest.Eventually(t, func() (bool, string) {
		got, want := look()
		return got == want, fmt.Sprintf("got  %.2000s\nwant %.2000s\nwith %s", got, want, n.Show("SELECT name, state, error, progress FROM heddle.connectors"))
	})
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.2000s\nwant %.2000s", got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
