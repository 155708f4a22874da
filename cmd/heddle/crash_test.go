package main

import (
	"strings"
	"syscall"
	"testing"
)

// The first runs have the manual clock, which stays in 1970. So for the later ones, on the wall clock, every deadline
// has passed while the server was down.
func TestPendingPatternsSurviveKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, "--data", dir, "--clock", "manual")
	crash := func(clock string) {
		_ = s.signal(syscall.SIGKILL).cmd.Wait()
		s = serve(t, "--data", dir, "--clock", clock)
	}
	// alerts checks the next ones, and returns the position after them.
	alerts := func(ids ...string) (position string) {
		t.Helper()
		reader := s.sql("subscribe missing with (markers = true)")
		for _, id := range ids {
			if got := reader.await(`insert +\| +(\d+)$`)[1]; got != id {
				t.Fatalf("the alert is for %s, want %s", got, id)
			}
			position = reader.await(`(\S+) +\| commit`)[1]
		}
		return position
	}

	s.client(strings.Join([]string{
		"create stream request (id int)", "create stream ack (id int)",
		`create subscription missing as select r.id
			from pattern [every r=request -> (timer:interval(15 min) and not ack(id = r.id))]`,
		"create materialized view recent as select count(*) from request#time(1 hour)",
		"insert into request values (1), (2)", "advance clock by interval '10 min'", "insert into request values (3)",
	}, ";\n"), "sql").succeeds()

	crash("manual") // from the log alone
	s.sql("insert into ack values (1); advance clock by interval '5 min'").succeeds()
	s.sql("acknowledge missing '" + alerts("2") + "'").succeeds()
	s.sql("checkpoint").succeeds()
	s.sql("insert into request values (4), (5); insert into ack values (4)").succeeds()

	crash("manual") // from a checkpoint and the log after it
	s.sql("copy (table recent) to stdout").prints("5\n")
	s.sql("copy (select count(*) from heddle.partial_matches where deadline is not null) to stdout").prints("2\n")

	crash("wall")
	alerts("3", "5")
	s.sql("copy (table recent) to stdout").prints("0\n")

	crash("wall") // they are still there, and there once
	s.sql("acknowledge missing '" + alerts("3", "5") + "'").succeeds()
	crash("wall")
	s.sql("copy (select queue_bytes from heddle.subscriptions) to stdout").prints("0\n")
}
