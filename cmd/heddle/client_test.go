//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/heddledb/heddle/client"
)

type trade struct {
	ID  int
	Qty int
}

func connect(t *testing.T, address string) (context.Context, *client.Client) {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	t.Cleanup(cancel)
	var c *client.Client
	var err error
	until(t, "the server answers in time", func() bool {
		c, err = client.Connect(ctx, client.Config{URL: address, Patience: hangLimit})
		return codeOf(err) != "08006"
	})
	must(t, err)
	t.Cleanup(c.Close)
	return ctx, c
}

func codeOf(err error) string {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

func next[T any](ctx context.Context, t *testing.T, s *client.Subscription[T]) client.Commit[T] {
	t.Helper()
	for commit, err := range s.Commits(ctx) {
		must(t, err)
		return commit
	}
	panic("the subscription is closed")
}

func same(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestGoClient(t *testing.T) {
	t.Parallel()
	ctx, c := connect(t, serve(t, "--memory").sqlAddress)
	exec := func(sql string, args ...any) {
		t.Helper()
		_, err := c.Exec(ctx, sql, args...)
		must(t, err)
	}
	exec("CREATE TABLE trades (id int PRIMARY KEY, qty int); INSERT INTO trades VALUES (1, 10), (2, 20)")
	open := func() string {
		count, err := client.QueryOne[string](ctx, c, "SELECT count(*) || ' on ' || count(DISTINCT session) FROM heddle.subscriptions")
		must(t, err)
		return count
	}

	t.Run("statements", func(t *testing.T) {
		_, err := c.Exec(ctx, "INSERT INTO trades VALUES ($1, 0)", 1)
		same(t, codeOf(err), "23505")
		_, err = client.QueryOne[trade](ctx, c, "SELECT * FROM trades WHERE id = $1", 9)
		same(t, errors.Is(err, client.ErrNoRows), "true")
		exec("CREATE TABLE grows (a int); INSERT INTO grows VALUES (1)")
		for _, want := range []string{"[1]", "[1 <nil>]"} {
			row, err := client.QueryOne[[]any](ctx, c, "TABLE grows")
			must(t, err)
			same(t, row, want)
			exec("ALTER TABLE grows ADD IF NOT EXISTS b text")
		}
	})

	t.Run("no write is acknowledged and then rolled back", func(t *testing.T) {
		_, err := c.Exec(ctx, "BEGIN; INSERT INTO grows VALUES (2)")
		same(t, codeOf(err), "25001")
		for _, sql := range []string{"BEGIN", "/* all */ ROLLBACK", "END", "SELECT 1"} {
			_, err := c.NewWriter().Write(ctx, sql)
			same(t, codeOf(err), "22023")
		}
	})

	t.Run("each statement of a pipeline has its own outcome", func(t *testing.T) {
		exec("CREATE TABLE blobs (id int PRIMARY KEY CHECK (id % 10 <> 3), body bytea)")
		p := c.NewPipeline()
		var callers sync.WaitGroup
		for id := range 200 {
			callers.Go(func() {
				body := [][]byte{nil, {}, slices.Repeat([]byte{0, byte(id), 0xff}, 20_000)}[min(id, 2)]
				echo, err := client.QueryOne[[]byte](ctx, p, "INSERT INTO blobs VALUES ($1, $2) RETURNING body", id, body)
				if id%10 == 3 {
					same(t, codeOf(err), "23514")
					return
				}
				stored, failure := client.QueryOne[[]byte](ctx, p, "SELECT body FROM blobs WHERE id = $1", id)
				same(t, []any{err, failure, slices.Equal(echo, body), slices.Equal(stored, body), stored == nil}, fmt.Sprintf("[<nil> <nil> true true %t]", id == 0))
				_, err = p.Exec(ctx, "DELETE FROM blobs WHERE id = $1", "no number")
				same(t, codeOf(err), "22P02")
			})
		}
		callers.Wait()

		for _, want := range []string{"[1 []]", "[1 [] <nil>]"} {
			row, err := client.QueryOne[[]any](ctx, p, "SELECT * FROM blobs WHERE id = $1", 1)
			same(t, []any{row, err}, "["+want+" <nil>]")
			exec("ALTER TABLE blobs ADD IF NOT EXISTS note text")
		}
		for sql, code := range map[string]string{"SELECT $1 FROM nowhere": "42P01", "SELECT $1::int, $2::int": "42P02"} {
			_, err := p.Exec(ctx, sql, 1)
			same(t, codeOf(err), code)
		}
		_, err := p.Exec(ctx, "BEGIN")
		same(t, codeOf(err), "25001")
		_, err = p.Exec(ctx, "UPDATE blobs SET note = concat(pg_terminate_backend(pg_backend_pid()), pg_sleep(60)) WHERE id = $1", 1)
		same(t, codeOf(err), "40003")

		must(t, c.Transact(ctx, client.ReadCommitted, func(tx *client.Tx) error {
			_, err := tx.Exec(ctx, "DELETE FROM blobs WHERE id = 2")
			impatient, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			_, waited := p.Exec(impatient, "DELETE FROM blobs WHERE id = $1", 2)
			same(t, errors.Is(waited, context.DeadlineExceeded), "true")
			return err
		}))
	})

	t.Run("a transaction is run again after a conflict", func(t *testing.T) {
		runs := 0
		must(t, c.Transact(ctx, client.Serializable, func(tx *client.Tx) error {
			qty, err := client.QueryOne[int](ctx, tx, "SELECT qty FROM trades WHERE id = 1")
			if runs++; err == nil && runs == 1 {
				exec("UPDATE trades SET qty = 4 WHERE id = 1")
			}
			if err == nil {
				_, err = tx.Exec(ctx, "UPDATE trades SET qty = $1 WHERE id = 1", qty+1)
			}
			return err
		}))
		row, err := client.QueryOne[trade](ctx, c.At(1), "SELECT * FROM trades WHERE id = 1")
		same(t, []any{runs, row, err}, "[2 {1 5} <nil>]")
	})

	t.Run("subscriptions share a connection, and one that is not read holds up none", func(t *testing.T) {
		var all []*client.Subscription[trade]
		for least := range 50 {
			s, err := client.Subscribe[trade](ctx, c, "SELECT * FROM trades WHERE qty >= $1 ORDER BY id;", client.SubscribeOptions{}, least)
			must(t, err)
			defer s.Close()
			all = append(all, s)
		}
		same(t, open(), "50 on 1")
		same(t, next(ctx, t, all[0]).Changes, "[{insert {0 0} {1 5}} {insert {0 0} {2 20}}]")
		exec("UPDATE trades SET qty = 6 WHERE id = 1; DELETE FROM trades WHERE id = 2")
		changes := next(ctx, t, all[0]).Changes
		slices.SortFunc(changes, func(a, b client.Change[trade]) int { return a.Old.ID - b.Old.ID })
		same(t, changes, "[{update {1 5} {1 6}} {delete {2 20} {0 0}}]")
	})

	t.Run("a durable subscription starts with nothing to give", func(t *testing.T) {
		exec("CREATE STREAM ticks (n int); CREATE SUBSCRIPTION tape AS SELECT n FROM ticks")
		for n := range 2 {
			tape, err := client.Subscribe[int](ctx, c, "tape", client.SubscribeOptions{})
			must(t, err)
			exec("INSERT INTO ticks VALUES ($1)", n)
			commit := next(ctx, t, tape)
			for len(commit.Changes) == 0 {
				commit = next(ctx, t, tape)
			}
			same(t, commit.Changes, fmt.Sprintf("[{insert 0 %d}]", n))
			exec("ACKNOWLEDGE tape $1", commit.Position)
			tape.Close()
		}
		exec("DROP SUBSCRIPTION tape")
	})

	t.Run("a rejected write leaves the others", func(t *testing.T) {
		w := c.NewWriter()
		var receipts []*client.Receipt
		for _, id := range []int{10, 11, 1, 12, 11, 13} {
			r, err := w.Write(ctx, "INSERT INTO trades VALUES ($1, 0)", id)
			must(t, err)
			receipts = append(receipts, r)
		}
		same(t, codeOf(w.Flush(ctx)), "23505")
		var codes []string
		for _, r := range receipts {
			codes = append(codes, codeOf(r.Wait(ctx)))
		}
		same(t, codes, "[<nil> <nil> 23505 <nil> 23505 <nil>]")
		ids, err := client.QueryOne[[]int](ctx, c, "SELECT array_agg(id ORDER BY id) FROM trades")
		same(t, []any{ids, err}, "[[1 10 11 12 13] <nil>]")
	})

	t.Run("a cache follows writes, and keeps to its size", func(t *testing.T) {
		cache := client.NewCache[int, trade](c, "SELECT * FROM trades WHERE id = $1", 2)
		for _, id := range []int{1, 10, 11, 7} {
			_, err := cache.Get(ctx, id)
			same(t, errors.Is(err, client.ErrNoRows), fmt.Sprint(id == 7))
		}
		exec("INSERT INTO trades VALUES (7, 70)")
		until(t, "the cache has the row", func() bool { row, _ := cache.Get(ctx, 7); return row == trade{7, 70} })
		until(t, "two subscriptions", func() bool { return open() == "2 on 1" })
		cache.Close()
		until(t, "no subscription", func() bool { return open() == "0 on 0" })
	})
}

// The client knows only the node that is killed, which at first is the owner and has its subscriptions.
func TestGoClientOutlivesItsServer(t *testing.T) {
	t.Parallel()
	flags := []string{"--cluster-listen=127.0.0.1:0", "--cluster-secret-file", file(t, "sixteen bytes or more")}
	first := serve(t, append([]string{"--join=127.0.0.1:0"}, flags...)...)
	name := strings.Fields(first.settle("SELECT name FROM heddle.nodes"))[0]
	for range 2 {
		serve(t, append([]string{"--join", name}, flags...)...)
	}
	until(t, "three voters", func() bool {
		return first.settle("SELECT count(*) FROM heddle.nodes WHERE voter AND state = 'up'") == "3"
	})
	first.settle(`CREATE TABLE IF NOT EXISTS trades (id int PRIMARY KEY, qty int); CREATE STREAM IF NOT EXISTS ticks (n int);
		CREATE SUBSCRIPTION IF NOT EXISTS tape AS SELECT n FROM ticks;
		INSERT INTO trades VALUES (1, 0), (2, 0), (3, 0) ON CONFLICT DO NOTHING`)
	ctx, c := connect(t, first.sqlAddress)
	tape, err := client.Subscribe[int](ctx, c, "tape", client.SubscribeOptions{})
	must(t, err)
	defer tape.Close()
	trades, err := client.Subscribe[trade](ctx, c, "trades", client.SubscribeOptions{KeepRows: true})
	must(t, err)
	defer trades.Close()
	same(t, len(next(ctx, t, trades).Changes), "3")
	unread, err := client.Subscribe[int](ctx, c, "SELECT n FROM ticks", client.SubscribeOptions{})
	must(t, err)
	defer unread.Close()

	const count = 3000
	w := c.NewWriter()
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for n := range count {
			r, err := w.Write(ctx, "INSERT INTO ticks VALUES ($1)", n)
			if _, failure := w.Write(ctx, "UPDATE trades SET qty = qty + 1 WHERE id = 1"); err == nil && n%100 == 0 {
				err = errors.Join(failure, r.Wait(ctx))
			}
			if err != nil {
				t.Error(err)
				return
			}
		}
	})
	for want := 0; want < count; {
		for _, change := range next(ctx, t, tape).Changes {
			if change.New != want {
				t.Fatalf("tick %d came in place of %d", change.New, want)
			} else if want++; want == count/5 {
				first.signal(syscall.SIGKILL)
			}
		}
	}
	writing.Wait()
	must(t, w.Flush(ctx))

	for !slices.Contains(trades.Rows(), trade{1, count}) {
		commit := next(ctx, t, trades)
		if commit.Reset || slices.ContainsFunc(commit.Changes, func(c client.Change[trade]) bool { return max(c.Old.ID, c.New.ID) != 1 }) {
			t.Fatalf("%+v is more than the difference", commit)
		}
	}
	same(t, len(trades.Rows()), "3")
	_, err = w.Write(ctx, "INSERT INTO ticks VALUES (-1)")
	must(t, errors.Join(err, w.Flush(ctx)))
	for commit, err := range unread.Commits(ctx) { // on a slow machine it may have been given to a member that lives
		if err != nil {
			same(t, codeOf(err), "55000")
		} else if len(commit.Changes) > 0 {
			same(t, commit.Changes[0].New, "0")
			break
		}
	}
	qty, err := client.QueryOne[int](ctx, c, "SELECT qty FROM trades WHERE id = 1")
	same(t, []any{qty, err}, fmt.Sprint([]any{count, nil}))
}
