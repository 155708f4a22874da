package query_test

import (
	"slices"
	"sync"
	"testing"
)

// TestChangedRowsAreTestedAgain has writers race, so that rows change between being read and being locked.
func TestChangedRowsAreTestedAgain(t *testing.T) {
	const writers, rounds = 4, 50
	for name, test := range map[string]struct{ write, want string }{
		"by key":         {`UPDATE t SET n = n + 1 WHERE id = 1`, "200"},
		"by scan":        {`UPDATE t SET n = n + 1 WHERE n < 70`, "210"},
		"in a join":      {`UPDATE t SET n = n + v.step FROM (VALUES (1, 1), (2, 2)) v(id, step) WHERE t.id + 0 = v.id`, "600"},
		"in a self join": {`UPDATE t SET n = t.n + u.id FROM t u WHERE u.id = t.id + 1`, "1000"},
		"by upsert":      {`INSERT INTO t VALUES (4, 1) ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n`, "200"},
		"once locked": {`WITH old AS (SELECT n FROM t WHERE id = 2 FOR UPDATE)
			UPDATE t SET n = old.n + 1 FROM old WHERE id = 2`, "200"},
	} {
		t.Run(name, func(t *testing.T) {
			url := serve(t)
			connect(t, url).expect(`CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)`)
			var group sync.WaitGroup
			for range writers {
				c := connect(t, url)
				group.Go(func() {
					for _, sql := range slices.Repeat([]string{"BEGIN", test.write, "COMMIT"}, rounds) {
						if got := c.run(sql); got.err != nil {
							t.Error(got.err)
						}
					}
				})
			}
			group.Wait()
			connect(t, url).expect(`SELECT sum(n) FROM t`, test.want)
		})
	}
}

func TestLockedRowsCanBeSkipped(t *testing.T) {
	url := serve(t)
	first, second := connect(t, url), connect(t, url)
	first.expect(`CREATE TABLE jobs (id int PRIMARY KEY, done bool);
		INSERT INTO jobs VALUES (1, false), (2, false), (3, false)`)
	const claim = `BEGIN; UPDATE jobs SET done = true
		WHERE id IN (SELECT id FROM jobs WHERE NOT done ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id`
	first.expect(claim, "1")
	second.expect(claim, "2")
	if got := second.run(`SELECT * FROM jobs FOR UPDATE NOWAIT`); got.tag != "55P03" {
		t.Errorf("NOWAIT gave %v", got)
	}
}
