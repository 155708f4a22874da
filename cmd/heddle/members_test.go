package main

import (
	"strings"
	"syscall"
	"testing"
)

func TestClusterFlagMistakes(t *testing.T) {
	const secret = "sixteen bytes or more"
	node := func(args ...string) *process { return startServer(t, append(args, "--memory")...) }
	node("--cluster-secret-file", file(t, secret)).fails("needs --cluster-listen")
	node("--cluster-listen=127.0.0.1:0").fails("needs --cluster-secret-file")
	node("--cluster-listen=127.0.0.1:0", "--cluster-secret-file", file(t, "short\n")).fails("shorter than 16 bytes")
	node("--cluster-listen=127.0.0.1:0", "--cluster-secret-file", file(t, secret)).fails("no cluster to join")
	pasted := node("--cluster-listen=127.0.0.1:0", "--cluster-secret-file", secret)
	if pasted.fails("no such file"); strings.Contains(pasted.stderr.String(), secret) {
		t.Errorf("the secret is in the error: %s", &pasted.stderr)
	}
	start(t, "", "remove", "n1").fails("--join")
	start(t, "", "recover").fails("--force")
	start(t, "", "recover", "--force").fails("no data to recover")
}

func TestGrowRemoveAndRecover(t *testing.T) {
	dir, secret := t.TempDir(), "HEDDLE_CLUSTER_SECRET_FILE="+file(t, "sixteen bytes or more\n")
	node := func(args ...string) *process { return startServer(t, args...) }
	sql := func(address, text string) *process { return start(t, "", "sql", "-s", address, "-c", text) }
	const ready = `^heddle ready sql=(\S+) `

	lone := node("--data", dir)
	sql(lone.await(ready)[1], "CREATE TABLE t AS SELECT 'kept' AS a").succeeds()
	lone.signal(syscall.SIGTERM).succeeds()

	// With no name given, a node's name is the address that its port was given.
	first := node("--data", dir, "--cluster-listen=127.0.0.1:0", secret)
	firstSQL := first.await(ready)[1]
	join := "--join=" + strings.TrimSpace(sql(firstSQL, "COPY (SELECT name FROM heddle.nodes) TO STDOUT").succeeds())
	second := node("--memory", "--name=second", "--cluster-listen=127.0.0.1:0", join, secret)
	secondSQL := second.await(ready)[1]
	if got := insist(t, "", func() *process { return sql(secondSQL, "COPY t TO STDOUT") }); got != "kept\n" {
		t.Errorf("the second node has %q", got)
	}
	third := serve(t, "--memory", "--name=third", "--cluster-listen=127.0.0.1:0", join, secret)
	for name, want := range map[string]string{"fourth": "", "third": "removed third\n"} {
		// If the owner changes meanwhile, a second attempt finds the node gone.
		got := insist(t, "does not exist", func() *process { return start(t, "", "remove", name, join, secret) })
		if got != want && got != "" {
			t.Errorf("removing %s printed %q", name, got)
		}
	}
	until(t, "the removed node to refuse even local reads", func() bool {
		return third.ask("SET heddle.reads = 'local'; TABLE t") != "kept"
	})

	second.signal(syscall.SIGTERM).succeeds()
	first.signal(syscall.SIGTERM).succeeds()
	node("--data", dir).fails("belongs to a cluster")
	start(t, "", "recover", "--force", "--data", dir).prints(dir + " is now the only member of its cluster.\n" +
		"To join it again, these must start with empty directories: second\n")
	sql(node("--data", dir).await(ready)[1], "COPY t TO STDOUT").prints("kept\n")
}
