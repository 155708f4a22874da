package transcript

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

func TestWallClockFiresTimersUnprompted(t *testing.T) {
	t.Parallel()
	db := &embedded{t: t, config: session.Config{Storage: replica.Config{Dir: "data", FS: vfs.NewMem()}}}
	db.open()
	defer db.close()
	for name, options := range map[string]string{"arrival": "", "own": "WITH (time = at, lateness = '5 ms', idle = '5 ms')"} {
		for _, statement := range []string{
			"CREATE STREAM " + name + " (at timestamptz DEFAULT now(), id int) " + options,
			"DECLARE c CURSOR FOR SUBSCRIBE (SELECT a.id FROM PATTERN [every a=" + name + " -> timer:interval(10 msec)])",
			"INSERT INTO " + name + " (id) VALUES (7)",
		} {
			if a := db.run("", statement); a.code != "" {
				t.Fatalf("%s: %s", statement, a.message)
			}
		}
		if a := db.run("", "FETCH ALL FROM c WITH (timeout = '1 min')"); len(a.rows) != 1 || a.rows[0][2] != "7" {
			t.Errorf("on %s time: got %v %s", name, a.rows, a.message)
		}
		db.run("", "CLOSE c")
	}
}

func TestWallClockMovesAQueryOverNow(t *testing.T) {
	t.Parallel()
	db := &embedded{t: t}
	db.open()
	defer db.close()
	db.rows("", "CREATE TABLE bills (id int PRIMARY KEY, sent timestamptz)")
	db.rows("", `CREATE STREAM overdue AS
		SELECT id, now() >= sent + interval '30 ms' AS in_time FROM bills WHERE sent <= now() - interval '30 ms'`)
	db.rows("", "DECLARE c CURSOR FOR SUBSCRIBE overdue")
	db.rows("", "INSERT INTO bills VALUES (1, now()), (2, now() + interval '1 day')")
	if a := db.run("", "FETCH ALL FROM c WITH (timeout = '1 min')"); len(a.rows) != 1 || a.rows[0][2]+a.rows[0][3] != "1t" {
		t.Errorf("got %v %s, want bill 1 once it is due", a.rows, a.message)
	}
}
