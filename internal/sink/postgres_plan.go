package sink

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/value"
)

// write is what is done to one row of the remote table.
type write struct {
	change
	key   [][]byte        // of a stray row, as the server gave it
	cause *pgconn.PgError // once it has been refused
}

// plan returns the writes for what is held. Each event is one. A relation has one for each key, and the deletes go first,
// to make room in other unique indexes.
func (w *writer) plan(ctx context.Context) (writes []write, err error) {
	events := w.Relation.Connector.Events
	places, reset := map[string]int{}, change{}
	for _, c := range w.held {
		switch {
		case c.op == feed.Reset && !events:
			clear(places)
			writes, reset = nil, c
		case !c.isRow():
		case events:
			writes = append(writes, write{change: c})
		case c.op != feed.Delete || w.Deletes:
			key := w.form.keyOf(c.image())
			if place, seen := places[key]; seen {
				writes[place].change = c
			} else {
				places[key], writes = len(writes), append(writes, write{change: c})
			}
		}
	}
	var deletes []write
	if reset.op != "" && w.Deletes {
		if deletes, err = w.strays(ctx, places, reset.position); err != nil {
			return nil, err
		}
	}
	writes = slices.DeleteFunc(writes, func(one write) bool {
		if one.op == feed.Delete {
			deletes = append(deletes, one)
		}
		return one.op == feed.Delete
	})
	return append(deletes, writes...), nil
}

// strays returns deletes for the table's rows whose keys are not known. Emptying the table instead would set off its
// foreign keys and triggers for rows that stay.
func (w *writer) strays(ctx context.Context, known map[string]int, position string) (deletes []write, err error) {
	columns := w.Relation.Columns
	values := make([]value.Value, len(columns))
	err = w.query(ctx, func(key [][]byte) {
		sound := true
		for i, slot := range w.form.key {
			if values[slot] = value.Null; key[i] != nil {
				v, err := value.ParseText(string(key[i]), columns[slot].Type, time.UTC)
				values[slot], sound = v, sound && err == nil
			}
		}
		row := value.Pack(values...)
		if _, found := known[w.form.keyOf(row)]; !found || !sound {
			stray := write{change: change{op: feed.Delete, old: row, position: position}, key: make([][]byte, len(key))}
			for i := range key {
				stray.key[i] = bytes.Clone(key[i])
			}
			deletes = append(deletes, stray)
		}
	}, w.form.selectKeys)
	if err == nil && len(deletes) > 0 && w.theirs.ID == "" && !w.Overwrite {
		return nil, fmt.Errorf("%s has rows that the sink's query lacks (%d); set overwrite = true to delete them, or deletes = false to keep them",
			w.table, len(deletes))
	}
	return deletes, err
}

// forms are the statements for one table.
type forms struct {
	columns  []catalog.Column
	all, key []int

	insert, upsert, remove, selectKeys string
	// removeAlike is for a key that no unique index could find: one that has a NULL, or no column.
	removeAlike string
}

func newForms(table string, r *catalog.Relation) forms {
	f := forms{columns: r.Columns, key: r.Connector.Key}
	var others []int
	for slot := range r.Columns {
		if f.all = append(f.all, slot); !slices.Contains(f.key, slot) {
			others = append(others, slot)
		}
	}
	// In a pattern, the first argument is a column's name, and the second its number in the list.
	list := func(slots []int, pattern, separator string) string {
		parts := make([]string, len(slots))
		for i, slot := range slots {
			parts[i] = fmt.Sprintf(pattern, pgx.Identifier{r.Columns[slot].Name}.Sanitize(), i+1)
		}
		return strings.Join(parts, separator)
	}
	f.insert = fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", table, list(f.all, "%[1]s", ", "), list(f.all, "$%[2]d", ", "))
	action := "NOTHING"
	if others != nil {
		action = "UPDATE SET " + list(others, "%[1]s = excluded.%[1]s", ", ")
	}
	f.upsert = fmt.Sprintf("%s ON CONFLICT (%s) DO %s", f.insert, list(f.key, "%[1]s", ", "), action)
	f.remove = "DELETE FROM " + table + " WHERE " + list(f.key, "%s = $%d", " AND ")
	f.removeAlike = "DELETE FROM " + table + " WHERE true" + list(f.key, " AND %s IS NOT DISTINCT FROM $%d", "")
	f.selectKeys = "SELECT " + list(f.key, "%[1]s", ", ") + " FROM " + table
	return f
}

func (f *forms) keyOf(row value.Row) string {
	var key []byte
	for _, slot := range f.key {
		key = value.AppendKey(key, row.Get(slot))
	}
	return string(key)
}

func (f *forms) statements(writes []write) (all []statement) {
	for _, w := range writes {
		key := w.key
		if key == nil {
			key = f.args(w.image(), f.key)
		}
		indexed := len(key) > 0 && !slices.ContainsFunc(key, func(part []byte) bool { return part == nil })
		switch {
		case f.key == nil:
			all = append(all, statement{f.insert, f.args(w.row, f.all)})
		case w.op == feed.Delete && indexed:
			all = append(all, statement{f.remove, key})
		case w.op == feed.Delete:
			all = append(all, statement{f.removeAlike, key})
		case indexed:
			all = append(all, statement{f.upsert, f.args(w.row, f.all)})
		default:
			all = append(all, statement{f.removeAlike, key}, statement{f.insert, f.args(w.row, f.all)})
		}
	}
	return all
}

func (f *forms) args(row value.Row, slots []int) [][]byte {
	args := make([][]byte, len(slots))
	for i, slot := range slots {
		if v := row.Get(slot); !v.IsNull() {
			args[i] = value.AppendText([]byte{}, v, f.columns[slot].Type, time.UTC)
		}
	}
	return args
}
