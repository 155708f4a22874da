//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// member is a node whose name is the address that its first process had.
type member struct {
	served
	name, dir string
}

// ask returns the first column of the last result, or the SQLSTATE, on a connection of its own.
func (s served) ask(text string) string {
	ctx, cancel := context.WithTimeout(s.t.Context(), hangLimit)
	defer cancel()
	conn, err := pgconn.Connect(ctx, "postgres://heddle@"+s.sqlAddress+"?sslmode=disable")
	if err != nil {
		return answerOf(nil, err)
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, text).ReadAll()
	return answerOf(results, err)
}

func answerOf(results []*pgconn.Result, err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	} else if err != nil {
		return err.Error()
	}
	var column []string
	for _, row := range results[len(results)-1].Rows {
		column = append(column, string(row[0]))
	}
	return strings.Join(column, " ")
}

// settle asks until the answer is not that of a change of owner, which a busy machine may cause at any time.
func (s served) settle(text string) (answer string) {
	until(s.t, text, func() bool {
		answer = s.ask(text)
		return !slices.Contains([]string{"57P03", "40001", "40003"}, answer)
	})
	return answer
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > hangLimit {
			t.Fatal("never came about: " + what)
		}
	}
}

func TestSignalsToTheOwner(t *testing.T) {
	t.Parallel()
	flags := []string{"--cluster-listen=127.0.0.1:0", "--cluster-secret-file", file(t, "sixteen bytes or more")}
	var members []*member
	join := "127.0.0.1:0" // the first lists itself
	for i := range 3 {
		m := &member{dir: t.TempDir()}
		m.served = serve(t, append([]string{"--data", m.dir, "--join", join}, flags...)...)
		names := strings.Fields(m.settle("SELECT name FROM heddle.nodes WHERE sql_addr = '" + m.sqlAddress + "'"))
		if m.name, members = names[0], append(members, m); i == 0 {
			join = m.name
		}
	}
	// cast waits until all three vote, and returns the owner and another.
	cast := func() (owner, other *member) {
		until(t, "three voters and an owner", func() bool {
			name := members[0].settle(`SELECT owner FROM heddle.partitions
				WHERE (SELECT count(*) FROM heddle.nodes WHERE voter AND state = 'up') = 3`)
			i := slices.IndexFunc(members, func(m *member) bool { return m.name == name })
			owner, other = members[max(i, 0)], members[(i+1)%3]
			return i >= 0
		})
		return owner, other
	}
	written := 0
	write := func(m *member) {
		for range 5 {
			written++
			text := fmt.Sprintf("SET heddle.writer = w; SET heddle.sequence = %d; INSERT INTO t VALUES (%[1]d)", written)
			if answer := m.settle(text); answer != "" && answer != "HD001" {
				t.Fatalf("%s: %s", text, answer)
			}
		}
	}
	const count = "SELECT count(*) FROM t"
	members[0].settle("CREATE TABLE IF NOT EXISTS t (n int)")

	// A process that wakes still believes that it is the owner, and finds a read waiting.
	owner, other := cast()
	write(owner)
	conn, err := pgconn.Connect(t.Context(), "postgres://heddle@"+owner.sqlAddress+"?sslmode=disable")
	must(t, err)
	defer conn.Close(t.Context())
	owner.signal(syscall.SIGSTOP)
	write(other)
	waiting := conn.Exec(t.Context(), count)
	owner.signal(syscall.SIGCONT)
	if got := answerOf(waiting.ReadAll()); got != fmt.Sprint(written) && got != "57P03" {
		t.Errorf("after its pause the owner read %s rows, of %d", got, written)
	}

	owner, other = cast()
	write(owner)
	_ = owner.signal(syscall.SIGKILL).cmd.Wait()
	write(other)
	owner.served = serve(t, append([]string{"--data", owner.dir, "--name", owner.name, "--join", other.name}, flags...)...)
	for _, m := range members {
		if got := m.settle(count); got != fmt.Sprint(written) {
			t.Errorf("%s has %s rows, of %d", m.name, got, written)
		}
	}
}

func TestClusterDemo(t *testing.T) {
	t.Parallel()
	start(t, "", "demo", "--nodes", "2").fails("--nodes")
	keys, keyboard, err := os.Pipe()
	must(t, err)
	defer keys.Close()
	defer keyboard.Close()
	demo := startReading(t, keys, "demo", "--nodes", "3")
	for demo.await(`acknowledged\.( Kills)?`)[1] == "" { // the key does nothing until every node is up
		fmt.Fprint(keyboard, "k")
	}
	before := demo.await(`^(\d+) orders acknowledged`)[1]
	for demo.await(`^(\d+) orders acknowledged`)[1] == before { //nolint:revive // the condition does the waiting
	}
	fmt.Fprint(keyboard, "q")
	demo.succeeds()
}
