package heddle_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddledb/heddle"
)

func ExampleFunction() {
	type step struct{ State, X int64 }
	db, err := heddle.Open(heddle.Config{Routines: map[string]heddle.Routine{
		"domain": heddle.Function(func(address string) (string, error) {
			_, domain, _ := strings.Cut(address, "@")
			return domain, nil
		}),
		"xor": heddle.Function(func(s step) (int64, error) { return s.State ^ s.X, nil }),
	}})
	check(err)
	defer db.Close()
	ctx := context.Background()
	_, err = db.Exec(ctx, `
		CREATE FUNCTION domain_of(address text) RETURNS text IMMUTABLE STRICT LANGUAGE go AS 'domain';
		CREATE FUNCTION xor(state bigint, x bigint) RETURNS bigint IMMUTABLE STRICT LANGUAGE go AS 'xor';
		CREATE AGGREGATE parity(bigint) (STATE = bigint, INITIAL = 0, ADD = xor, REMOVE = xor, MERGE = xor);
		CREATE TABLE users (id bigint PRIMARY KEY, address text);
		CREATE MATERIALIZED VIEW domains AS SELECT domain_of(address), parity(id) FROM users GROUP BY 1;
		INSERT INTO users VALUES (3, 'ada@example.com'), (5, 'bob@example.com')`)
	check(err)
	row, err := heddle.QueryOne[[]any](ctx, db, `SELECT * FROM domains`)
	check(err)
	fmt.Println(row)
	// Output: [example.com 6]
}

var halving = map[string]heddle.Routine{
	"half": heddle.Function(func(n int) (int, error) {
		switch {
		case n < 0:
			panic("negative")
		case n == 1:
			return 0, &heddle.Error{Code: "22023", Message: "one"}
		case n%2 == 1:
			return 0, errors.New("odd")
		}
		return n / 2, nil
	}),
}

const halves = `
	CREATE FUNCTION half(int) RETURNS int IMMUTABLE LANGUAGE go AS 'half';
	CREATE TABLE t (n int);
	INSERT INTO t VALUES (2), (4);`

func TestAFunctionsFailureIsItsCallersAlone(t *testing.T) {
	db := open(t, heddle.Config{Routines: halving}, halves+`CREATE MATERIALIZED VIEW v AS SELECT sum(half(n)) FROM t`)
	for n, expected := range map[any]string{-2: "38000", 1: "22023", 3: "P0001", nil: "22004"} {
		run(t, db, `INSERT INTO t VALUES ($1)`, n)
		_, err := db.Exec(t.Context(), `SELECT * FROM v`)
		wantCode(t, err, expected)
		run(t, db, `DELETE FROM t WHERE n IS NOT DISTINCT FROM $1`, n)
		want(t, db, 3, `SELECT * FROM v`)
	}
	_, err := db.Exec(t.Context(), `CREATE FUNCTION half(date) RETURNS int LANGUAGE go AS 'half'`)
	wantCode(t, err, "42804")
	run(t, db, `CREATE FUNCTION undeclared(int) RETURNS int LANGUAGE go AS 'half'`)
	_, err = db.Exec(t.Context(), `CREATE MATERIALIZED VIEW w AS SELECT undeclared(n) FROM t`)
	wantCode(t, err, "0A000")
}

func TestAnIndexOnAFunctionIsUsed(t *testing.T) {
	db := open(t, heddle.Config{Routines: halving}, halves+`CREATE INDEX by_half ON t (half(n))`)
	var plan string
	for line, err := range heddle.Query[string](t.Context(), db, `EXPLAIN SELECT n FROM t WHERE half(n) = 2`) {
		must(t, err)
		plan += line
	}
	if !strings.Contains(plan, "Index Scan using by_half") {
		t.Error(plan)
	}
	want(t, db, 4, `SELECT n FROM t WHERE half(n) = 2`)
}

func TestOpeningNeedsTheFunctionsThatAreKept(t *testing.T) {
	for kind, definition := range map[string]string{
		"MATERIALIZED VIEW": "AS SELECT half(n) FROM t", "SUBSCRIPTION": "AS SELECT half(n) FROM t", "INDEX": "ON t (half(n))",
	} {
		with := heddle.Config{Dir: t.TempDir(), Routines: halving}
		without := heddle.Config{Dir: with.Dir}
		must(t, open(t, with, halves+"CREATE "+kind+" x "+definition).Close())
		if _, err := heddle.Open(without); code(err) != "42883" || !strings.Contains(err.Error(), `Go function "half"`) {
			t.Fatalf("%s: opening without the function gave %v", kind, err)
		}
		must(t, open(t, with, "DROP "+kind+" x").Close())

		db := open(t, without, "")
		want(t, db, 6, `SELECT sum(n) FROM t`)
		_, err := db.Exec(t.Context(), `SELECT half(2)`)
		wantCode(t, err, "42883")
		run(t, db, `DROP FUNCTION half`)
	}
}

func TestRestoreWithFunctions(t *testing.T) {
	var backup bytes.Buffer
	run(t, open(t, heddle.Config{Routines: halving}, halves+`
		CREATE UNIQUE INDEX ON t (half(n));
		CREATE FUNCTION add(s int, n int) RETURNS int LANGUAGE starlark AS 'return s * 10 + n';
		CREATE AGGREGATE digits(int) (STATE = int, INITIAL = 0, ADD = add);
		CREATE STREAM s (n int);
		CREATE MATERIALIZED VIEW v AS SELECT digits(half(n)) FROM s;
		INSERT INTO s VALUES (2), (4)`), `BACKUP TO STDOUT`, &backup)

	config := heddle.Config{Dir: filepath.Join(t.TempDir(), "data")}
	wantCode(t, heddle.Restore(config, bytes.NewReader(backup.Bytes())), "42883")
	config.Routines = halving
	must(t, heddle.Restore(config, bytes.NewReader(backup.Bytes())))
	wantCode(t, heddle.Restore(config, &backup), "55000")
	want(t, open(t, config, `INSERT INTO s VALUES (6)`), 123, `SELECT * FROM v`)
}
