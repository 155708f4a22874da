package heddle_test

import (
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

func TestEveryEventOfASenderIsCounted(t *testing.T) {
	db := open(t, heddle.Config{}, "CREATE STREAM s (n int)")
	sender, err := heddle.NewSender[struct{ N int }](t.Context(), db, "s")
	must(t, err)
	const sent = 1000
	for n := range sent {
		must(t, sender.Send(t.Context(), struct{ N int }{n}))
	}
	counted := 0.0
	for start := time.Now(); counted < sent && time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		counted, err = heddle.QueryOne[float64](t.Context(), db, "SELECT value FROM heddle.statistics WHERE name = 'events_total'")
		must(t, err)
	}
	if counted != sent {
		t.Errorf("counted %v events", counted)
	}
	wantCode(t, errorOf(db.Exec(t.Context(), "ALTER SYSTEM SET heddle.log_level = debug")), "55P02")
}
