package flow_test

import (
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// expendable is a watcher that may be given up.
type expendable struct {
	*watcher
	cause error
}

func (e *expendable) GiveUp(cause error) { e.cause = cause }

const (
	product    = "SELECT count(*) FROM orders, fills"
	manyOrders = "INSERT INTO orders SELECT g, 0, 0, '' FROM generate_series(1, 300) g"
	manyFills  = "INSERT INTO fills SELECT id, id, 2 FROM orders"
)

// crowded returns an empty market that has no room to spare.
func crowded(t *testing.T) *world {
	w := market(t, 0)
	w.graph.Room = func() error { return sqlerr.New(sqlerr.OutOfMemory, "out of memory") }
	return w
}

func (w *world) attachExpendable(text string) *expendable {
	e := &expendable{watcher: w.prepare(text, nil)}
	e.kept = w.graph.Attach(e.query)
	w.must(e.kept.Build(unchecked))
	return e
}

func (e *expendable) start() { e.rows = tally(e.read(e.kept.Start(e))) }

func TestAnOverrunEndsStartedAndBuildingQueriesAndLeavesNothing(t *testing.T) {
	w := crowded(t)
	started := w.attachExpendable(product)
	started.start()
	sharing := w.attachExpendable(product + " HAVING count(*) > 1")
	behind := w.attachExpendable("SELECT max(qty + price) FROM orders, fills WHERE qty + price > 0")
	w.exec(manyOrders, manyFills)
	if !sqlerr.Is(started.cause, sqlerr.OutOfMemory) {
		t.Error(started.cause)
	}
	afresh := w.watch(product)
	for _, e := range []*expendable{sharing, behind} {
		if e.kept.Start(e); !sqlerr.Is(e.kept.Err(), sqlerr.OutOfMemory) {
			t.Error(e.text, e.kept.Err())
		}
		e.kept.Detach()
	}
	w.exec("DELETE FROM fills WHERE id = 1")
	afresh.expect("89700")
	if afresh.kept.Detach(); w.graph.Nodes() != 0 {
		t.Error("operators are left")
	}
}

func TestAnOperatorFinishesForAQueryThatIsNotExpendable(t *testing.T) {
	w := crowded(t)
	kept, other := w.watch(product), w.attachExpendable(product)
	other.start()
	w.exec(manyOrders, manyFills)
	kept.expect("90000")
	other.expect("90000")
}
