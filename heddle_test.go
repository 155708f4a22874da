package heddle_test

import (
	"context"
	"errors"
	"math/big"
	"net"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/heddledb/heddle"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, config heddle.Config, setup string) *heddle.DB {
	t.Helper()
	db, err := heddle.Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	run(t, db, setup)
	return db
}

func run(t testing.TB, in heddle.Querier, sql string, args ...any) {
	t.Helper()
	_, err := in.Exec(t.Context(), sql, args...)
	must(t, err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t *testing.T, in heddle.Querier, expected T, sql string, args ...any) {
	t.Helper()
	if got, err := heddle.QueryOne[T](t.Context(), in, sql, args...); err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("%s: got %+v, %v; want %+v", sql, got, err, expected)
	}
}

func code(err error) string {
	if failure, ok := errors.AsType[*heddle.Error](err); ok {
		return failure.Code
	}
	return ""
}

func wantCode(t *testing.T, err error, expected string) {
	t.Helper()
	if code(err) != expected {
		t.Errorf("got %v, want SQLSTATE %s", err, expected)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestDirectoryKeepsEveryType(t *testing.T) {
	type row struct {
		ID     [16]byte
		Price  *big.Rat
		Tags   []string
		Extra  map[string]float64
		At     time.Time
		Lasts  time.Duration
		Bytes  []byte
		Absent *int
	}
	r := row{
		[16]byte{1: 2}, big.NewRat(1999, 100), []string{"a,b", ""}, map[string]float64{"k": 1.5},
		time.Date(2024, 2, 29, 1, 2, 3, 4000, time.UTC), 36 * time.Hour, []byte{0, 1}, nil,
	}
	config := heddle.Config{Dir: t.TempDir()}
	db := open(t, config, `CREATE TABLE t (id uuid, price numeric(6, 2), tags text[], extra jsonb, at timestamptz,
		lasts interval, bytes bytea, absent int)`)
	run(t, db, `INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		r.ID, r.Price, r.Tags, r.Extra, r.At, r.Lasts, r.Bytes, r.Absent)
	wantCode(t, errorOf(heddle.Open(config)), "55006")
	must(t, db.Close())
	wantCode(t, errorOf(db.Exec(t.Context(), `SELECT 1`)), "57P01")
	wantCode(t, db.Err(), "57P01")
	want(t, open(t, config, ""), r, `TABLE t`)
}

func TestFailuresUndoTheWholeCall(t *testing.T) {
	db, ctx := open(t, heddle.Config{}, `CREATE TABLE t (n int PRIMARY KEY)`), t.Context()
	wantCode(t, errorOf(db.Exec(ctx, `INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)`)), "23505")
	wantCode(t, errorOf(db.Exec(ctx, `BEGIN; INSERT INTO t VALUES (1)`)), "25001")
	wantCode(t, errorOf(db.Exec(ctx, `INSERT INTO t VALUES ($1); SELECT 1`, 1)), "42601")
	wantCode(t, errorOf(db.Exec(ctx, `INSERT INTO t VALUES ($1)`)), "42P02")
	wantCode(t, errorOf(db.Exec(ctx, `SUBSCRIBE t`)), "0A000")
	wantCode(t, errorOf(db.Exec(ctx, `COPY t FROM STDIN`)), "22023")
	wantCode(t, errorOf(heddle.QueryOne[int](ctx, db, `INSERT INTO t VALUES (1), (2) RETURNING n`)), "21000")
	wantCode(t, errorOf(heddle.QueryOne[int8](ctx, db, `INSERT INTO t VALUES (200) RETURNING n`)), "22003")
	wantCode(t, errorOf(heddle.Prepare[bool](ctx, db, `TABLE t`)), "42804")
	if _, err := heddle.QueryOne[int](ctx, db, `TABLE t`); !errors.Is(err, heddle.ErrNoRows) {
		t.Errorf("the table is not empty: %v", err)
	}
}

func TestSessionStateDoesNotLeak(t *testing.T) {
	db, ctx := open(t, heddle.Config{}, `CREATE TABLE t (id serial)`), t.Context()
	run(t, db, `SET TIME ZONE 'Asia/Tokyo'; PREPARE p AS SELECT 1; DECLARE c CURSOR FOR SUBSCRIBE t;
		INSERT INTO t DEFAULT VALUES`)
	want(t, db, "UTC", `SHOW timezone`)
	wantCode(t, errorOf(db.Exec(ctx, `EXECUTE p`)), "26000")
	wantCode(t, errorOf(db.Exec(ctx, `FETCH ALL c`)), "34000")
	wantCode(t, errorOf(db.Exec(ctx, `SELECT lastval()`)), "55000")
}

func TestPlansFollowDefinitions(t *testing.T) {
	db := open(t, heddle.Config{}, `CREATE TABLE t (a int); INSERT INTO t VALUES (1)`)
	const query = `SELECT * FROM t WHERE a = $1`
	want(t, db, []any{int64(1)}, query, 1)
	run(t, db, `DROP TABLE t; CREATE TABLE t (a text, b bool); INSERT INTO t VALUES ('x', true)`)
	want(t, db, []any{"x", true}, query, "x")
	want(t, db, map[string]any{"a": "x", "b": true}, query, "x")
}

func TestTransactions(t *testing.T) {
	db, ctx := open(t, heddle.Config{}, `CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t VALUES (1), (2)`), t.Context()
	tx, err := db.Begin(ctx, heddle.RepeatableRead)
	must(t, err)
	for n, err := range heddle.Query[int](ctx, tx, `TABLE t`) {
		must(t, err)
		run(t, tx, `INSERT INTO t VALUES ($1)`, n+10)
	}
	run(t, db, `INSERT INTO t VALUES (100)`)
	want(t, tx, 26, `SELECT sum(n) FROM t`)
	want(t, db, 103, `SELECT sum(n) FROM t`)
	run(t, tx, `SAVEPOINT s`)
	wantCode(t, errorOf(tx.Exec(ctx, `COMMIT`)), "25001")
	wantCode(t, errorOf(tx.Exec(ctx, `SELECT 1`)), "25P02")
	run(t, tx, `ROLLBACK TO s`)
	must(t, tx.Commit())
	wantCode(t, tx.Commit(), "25P01")
	wantCode(t, errorOf(tx.Exec(ctx, `SELECT 1`)), "25P01")
	want(t, db, 126, `SELECT sum(n) FROM t`)

	tx, err = db.Begin(ctx, heddle.ReadCommitted)
	must(t, err)
	wantCode(t, errorOf(tx.Exec(ctx, `DELETE FROM t; SELECT 1/0`)), "22012")
	wantCode(t, tx.Commit(), "25P02")
	want(t, db, 126, `SELECT sum(n) FROM t`)
}

func TestContextEndsWaitsAndTransactions(t *testing.T) {
	db := open(t, heddle.Config{}, `CREATE TABLE t (n int PRIMARY KEY)`)
	holding, abandon := context.WithCancel(t.Context())
	tx, err := db.Begin(holding, heddle.ReadCommitted)
	must(t, err)
	run(t, tx, `INSERT INTO t VALUES (1)`)

	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := db.Exec(brief, `INSERT INTO t VALUES (1)`); code(err) != "57014" || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a wait that timed out gave %v", err)
	}
	abandon()
	run(t, db, `INSERT INTO t VALUES (1)`)
	if err := tx.Commit(); !errors.Is(err, context.Canceled) {
		t.Errorf("an abandoned transaction gave %v", err)
	}
}

func TestConcurrentSerializableIncrements(t *testing.T) {
	db, ctx := open(t, heddle.Config{}, `CREATE TABLE t (n int); INSERT INTO t VALUES (0)`), t.Context()
	increment := func() error {
		tx, err := db.Begin(ctx, heddle.Serializable)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		n, err := heddle.QueryOne[int](ctx, tx, `TABLE t`)
		if err == nil {
			_, err = tx.Exec(ctx, `UPDATE t SET n = $1`, n+1)
		}
		if err != nil {
			return err
		}
		return tx.Commit()
	}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for done := 0; done < 50; {
				if err := increment(); err == nil {
					done++
				} else if code(err) != "40001" {
					t.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	want(t, db, 400, `TABLE t`)
}

func TestCopyOut(t *testing.T) {
	var out strings.Builder
	run(t, open(t, heddle.Config{}, ""), `COPY (SELECT 1, 'a,b') TO STDOUT (FORMAT csv)`, &out)
	if out.String() != "1,\"a,b\"\n" {
		t.Errorf("got %q", out.String())
	}
}

func TestBackupGoesToAWriter(t *testing.T) {
	var out strings.Builder
	size, err := open(t, heddle.Config{}, `CREATE TABLE t AS SELECT 'wool'`).Exec(t.Context(), `BACKUP TO STDOUT`, &out)
	if err != nil || size != int64(out.Len()) || !strings.HasPrefix(out.String(), "HEDDLE BACKUP") || !strings.Contains(out.String(), "wool") {
		t.Errorf("got %d, %v and %q", size, err, &out)
	}
}

// exposed is a loopback listener that claims an address that other machines could reach.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 1} }

func TestServe(t *testing.T) {
	db, ctx := open(t, heddle.Config{}, `CREATE TABLE t (n int)`), t.Context()
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		return listener
	}
	wantCode(t, db.Serve(ctx, exposed{listen()}), "55000")

	listener, served := listen(), make(chan error)
	go func() { served <- db.Serve(ctx, listener) }()
	conn, err := pgx.Connect(ctx, "postgres://anyone@"+listener.Addr().String()+"?sslmode=disable")
	must(t, err)
	defer conn.Close(ctx)
	must(t, errorOf(conn.Exec(ctx, `INSERT INTO t VALUES ($1)`, 7)))
	want(t, db, 7, `TABLE t`)
	must(t, db.Close())
	must(t, <-served)
}

func BenchmarkPointQuery(b *testing.B) {
	db := open(b, heddle.Config{}, `CREATE TABLE t (id int PRIMARY KEY, name text);
		INSERT INTO t SELECT n, 'name ' || n FROM generate_series(0, 9999) AS n`)
	type row struct {
		ID   int
		Name string
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := heddle.QueryOne[row](b.Context(), db, `SELECT * FROM t WHERE id = $1`, i%10000); err != nil {
			b.Fatal(err)
		}
	}
}
