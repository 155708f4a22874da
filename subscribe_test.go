package heddle_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

type pair struct{ K, V int }

const pairs = `CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 10), (2, 20)`

func subscribe[T any](t *testing.T, db *heddle.DB, query string, options heddle.SubscribeOptions) *heddle.Subscription[T] {
	t.Helper()
	s, err := heddle.Subscribe[T](t.Context(), db, query, options)
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func next[T any](ctx context.Context, s *heddle.Subscription[T]) (heddle.Commit[T], error) {
	for commit, err := range s.Commits(ctx) {
		return commit, err
	}
	return heddle.Commit[T]{}, errors.New("the subscription has ended")
}

// wantCommit reads a commit, and returns its position.
func wantCommit[T any](t *testing.T, s *heddle.Subscription[T], expected string) string {
	t.Helper()
	commit, err := next(t.Context(), s)
	must(t, err)
	if got := fmt.Sprint(commit.Reset, commit.Changes); got != expected {
		t.Errorf("got %s, want %s", got, expected)
	}
	return commit.Position
}

func TestWholeCommits(t *testing.T) {
	db := open(t, heddle.Config{}, pairs)
	s := subscribe[pair](t, db, `SELECT * FROM t ORDER BY k DESC;`, heddle.SubscribeOptions{KeepRows: true})
	run(t, db, `INSERT INTO t VALUES (3, 30); UPDATE t SET v = 21 WHERE k = 2; DELETE FROM t WHERE k = 1`)
	wantCommit(t, s, "false [{insert {0 0} {2 20}} {insert {0 0} {1 10}}]")
	wantCommit(t, s, "false [{delete {1 10} {0 0}} {update {2 20} {2 21}} {insert {0 0} {3 30}}]")
	if rows := s.Rows(); !slices.Equal(rows, []pair{{2, 21}, {3, 30}}) {
		t.Errorf("kept %v", rows)
	}
}

func TestOptions(t *testing.T) {
	db := open(t, heddle.Config{}, pairs)
	first := subscribe[pair](t, db, "t", heddle.SubscribeOptions{SkipSnapshot: true, Linger: true})
	position := wantCommit(t, first, "false []")
	first.Close()
	run(t, db, `UPDATE t SET v = 11 WHERE k = 1`)
	run(t, db, `UPDATE t SET v = 12 WHERE k = 1`)

	resumed := subscribe[pair](t, db, "t", heddle.SubscribeOptions{After: position, Interval: time.Millisecond})
	position = wantCommit(t, resumed, "false [{update {1 10} {1 12}}]")
	resumed.Close()
	run(t, db, `DELETE FROM t WHERE k = 2`)
	wantCommit(t, subscribe[pair](t, db, "t", heddle.SubscribeOptions{After: position}), "true [{insert {0 0} {1 12}}]")

	for _, options := range []heddle.SubscribeOptions{
		{After: "?"}, {Interval: -time.Second}, {KeepRows: true, SkipSnapshot: true},
	} {
		wantCode(t, errorOf(heddle.Subscribe[pair](t.Context(), db, "t", options)), "22023")
	}
	wantCode(t, errorOf(heddle.Subscribe[int](t.Context(), db, "t", heddle.SubscribeOptions{})), "42804")
	wantCode(t, errorOf(heddle.Subscribe[int](t.Context(), db, "TABLE t; DROP TABLE t", heddle.SubscribeOptions{})), "42601")
}

func TestDurableSubscription(t *testing.T) {
	config := heddle.Config{Dir: t.TempDir()}
	db := open(t, config, pairs+"; CREATE SUBSCRIPTION s AS SELECT * FROM t WHERE k = 1")
	wantCode(t, errorOf(heddle.Subscribe[pair](t.Context(), db, "s", heddle.SubscribeOptions{KeepRows: true})), "22023")
	position := wantCommit(t, subscribe[pair](t, db, "s", heddle.SubscribeOptions{}), "false [{insert {0 0} {1 10}}]")
	run(t, db, `ACKNOWLEDGE s $1`, position)
	run(t, db, `DELETE FROM t`)
	must(t, db.Close())
	wantCommit(t, subscribe[pair](t, open(t, config, ""), "s", heddle.SubscribeOptions{}), "false [{delete {1 10} {0 0}}]")
}

func TestQueryFailureClearsButScanFailureStays(t *testing.T) {
	db := open(t, heddle.Config{}, pairs)
	s := subscribe[int8](t, db, `SELECT 200 / v FROM t WHERE k = 1`, heddle.SubscribeOptions{})
	wantCommit(t, s, "false [{insert 0 20}]")
	run(t, db, `UPDATE t SET v = 0`)
	wantCode(t, errorOf(next(t.Context(), s)), "22012")
	run(t, db, `UPDATE t SET v = 2`)
	wantCommit(t, s, "false [{update 20 100}]")
	run(t, db, `UPDATE t SET v = 1`)
	run(t, db, `UPDATE t SET v = 4`)
	for range 2 {
		wantCode(t, errorOf(next(t.Context(), s)), "22003")
	}
}

func TestEndings(t *testing.T) {
	db := open(t, heddle.Config{}, pairs)
	s := subscribe[pair](t, db, "t", heddle.SubscribeOptions{SkipSnapshot: true})
	wantCommit(t, s, "false []")
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, err := next(ctx, s); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}

	go s.Close()
	for commit, err := range s.Commits(t.Context()) {
		t.Errorf("a closed subscription gave %v, %v", commit, err)
	}

	s = subscribe[pair](t, db, "t", heddle.SubscribeOptions{SkipSnapshot: true})
	wantCommit(t, s, "false []")
	go db.Close()
	wantCode(t, errorOf(next(t.Context(), s)), "57P01")
}

// TestKeptRowsMatchTheQuery subscribes while others write, to a result that has duplicates.
func TestKeptRowsMatchTheQuery(t *testing.T) {
	db, ctx := open(t, heddle.Config{}, pairs), t.Context()
	const query, last = `SELECT k % 3 AS k, v FROM t WHERE v <> 0`, 99
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 300 {
				_, err := db.Exec(ctx, `INSERT INTO t VALUES ($1, $2) ON CONFLICT (k) DO UPDATE SET v = excluded.v`,
					random.IntN(30), random.IntN(4))
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	s := subscribe[pair](t, db, query, heddle.SubscribeOptions{KeepRows: true})
	writers.Wait()
	run(t, db, `INSERT INTO t VALUES ($1, $1)`, last)
	for _, err := range s.Commits(ctx) {
		if must(t, err); slices.Contains(s.Rows(), pair{last % 3, last}) {
			break
		}
	}
	var queried []pair
	for row, err := range heddle.Query[pair](ctx, db, query+" ORDER BY 1, 2") {
		must(t, err)
		queried = append(queried, row)
	}
	kept := s.Rows()
	slices.SortFunc(kept, func(a, b pair) int { return cmp.Or(a.K-b.K, a.V-b.V) })
	if !slices.Equal(kept, queried) {
		t.Errorf("kept %v, but the query gives %v", kept, queried)
	}
}
