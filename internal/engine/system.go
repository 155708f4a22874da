package engine

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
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
	{nodesID, catalog.HeddleSchema, "nodes", nodeColumns, (*Engine).nodeRows},
	{partitionsID, catalog.HeddleSchema, "partitions", partitionColumns, (*Engine).partitionRows},
	{204, catalog.HeddleSchema, "writers", writerColumns, (*Engine).writerRows},
	{220, catalog.HeddleSchema, "clients", clientColumns, (*Engine).clientRows},
	{statisticsID, catalog.HeddleSchema, "statistics", statisticColumns, (*Engine).statisticRows},
	{224, catalog.HeddleSchema, "operators", operatorColumns, (*Engine).operatorRows},
	{privilegesID, catalog.HeddleSchema, "privileges", privilegeColumns, (*Engine).privilegeRows},
	{policiesID, catalog.PostgresSchema, "pg_policies", policyColumns, (*Engine).policyRows},
	{1260, catalog.PostgresSchema, "pg_roles", roleColumns, (*Engine).roleRows},
	{1247, catalog.PostgresSchema, "pg_type", typeColumns, (*Engine).typeRows},
	{2615, catalog.PostgresSchema, "pg_namespace", namespaceColumns, (*Engine).namespaceRows},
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
		layout := table.Layout{{ID: key.ID, Unique: true, Parts: columnParts(key.Parts)}}
		e.tables[r.ID] = &stored{relation: r, rows: table.New(layout)}
		relations = append(relations, r)
	}
	return relations
}

// Refresh brings a system view up to date. Commits go on meanwhile, so a long one changes in several steps.
func (e *Engine) Refresh(id catalog.ID) {
	i := slices.IndexFunc(systemViews, func(v systemView) bool { return v.id == id })
	if i < 0 {
		return
	}
	e.refreshing.Lock()
	defer e.refreshing.Unlock()
	writes := writesBetween(e.Snapshot([]catalog.ID{id}).tables[id].rows, systemViews[i].rows(e))
	inTurns(e, writes, func(turn []table.Write) error {
		e.stepped = time.Time{}
		defer e.flushTaps()
		defer e.step()
		return e.write(e.tables[id], turn)
	})
}

func (e *Engine) refreshWatched() {
	for _, v := range systemViews {
		e.mu.RLock()
		watched := e.graph.Watches(v.id)
		e.mu.RUnlock()
		if watched {
			e.Refresh(v.id)
		}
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
