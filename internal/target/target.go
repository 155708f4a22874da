// Package target owns the writing of rows from outside into one table or stream, by ordinary statements of a duty's
// session, so that constraints, triggers and partitions apply. It begins and commits nothing.
package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// maxStatements bounds the plans for rows that leave out ever new sets of columns.
const maxStatements = 256

// Writer writes some columns of a relation. Its methods are for use within a transaction of its session.
type Writer struct {
	Relation *catalog.Relation
	Columns  []catalog.Column
	Key      []int // the places in Columns of the primary key; nil unless it has one, and they have all of it

	session    *session.Session
	name       string // quoted
	statements map[string]*session.Prepared
}

// Row has a place for each of a writer's columns.
type Row struct {
	Values []value.Value
	Given  []bool
}

// New returns a writer of the columns that are wanted, of those that can be given a value.
func New(s *session.Session, r *catalog.Relation, wanted func(catalog.Column) bool) *Writer {
	w := &Writer{Relation: r, session: s, name: r.Quoted(), statements: map[string]*session.Prepared{}}
	for _, c := range r.Columns {
		if c.Name != "" && c.Generated == nil && wanted(c) {
			w.Columns = append(w.Columns, c)
		}
	}
	if r.Kind == catalog.Table && r.HasPrimaryKey() {
		for _, part := range r.Indexes[0].Parts {
			w.Key = append(w.Key, slices.IndexFunc(w.Columns, func(c catalog.Column) bool { return c.Name == r.Columns[part.Slot].Name }))
		}
	}
	if slices.Contains(w.Key, -1) {
		w.Key = nil
	}
	return w
}

// Current reports whether the relation is still defined as it was.
func (w *Writer) Current() bool { return w.session.Catalog().Relation(w.Relation.ID) == w.Relation }

// NewRow returns a row that has no column yet.
func (w *Writer) NewRow() Row {
	return Row{make([]value.Value, len(w.Columns)), make([]bool, len(w.Columns))}
}

// KeyOf returns the values of a row's primary key.
func (w *Writer) KeyOf(values []value.Value) []value.Value {
	key := make([]value.Value, len(w.Key))
	for i, place := range w.Key {
		key[i] = values[place]
	}
	return key
}

// Insert adds rows in their order. A column that is not given takes its default.
func (w *Writer) Insert(rows ...Row) error {
	for len(rows) > 0 {
		given := rows[0].Given
		p, err := w.statement('i', given, func() string {
			return fmt.Sprintf("COPY %s (%s) FROM STDIN", w.name, strings.Join(w.names(given), ", "))
		})
		if err != nil {
			return err
		}
		err = w.session.Supply(p, func(into []value.Value) bool {
			if len(rows) == 0 || !slices.Equal(rows[0].Given, given) {
				return false
			}
			rows[0].appendGiven(into[:0])
			rows = rows[1:]
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Upsert adds a row, or replaces the one that has its key. That one keeps the numbers that it has from sequences.
func (w *Writer) Upsert(row Row) error {
	_, err := w.run('p', row.Given, row.appendGiven(nil), func() string {
		names := w.names(row.Given)
		var parameters, key, assignments []string
		for i := range names {
			parameters = append(parameters, fmt.Sprint("$", i+1))
		}
		for place, c := range w.Columns {
			if name := sql.QuoteIdentifier(c.Name); slices.Contains(w.Key, place) {
				key = append(key, name)
			} else if c.Sequence == 0 || row.Given[place] && !c.Always {
				assignments = append(assignments, name+" = excluded."+name)
			}
		}
		action := "NOTHING"
		if assignments != nil {
			action = "UPDATE SET " + strings.Join(assignments, ", ")
		}
		return fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s) ON CONFLICT (%s) DO %s",
			w.name, strings.Join(names, ", "), strings.Join(parameters, ", "), strings.Join(key, ", "), action)
	})
	return err
}

// Update sets the given columns of the row that has a key, and reports whether there is one.
func (w *Writer) Update(key []value.Value, row Row) (bool, error) {
	count, err := w.run('u', row.Given, append(row.appendGiven(nil), key...), func() string {
		assignments := w.names(row.Given)
		for i := range assignments {
			assignments[i] += fmt.Sprint(" = $", i+1)
		}
		return "UPDATE " + w.name + " SET " + strings.Join(assignments, ", ") + w.whereKey(len(assignments))
	})
	return count > 0, err
}

// Delete removes the row that has a key, if there is one.
func (w *Writer) Delete(key []value.Value) error {
	_, err := w.run('d', nil, key, func() string { return "DELETE FROM " + w.name + w.whereKey(0) })
	return err
}

// Truncate removes every row.
func (w *Writer) Truncate() error {
	_, err := w.run('t', nil, nil, func() string { return "TRUNCATE " + w.name })
	return err
}

// Scan yields the writer's columns of every row.
func (w *Writer) Scan(yield func([]value.Value) error) error {
	all := slices.Repeat([]bool{true}, len(w.Columns))
	p, err := w.statement('s', nil, func() string { return "SELECT " + strings.Join(w.names(all), ", ") + " FROM " + w.name })
	if err == nil {
		_, err = w.session.Run(p, nil, yield)
	}
	return err
}

func (w *Writer) run(verb byte, given []bool, args []value.Value, text func() string) (int64, error) {
	p, err := w.statement(verb, given, text)
	if err != nil {
		return 0, err
	}
	return w.session.Run(p, args, nil)
}

// statement prepares the text, unless it has before. The types of its parameters follow from the columns that they meet.
func (w *Writer) statement(verb byte, given []bool, text func() string) (*session.Prepared, error) {
	name := append(make([]byte, 0, 64), verb)
	for _, is := range given {
		if name = append(name, '0'); is {
			name[len(name)-1] = '1'
		}
	}
	if p := w.statements[string(name)]; p != nil {
		return p, nil
	}
	p, err := w.session.Statement(text())
	if err != nil {
		return nil, err
	} else if len(w.statements) == maxStatements {
		clear(w.statements)
	}
	w.statements[string(name)] = p
	return p, nil
}

func (w *Writer) names(given []bool) (names []string) {
	for place, c := range w.Columns {
		if given[place] {
			names = append(names, sql.QuoteIdentifier(c.Name))
		}
	}
	return names
}

// whereKey returns a clause whose parameters come after so many others.
func (w *Writer) whereKey(after int) string {
	tests := make([]string, len(w.Key))
	for i, place := range w.Key {
		tests[i] = fmt.Sprint(sql.QuoteIdentifier(w.Columns[place].Name), " = $", after+i+1)
	}
	return " WHERE " + strings.Join(tests, " AND ")
}

func (r Row) appendGiven(values []value.Value) []value.Value {
	for place, v := range r.Values {
		if r.Given[place] {
			values = append(values, v)
		}
	}
	return values
}
