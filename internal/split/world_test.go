package split_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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

const partitions = 3

// world is an unpartitioned database, and copies of its rows: all in one site, and spread over others as if some
// relations were partitioned.
type world struct {
	testing.TB
	engine *engine.Engine
	txn    *txn.Txn
	keys   map[string][]string // of the relations that count as partitioned

	whole *site
	parts [1 + partitions]*site
	now   int64
}

// site is some tables, and the queries that are kept over them.
type site struct {
	*flow.Graph
	relations map[catalog.ID]*catalog.Relation
	tables    map[catalog.ID]*table.Table
}

var searchPath = []string{"public"}

func newWorld(t testing.TB, keys map[string][]string, setup ...string) *world {
	w := &world{TB: t, engine: engine.New(engine.Config{Now: time.Now}), keys: keys}
	w.txn = txn.NewManager(w.engine, w, memory.NewGauge(0)).New()
	for _, text := range setup {
		w.must(w.commit(text))
	}
	w.whole = w.newSite(w.engine.Catalog().Relations()...)
	for i := range w.parts {
		w.parts[i] = w.newSite(w.engine.Catalog().Relations()...)
	}
	w.spread()
	return w
}

func (w *world) newSite(relations ...*catalog.Relation) *site {
	s := &site{relations: map[catalog.ID]*catalog.Relation{}, tables: map[catalog.ID]*table.Table{}}
	s.Graph = flow.NewGraph(s)
	s.Advance(s.Clock, w.now)
	for _, r := range relations {
		if r.Stored() {
			layout, err := engine.LayoutOf(w.engine.Catalog(), r)
			w.must(err)
			s.relations[r.ID], s.tables[r.ID] = r, table.New(layout)
		}
	}
	return s
}

func (s *site) Relation(id catalog.ID) *catalog.Relation { return s.relations[id] }
func (s *site) Table(id catalog.ID) table.Reader         { return s.tables[id] }
func (s *site) Snapshot(id catalog.ID) table.Reader      { return s.tables[id].Snapshot() }

// write takes one step for writes to any tables.
func (s *site) write(t testing.TB, writes map[catalog.ID][]table.Write) {
	var step []flow.TableChanges
	for _, id := range slices.Sorted(maps.Keys(writes)) {
		var net table.Net
		for _, w := range writes[id] {
			old, err := s.tables[id].Apply(w)
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range []table.Change{{Row: value.Row(old.Get()), Weight: -1}, {Row: w.Row, Weight: 1}} {
				if c.Row != "" {
					net.Add(c)
				}
			}
		}
		step = append(step, flow.TableChanges{ID: id, Changes: net.Changes()})
	}
	s.Step(step)
}

func (s *site) advance(to int64) {
	for s.Advance(s.Clock, to) {
	}
}

// source is a site as a query.Source.
type source struct{ *site }

func (s source) Table(id catalog.ID) (table.Reader, error) { return s.tables[id], nil }
func (source) Check() error                                { return nil }

func (w *world) must(err error) {
	if err != nil {
		w.Helper()
		w.Fatal(err)
	}
}

func (w *world) Append(c *engine.Commit, done func(error)) error {
	w.must(w.engine.Apply(c))
	done(nil)
	return nil
}

func (w *world) parse(text string) sql.Statement {
	statements, err := sql.Parse(text)
	w.must(err)
	return statements[0]
}

func (w *world) bind(text string, kept bool) *plan.Statement {
	s, err := bind.Context{Catalog: w.txn.Catalog(), Path: searchPath, Zone: time.UTC, Kept: kept}.Statement(w.parse(text))
	if err != nil {
		w.Fatalf("%s\n%v", text, err)
	}
	return s
}

// partition marks the scans of a fresh plan.
func (w *world) partition(s *plan.Statement) *plan.Statement {
	plan.Walk(s.Root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok {
			scan.Relation = scan.Relation.Clone()
			scan.Relation.Partitioning = w.partitioning(scan.Relation)
		}
	})
	return s
}

func (w *world) partitioning(r *catalog.Relation) *catalog.Partitioning {
	if w.keys[r.Name] == nil {
		return nil
	}
	p := new(catalog.Partitioning)
	for _, name := range w.keys[r.Name] {
		p.Slots = append(p.Slots, r.Slot(name))
	}
	return p
}

func (w *world) home(r *catalog.Relation, row value.Row) *site {
	if p := w.partitioning(r); p != nil {
		return w.parts[p.Of(partitions, row)]
	}
	return w.parts[0]
}

func (w *world) define(text string) error {
	editor := schema.Editor{Context: w.Context(), Txn: w.txn, Path: searchPath, Zone: time.UTC, Notice: func(*sqlerr.Error) {}}
	editor.Run = func(func(bind.Context) (*plan.Statement, error), func([]value.Value) error, func([]value.Value) error) (int64, error) {
		return 0, nil
	}
	_, err := editor.Execute(w.parse(text))
	return err
}

func (w *world) commit(text string) (err error) {
	if strings.HasPrefix(text, "CREATE") {
		err = w.define(text)
	} else {
		s := w.bind(text, false)
		var st txn.Statement
		w.must(w.txn.Begin(w.Context(), &st, txn.Needs{Catalog: w.txn.Catalog(), Reads: s.Reads, Writes: s.Writes}))
		_, err = query.Compile(rewrite.Logical(s, time.UTC)).Run(query.Input{Zone: time.UTC, Source: &st, Store: &st}, nil)
		st.End()
	}
	if err != nil {
		w.txn.Rollback()
		return fmt.Errorf("%s: %w", text, err)
	}
	return w.txn.Commit()
}

// spread brings the sites' tables up to the engine's, each in one step.
func (w *world) spread() {
	writes, snapshot := map[*site]map[catalog.ID][]table.Write{}, w.engine.SnapshotAll()
	for _, r := range w.engine.Catalog().Relations() {
		if r.Kind != catalog.Table {
			continue
		}
		add := func(row value.Row, write table.Write) {
			for _, s := range []*site{w.whole, w.home(r, row)} {
				if writes[s] == nil {
					writes[s] = map[catalog.ID][]table.Write{}
				}
				writes[s][r.ID] = append(writes[s][r.ID], write)
			}
		}
		for _, row := range rowsOf(w.whole.tables[r.ID]) {
			var key []byte
			for _, part := range r.Indexes[0].Parts {
				key = value.AppendKey(key, row.Get(part.Slot))
			}
			add(row, table.Write{Key: string(key)})
		}
		latest, err := snapshot.Table(r)
		w.must(err)
		for _, row := range rowsOf(latest) {
			add(row, table.Write{Row: row})
		}
	}
	for _, s := range append(w.parts[:], w.whole) {
		s.write(w, writes[s])
	}
}

func rowsOf(t table.Reader) (rows []value.Row) {
	t.Scan(0, table.Span{}, false, func(row value.Row) bool {
		rows = append(rows, row)
		return true
	})
	return rows
}

// runOnce returns the rows of a statement that has had the logical rewrites.
func runOnce(s *plan.Statement, in query.Input) (rows []value.Row, err error) {
	in.Zone = time.UTC
	_, err = query.Compile(rewrite.Physical(s, func(catalog.ID) int { return 10 })).Run(in, func(row []value.Value) error {
		rows = append(rows, value.Pack(row...))
		return nil
	})
	return rows, err
}
