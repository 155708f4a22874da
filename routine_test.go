package heddle_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

type stock struct {
	Item string
	Qty  int
}

func TestTriggerInGoSeesEveryWayIn(t *testing.T) {
	ctx := t.Context()
	tidy := heddle.Trigger(func(ctx context.Context, tx heddle.Querier, w *heddle.Write[stock]) error {
		switch w.New.Qty {
		case -1:
			return errors.New("negative")
		case -2:
			return &heddle.Error{Code: "23514", Message: "more so"}
		case -3:
			panic("most")
		case 0:
			w.Skip()
			return nil
		}
		if _, err := tx.Exec(ctx, "INSERT INTO calls VALUES ($1)", fmt.Sprint(w.Table, " ", w.Op, " ", w.Old.Qty, " ", w.New.Qty)); err != nil {
			return err
		}
		return w.Set("item", strings.ToUpper(w.New.Item))
	})
	db := open(t, heddle.Config{Routines: map[string]heddle.Routine{"tidy": tidy}}, `
		CREATE TABLE calls (what text); CREATE TABLE stock (item text, gone int, qty int); ALTER TABLE stock DROP gone;
		CREATE STREAM arrivals (item text, qty int); CREATE MATERIALIZED VIEW arrived AS SELECT item FROM arrivals#length(9);
		CREATE FUNCTION tidy() RETURNS trigger LANGUAGE go AS 'tidy';
		CREATE TRIGGER tidy BEFORE INSERT OR UPDATE ON stock FOR EACH ROW EXECUTE FUNCTION tidy()`)
	sender, err := heddle.NewSender[stock](ctx, db, "arrivals")
	must(t, err)
	must(t, sender.Send(ctx, stock{"early", 1}))
	run(t, db, "CREATE TRIGGER tidy BEFORE INSERT ON arrivals FOR EACH ROW EXECUTE FUNCTION tidy()")
	must(t, sender.Send(ctx, stock{"late", 2}))
	want(t, db, "LATE early", "SELECT string_agg(item, ' ' ORDER BY item) FROM arrived")

	run(t, db, "COPY stock FROM STDIN", strings.NewReader("nut\t3\nair\t0\n"))
	run(t, db, "UPDATE stock SET qty = 4")
	for qty, expected := range map[int]string{-1: "P0001", -2: "23514", -3: "38000"} {
		wantCode(t, errorOf(db.Exec(ctx, "INSERT INTO stock VALUES ('fine', 9), ('bad', $1)", qty)), expected)
	}
	want(t, db, stock{"NUT", 4}, "TABLE stock")
	want(t, db, "arrivals insert 0 2, stock insert 0 3, stock update 3 4", "SELECT string_agg(what, ', ' ORDER BY what) FROM calls")
}

func TestProcedureInGo(t *testing.T) {
	ctx := t.Context()
	var leaked heddle.Querier
	db := open(t, heddle.Config{Routines: map[string]heddle.Routine{
		"add": heddle.Procedure(func(ctx context.Context, tx heddle.Querier, s stock) (int, error) {
			if leaked = tx; s.Qty == 0 {
				return heddle.QueryOne[int](ctx, tx, "SELECT sum(qty) FROM stock WHERE item = $1", s.Item)
			} else if _, err := tx.Exec(ctx, "INSERT INTO stock VALUES ($1, $2)", s.Item, s.Qty); err != nil {
				return 0, err
			}
			return heddle.QueryOne[int](ctx, tx, "CALL add($1, $2)", s.Item, s.Qty-1)
		}),
		"careless": heddle.Procedure(func(ctx context.Context, tx heddle.Querier, statement string) (any, error) {
			brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			defer cancel()
			if !strings.Contains(statement, "pg_sleep") {
				brief = ctx
			}
			_, _ = tx.Exec(ctx, "DELETE FROM stock")
			_, _ = tx.Exec(brief, statement)
			return nil, nil
		}),
	}}, `CREATE TABLE stock (item text, qty int);
		CREATE PROCEDURE add(item text, qty int) RETURNS int LANGUAGE go AS 'add';
		CREATE PROCEDURE careless(statement text) LANGUAGE go AS 'careless'`)
	want(t, db, 6, "CALL add('nut', 3)")
	wantCode(t, errorOf(leaked.Exec(ctx, "DELETE FROM stock")), "25P01")
	for statement, expected := range map[string]string{"SELECT 1 / 0": "22012", "SELEC": "42601", "COMMIT": "0A000", "SELECT pg_sleep(600)": "57014"} {
		wantCode(t, errorOf(db.Exec(ctx, "CALL careless($1)", statement)), expected)
	}
	want(t, db, 3, "SELECT count(*) FROM stock")
	wantCode(t, errorOf(db.Exec(ctx, "CREATE FUNCTION f() RETURNS trigger LANGUAGE go AS 'add'")), "42883")

	var total int
	must(t, connect(t, db).QueryRow(ctx, "CALL add(item, $1) ON stock WHERE qty > $2 REDUCE max", 1, 1).Scan(&total))
	if total != 8 {
		t.Errorf("two more calls over the wire came to %d", total)
	}
}

func ExampleTrigger() {
	ctx := context.Background()
	type order struct{ ID, Qty int }
	heard := make(chan order)
	db, err := heddle.Open(heddle.Config{Routines: map[string]heddle.Routine{
		"cap": heddle.Trigger(func(_ context.Context, _ heddle.Querier, w *heddle.Write[order]) error {
			return w.Set("qty", min(w.New.Qty, 100))
		}),
		"ship": heddle.Trigger(func(_ context.Context, _ heddle.Querier, w *heddle.Write[order]) error {
			heard <- w.New
			return nil
		}),
	}})
	if err != nil {
		panic(err)
	}
	defer db.Close()
	_, err = db.Exec(ctx, `CREATE TABLE orders (id int PRIMARY KEY, qty int);
		CREATE FUNCTION cap() RETURNS trigger LANGUAGE go AS 'cap';
		CREATE FUNCTION ship() RETURNS trigger LANGUAGE go AS 'ship';
		CREATE TRIGGER cap BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION cap();
		CREATE LISTENER ship AFTER INSERT ON orders EXECUTE FUNCTION ship()`)
	if err == nil {
		_, err = db.Exec(ctx, "INSERT INTO orders VALUES (1, 250)")
	}
	if err != nil {
		panic(err)
	}
	fmt.Println(<-heard)
	// Output: {1 100}
}
