package transcript

import (
	"fmt"
	"strings"
	"testing"
)

// More subscriptions than a commit revives itself, or than a system view is refreshed by at once.
const crowd = 300

func TestViewIsReplacedUnderACrowd(t *testing.T) {
	t.Parallel()
	e := openEmbedded(t, false)
	expect := func(statement, want string) {
		t.Helper()
		var position string
		if got := strings.Join(e.run("", statement).lines(statement, true, &position), ""); got != want {
			t.Fatalf("%s gave %s, want %s", statement, got, want)
		}
	}
	expect("CREATE TABLE t (n int); INSERT INTO t VALUES (0); CREATE VIEW v AS TABLE t", "CREATE VIEW")
	for i := range crowd {
		expect(fmt.Sprintf("DECLARE c%d CURSOR FOR SUBSCRIBE v; FETCH ALL FROM c%[1]d", i), "| _ | insert | 0 |")
	}
	expect("CREATE OR REPLACE VIEW v AS SELECT n + 1 AS n FROM t", "CREATE VIEW")
	expect("SELECT count(*) FROM heddle.subscriptions", fmt.Sprintf("| %d |", crowd))
	for i := 0; i < crowd; i += 2 {
		expect(fmt.Sprint("FETCH ALL FROM c", i), "| _ | before | 0 || _ | update | 1 |")
		expect(fmt.Sprint("CLOSE c", i+1), "CLOSE CURSOR")
	}
	expect("SELECT count(*) FROM heddle.subscriptions", fmt.Sprintf("| %d |", crowd/2))
	expect("DROP VIEW v", "DROP VIEW")
	expect("DROP TABLE t", "DROP TABLE")
	for i := 0; i < crowd; i += 2 {
		expect(fmt.Sprint("FETCH ALL FROM c", i), "ERROR 55000")
	}
	expect("SELECT count(*) FROM heddle.subscriptions", "| 0 |")
}
