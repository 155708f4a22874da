package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/heddledb/heddle"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// exampleDB returns a database with two accounts.
func exampleDB(ctx context.Context) *heddle.DB {
	db, err := heddle.Open(heddle.Config{})
	check(err)
	_, err = db.Exec(ctx, `
		CREATE TABLE accounts (id int PRIMARY KEY, owner_name text, balance bigint NOT NULL CHECK (balance >= 0));
		INSERT INTO accounts VALUES (1, 'Ada', 100), (2, NULL, 50)`)
	check(err)
	return db
}

func Example() {
	ctx := context.Background()
	db, err := heddle.Open(heddle.Config{}) // in memory; set Dir to keep the data
	check(err)
	defer db.Close()
	_, err = db.Exec(ctx, `CREATE TABLE trades (symbol text, quantity int)`)
	check(err)

	type total struct {
		Symbol string
		Volume int
	}
	totals, err := heddle.Subscribe[total](ctx, db,
		`SELECT symbol, sum(quantity) AS volume FROM trades GROUP BY symbol`, heddle.SubscribeOptions{})
	check(err)
	defer totals.Close()

	for _, quantity := range []int{10, 5} {
		_, err = db.Exec(ctx, `INSERT INTO trades VALUES ($1, $2)`, "WOOL", quantity)
		check(err)
	}
	for commit, err := range totals.Commits(ctx) {
		check(err)
		for _, change := range commit.Changes {
			if fmt.Println(change.Op, change.Old, change.New); change.New.Volume == 15 {
				return
			}
		}
	}
	// Output:
	// insert { 0} {WOOL 10}
	// update {WOOL 10} {WOOL 15}
}

func ExampleQuery() {
	ctx := context.Background()
	db := exampleDB(ctx)
	defer db.Close()

	type account struct {
		Number    int `db:"id"`
		OwnerName *string
		Balance   int64
	}
	for a, err := range heddle.Query[account](ctx, db, `SELECT * FROM accounts WHERE balance > $1 ORDER BY id`, 0) {
		check(err)
		fmt.Println(a.Number, a.OwnerName != nil, a.Balance)
	}
	// Output:
	// 1 true 100
	// 2 false 50
}

func ExampleDB_Begin() {
	ctx := context.Background()
	db := exampleDB(ctx)
	defer db.Close()
	add, err := heddle.Prepare[int](ctx, db, `UPDATE accounts SET balance = balance + $2 WHERE id = $1 RETURNING balance`)
	check(err)

	tx, err := db.Begin(ctx, heddle.Serializable)
	check(err)
	defer tx.Rollback()
	from, err := add.QueryOne(ctx, tx, 1, -30)
	check(err)
	to, err := add.QueryOne(ctx, tx, 2, 30)
	check(err)
	check(tx.Commit())
	fmt.Println(from, to)
	// Output: 70 80
}

func ExampleDB_Exec_copy() {
	ctx := context.Background()
	db := exampleDB(ctx)
	defer db.Close()

	count, err := db.Exec(ctx, `COPY accounts FROM STDIN (FORMAT csv)`, strings.NewReader("3,Grace,7\n4,Edsger,0\n"))
	fmt.Println(count, err)
	// Output: 2 <nil>
}

func ExampleError() {
	ctx := context.Background()
	db := exampleDB(ctx)
	defer db.Close()

	_, err := db.Exec(ctx, `INSERT INTO accounts VALUES (1, 'Ada', 0)`)
	if failure, ok := errors.AsType[*heddle.Error](err); ok {
		fmt.Println(failure.Code, failure.Constraint)
	}
	// Output: 23505 accounts_pkey
}

// A listener may write back to the database. This one tops up accounts that are low, until none is.
func ExampleSubscription_Rows() {
	ctx := context.Background()
	db := exampleDB(ctx)
	defer db.Close()

	type account struct{ ID, Balance int }
	low, err := heddle.Subscribe[account](ctx, db,
		`SELECT id, balance FROM accounts WHERE balance < $1 ORDER BY id`, heddle.SubscribeOptions{KeepRows: true}, 120)
	check(err)
	defer low.Close()
	for _, err := range low.Commits(ctx) {
		check(err)
		if fmt.Println(low.Rows()); len(low.Rows()) == 0 {
			break
		}
		_, err = db.Exec(ctx, `UPDATE accounts SET balance = balance + 40 WHERE balance < 120`)
		check(err)
	}
	// Output:
	// [{1 100} {2 50}]
	// [{2 90}]
	// []
}

func ExampleNewLookup() {
	type Product struct {
		Name  string
		Cents int
	}
	find := func(_ context.Context, codes []string) (map[string]Product, error) {
		fmt.Println("looking up", codes)
		return map[string]Product{"tea": {"Green tea", 450}}, nil
	}
	ctx := context.Background()
	db, err := heddle.Open(heddle.Config{Lookups: map[string]heddle.Lookup{"products": heddle.NewLookup(find)}})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(ctx, `CREATE FOREIGN TABLE products (code text PRIMARY KEY, name text, cents int) FROM go WITH (max_age = '1 hour')`)
	if err != nil {
		log.Fatal(err)
	}

	for range 2 {
		for line, err := range heddle.Query[[]any](ctx, db, `
			SELECT code, name, cents FROM unnest(ARRAY['tea', 'air', 'tea']) code LEFT JOIN products USING (code)`) {
			fmt.Println(line, err)
		}
	}
	// Output:
	// looking up [tea air]
	// [tea Green tea 450] <nil>
	// [air <nil> <nil>] <nil>
	// [tea Green tea 450] <nil>
	// [tea Green tea 450] <nil>
	// [air <nil> <nil>] <nil>
	// [tea Green tea 450] <nil>
}

func ExampleListen() {
	ctx := context.Background()
	db, err := heddle.Open(heddle.Config{ManualClock: true})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(ctx, `CREATE STREAM payments (id int, step text)`); err != nil {
		log.Fatal(err)
	}

	stop, err := heddle.Listen(ctx, db, `
		SELECT r.id FROM PATTERN [every r=payments(step = 'requested') ->
			(timer:interval(15 min) and not payments(step = 'acknowledged', id = r.id))]`,
		func(alert heddle.Change[int], err error) { fmt.Println("not acknowledged:", alert.New, err) })
	if err != nil {
		log.Fatal(err)
	}
	defer stop()

	type Payment struct {
		ID   int
		Step string
	}
	payments, err := heddle.NewSender[Payment](ctx, db, "payments")
	if err != nil {
		log.Fatal(err)
	}
	if err := payments.Send(ctx, Payment{1, "requested"}, Payment{2, "requested"}, Payment{1, "acknowledged"}); err != nil {
		log.Fatal(err)
	}
	if err := db.AdvanceClock(ctx, 15*time.Minute); err != nil {
		log.Fatal(err)
	}
	// Output: not acknowledged: 2 <nil>
}
