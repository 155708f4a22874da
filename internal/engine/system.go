package engine

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// systemView is a table that the engine fills from its own state: before a statement reads it, and on each
// Sweep while a query is kept over it. Its first column is its key.
type systemView struct {
	id           catalog.ID // stored in the definitions that use the view; the next one is its index's
	schema, name string
	columns      []catalog.Column            // only ever added to, at the end
	rows         func(e *Engine) []value.Row // called without the lock
}

// The views whose rows are numbered by identify.
const (
	windowsID catalog.ID = 108
	matchesID catalog.ID = 110
)

var systemViews = []systemView{
	{100, catalog.HeddleSchema, "subscriptions", subscriptionColumns, withMerge((*Engine).subscriptionRows)},
	{102, catalog.HeddleSchema, "streams", streamColumns, (*Engine).streamRows},
	{104, catalog.HeddleSchema, "rules", ruleColumns, withMerge((*Engine).ruleRows)},
	{106, catalog.HeddleSchema, "rule_errors", errorColumns, withMerge((*Engine).errorRows)},
	{windowsID, catalog.HeddleSchema, "window_contents", windowColumns, (*Engine).windowRows},
	{matchesID, catalog.HeddleSchema, "partial_matches", matchColumns, (*Engine).matchRows},
	{150, catalog.HeddleSchema, "variables", variableColumns, (*Engine).variableRows},
	{160, catalog.HeddleSchema, "listeners", listenerColumns, (*Engine).listenerRows},
	{320, catalog.HeddleSchema, "connectors", connectorColumns, (*Engine).connectorRows},
	{nodesID, catalog.HeddleSchema, "nodes", nodeColumns, (*Engine).nodeRows},
	{partitionsID, catalog.HeddleSchema, "partitions", partitionColumns, (*Engine).partitionRows},
	{204, catalog.HeddleSchema, "writers", writerColumns, (*Engine).writerRows},
	{220, catalog.HeddleSchema, "clients", clientColumns, (*Engine).clientRows},
	{statisticsID, catalog.HeddleSchema, "statistics", statisticColumns, (*Engine).statisticRows},
	{224, catalog.HeddleSchema, "operators", operatorColumns, (*Engine).operatorRows},
	{310, catalog.HeddleSchema, "links", linkColumns, (*Engine).linkRows},
	{privilegesID, catalog.HeddleSchema, "privileges", privilegeColumns, (*Engine).privilegeRows},
}

func column(name string, base value.Base) catalog.Column {
	return catalog.Column{Name: name, Type: base.Type()}
}

func (e *Engine) createSystemViews() (relations []*catalog.Relation) {
	for _, v := range systemViews {
		key := catalog.Index{ID: v.id + 1, Unique: true, Parts: []catalog.IndexPart{{Slot: 0}}}
		r := &catalog.Relation{
			ID: v.id, Schema: v.schema, Name: v.name, Kind: catalog.SystemView,
			Columns: v.columns, Indexes: []catalog.Index{key},
		}
		r.Access = r.Giving(catalog.Public, catalog.Select)
		relations = append(relations, r)
	}
	relations = append(relations, pgcatalog.Relations()...)
	for _, r := range relations {
		if r.Kind == catalog.SystemView {
			e.tables[r.ID] = &stored{relation: r, rows: newSystemTable(r)}
		}
	}
	return append(relations, builtInTables...)
}

func newSystemTable(r *catalog.Relation) *table.Table {
	key := r.Indexes[0]
	return table.New(table.Layout{{ID: key.ID, Unique: true, Parts: columnParts(key.Parts)}})
}

// Describe returns one of the tables of package pgcatalog, under any catalog. The engine's own copy is for kept queries.
func Describe(c *catalog.Catalog, r *catalog.Relation) (table.Reader, error) {
	t := newSystemTable(r)
	for _, row := range pgcatalog.Rows(c, r.ID, true) {
		if _, err := t.Apply(table.Write{Row: row}); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Refresh brings a system view up to date. Commits go on meanwhile, so a long one changes in several steps.
func (e *Engine) Refresh(id catalog.ID) {
	rows := func(e *Engine) []value.Row { return e.identify(id, pgcatalog.Rows(e.Catalog(), id, false)) }
	if i := slices.IndexFunc(systemViews, func(v systemView) bool { return v.id == id }); i >= 0 {
		rows = systemViews[i].rows
	} else if !pgcatalog.Has(id) {
		return
	}
	e.refreshing.Lock()
	defer e.refreshing.Unlock()
	writes := writesBetween(e.Snapshot([]catalog.ID{id}).tables[id].rows, rows(e))
	inTurns(e, writes, func(turn []table.Write) error {
		e.stepped = time.Time{}
		defer e.flushTaps()
		defer e.step()
		return e.write(e.tables[id], turn)
	})
}

func (e *Engine) refreshWatched() {
	e.mu.RLock()
	watched := slices.DeleteFunc(e.blank.Relations(), func(r *catalog.Relation) bool {
		return r.Kind != catalog.SystemView || !e.graph.Watches(r.ID)
	})
	e.mu.RUnlock()
	for _, r := range watched {
		e.Refresh(r.ID)
	}
}

// identify numbers the rows of a system view that have no key of their own, and hold 0 in its place. A row keeps
// its number for as long as it stays the same, so that a subscriber is told only of those that come and go.
func (e *Engine) identify(id catalog.ID, rows []value.Row) (numbered []value.Row) {
	var values []value.Value
	withNumber := func(row value.Row, number int64) value.Row {
		values = row.AppendValues(values[:0])
		values[0] = value.Int(number)
		return value.Pack(values...)
	}
	copies := make(map[value.Row]int, len(rows))
	for _, row := range rows {
		copies[row]++
	}
	e.Snapshot([]catalog.ID{id}).tables[id].rows.Scan(0, table.Span{}, false, func(was value.Row) bool {
		if row := withNumber(was, 0); copies[row] > 0 {
			copies[row]--
			numbered = append(numbered, was)
		}
		return true
	})
	for _, row := range rows {
		if copies[row] > 0 {
			copies[row]--
			e.identified++
			numbered = append(numbered, withNumber(row, e.identified))
		}
	}
	return numbered
}

// writesBetween returns what turns a system view's table into the given rows, which are in the order of its key.
func writesBetween(old *table.Table, rows []value.Row) (writes []table.Write) {
	old.Scan(0, table.Span{}, false, func(was value.Row) bool {
		key := was.Get(0)
		for ; len(rows) > 0 && value.Compare(rows[0].Get(0), key) < 0; rows = rows[1:] {
			writes = append(writes, table.Write{Row: rows[0]})
		}
		if len(rows) == 0 || rows[0].Get(0) != key {
			writes = append(writes, table.Write{Key: string(value.AppendKey(nil, key))})
		} else if rows[0] == was {
			rows = rows[1:]
		}
		return true
	})
	for _, row := range rows {
		writes = append(writes, table.Write{Row: row})
	}
	return writes
}
