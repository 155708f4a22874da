package flow_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/schema"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// world is an engine, whose graph keeps its materialized views, and a second graph that a test drives by
// hand. That one takes a step only when told to, so any number of commits can be made one batch.
type world struct {
	testing.TB
	engine *engine.Engine
	txn    *txn.Txn
	log    [][]byte

	graph    *flow.Graph
	catalog  *catalog.Catalog // as of the last step, like snapshot
	snapshot *engine.Snapshot
	scanned  atomic.Int64 // rows that graph has read from tables
}

var searchPath = []string{"public"}

func newWorld(t testing.TB, setup ...string) *world {
	w := &world{TB: t}
	w.graph = flow.NewGraph(w)
	w.restart()
	w.exec(setup...)
	return w
}

func (w *world) must(err error) {
	if err != nil {
		w.Helper()
		w.Fatal(err)
	}
}

// restart replaces the engine with one that has replayed the log.
func (w *world) restart() {
	w.engine = engine.New(engine.Config{Now: time.Now})
	w.txn = txn.NewManager(w.engine, w, memory.NewGauge(0)).New()
	for _, record := range w.log {
		c, err := engine.Decode(record)
		w.must(err)
		w.must(w.engine.Apply(c))
	}
}

func (w *world) Append(c *engine.Commit, done func(error)) error {
	record, err := c.Encode()
	w.must(err)
	w.log = append(w.log, record)
	err = w.engine.Apply(c)
	if err != nil {
		w.Fatal(err, sqlerr.From(err).Detail)
	}
	done(nil)
	return nil
}

func (w *world) parse(text string) sql.Statement {
	statements, err := sql.Parse(text)
	w.must(err)
	return statements[0]
}

func (w *world) bind(text string, params ...value.Type) *plan.Statement {
	s, err := bind.Context{Catalog: w.txn.Catalog(), Path: searchPath, Zone: time.UTC, Params: params}.Statement(w.parse(text))
	if err != nil {
		w.Fatalf("%s\n%v", text, err)
	}
	return s
}

func (w *world) run(s *plan.Statement, in query.Input, yield func([]value.Value) error) (int64, error) {
	var st txn.Statement
	w.must(w.txn.Begin(w.Context(), &st, txn.Needs{Catalog: w.txn.Catalog(), Reads: s.Reads, Writes: s.Writes}))
	defer st.End()
	in.Zone, in.Source, in.Store = time.UTC, &st, &st
	return query.Compile(rewrite.Physical(rewrite.Logical(s, time.UTC), w.engine.Len)).Run(in, yield)
}

// commit runs statements as one transaction.
func (w *world) commit(statements ...string) (err error) {
	editor := schema.Editor{Context: w.Context(), Txn: w.txn, Path: searchPath, Zone: time.UTC, Notice: func(*sqlerr.Error) {}}
	editor.Run = func(bindWith func(bind.Context) (*plan.Statement, error), supply, yield func([]value.Value) error) (int64, error) {
		s, err := bindWith(bind.Context{Catalog: w.txn.Catalog(), Path: searchPath, Zone: time.UTC})
		w.must(err)
		return w.run(s, query.Input{Supply: supply}, yield)
	}
	for _, text := range statements {
		if slices.Contains([]string{"CREATE", "ALTER", "DROP", "TRUNCATE"}, strings.Fields(text)[0]) {
			_, err = editor.Execute(w.parse(text))
		} else {
			_, err = w.run(w.bind(text), query.Input{}, nil)
		}
		if err != nil {
			w.txn.Rollback()
			return fmt.Errorf("%s: %w", text, err)
		}
	}
	return w.txn.Commit()
}

// exec commits each statement, and then takes a step.
func (w *world) exec(statements ...string) {
	w.Helper()
	for _, text := range statements {
		w.must(w.commit(text))
	}
	w.step()
}

// once returns the rows of a query, run once.
func (w *world) once(s *plan.Statement, params []value.Value) (rows []value.Row, err error) {
	defer w.txn.Rollback()
	_, err = w.run(s, query.Input{Params: params}, func(row []value.Value) error {
		rows = append(rows, value.Pack(row...))
		return nil
	})
	return rows, err
}

// advance moves the tables that the graph sees on to the engine's, and returns the difference.
func (w *world) advance() (changes []flow.TableChanges) {
	nets := map[catalog.ID]*table.Net{}
	add := func(weight int) {
		for _, r := range w.catalog.Relations() {
			if w.graph.Watches(r.ID) {
				if nets[r.ID] == nil {
					nets[r.ID] = new(table.Net)
				}
				w.rows(r.ID).Scan(0, table.Span{}, false, func(row value.Row) bool {
					nets[r.ID].Add(table.Change{Row: row, Weight: weight})
					return true
				})
			}
		}
	}
	if w.catalog != nil {
		add(-1)
	}
	w.catalog, w.snapshot = w.engine.Catalog(), w.engine.SnapshotAll()
	add(1)
	for _, id := range slices.Sorted(maps.Keys(nets)) {
		changes = append(changes, flow.TableChanges{ID: id, Changes: asUpdates(nets[id].Changes())})
	}
	return changes
}

// asUpdates puts the old and the new row of an update together, as a commit does. Every table here begins with its key.
func asUpdates(changes []table.Change) []table.Change {
	slices.SortStableFunc(changes, func(a, b table.Change) int {
		return 4*value.Compare(a.Row.Get(0), b.Row.Get(0)) + a.Weight - b.Weight
	})
	return changes
}

func (w *world) step() { w.graph.Step(w.advance()) }

func (w *world) rows(id catalog.ID) *table.Table {
	rows, err := w.snapshot.Table(w.catalog.Relation(id))
	w.must(err)
	return rows
}

func (w *world) Relation(id catalog.ID) *catalog.Relation { return w.catalog.Relation(id) }
func (w *world) Table(id catalog.ID) table.Reader         { return w.Snapshot(id) }
func (w *world) Snapshot(id catalog.ID) table.Reader      { return counted{w.rows(id), &w.scanned} }

type counted struct {
	table.Reader
	rows *atomic.Int64
}

func (c counted) Scan(index int, span table.Span, reverse bool, yield func(value.Row) bool) {
	c.Reader.Scan(index, span, reverse, func(row value.Row) bool {
		c.rows.Add(1)
		return yield(row)
	})
}
