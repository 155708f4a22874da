package pgsource

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/target"
	"github.com/heddledb/heddle/internal/value"
)

// mirror is the copy of a table. It is written in the columns that both have.
type mirror struct {
	*target.Writer
	from   *table
	places []int // of the writer's columns among PostgreSQL's
}

// bind finds the copy of each table.
func (s *source) bind() error {
	s.mirrors = nil
	for i, from := range s.layout.Tables {
		r := s.Tables[i].copyIn(s.session.Catalog())
		if r == nil {
			return fmt.Errorf("the copy of %s has been dropped", from)
		}
		m := &mirror{from: from, Writer: target.New(s.session, r, func(c catalog.Column) bool { return from.place(c.Name) >= 0 })}
		var key []string
		for place, c := range m.Columns {
			if m.places = append(m.places, from.place(c.Name)); slices.Contains(m.Key, place) {
				key = append(key, c.Name)
			}
		}
		if slices.Sort(key); !slices.Equal(key, slices.Sorted(slices.Values(from.Key))) {
			return fmt.Errorf("to be a copy of PostgreSQL's %s, %s %q must be a table with the primary key (%s)",
				from, r.Kind, r.Name, strings.Join(from.Key, ", "))
		}
		s.mirrors = append(s.mirrors, m)
	}
	return nil
}

func (t *table) place(name string) int {
	return slices.IndexFunc(t.Columns, func(c column) bool { return c.Name == name })
}

// shape returns a digest of the layout, and of where its values go.
func (s *source) shape() string {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(s.layout) // it is plain data
	for _, m := range s.mirrors {
		fmt.Fprintln(digest, m.Relation.ID)
		for _, c := range m.Columns {
			fmt.Fprintln(digest, m.Relation.Slot(c.Name), c.Name, c.Type)
		}
	}
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

// rebind follows a change of a copy's definition, unless that changes which values it has.
func (s *source) rebind() error {
	if !slices.ContainsFunc(s.mirrors, func(m *mirror) bool { return !m.Current() }) {
		return nil
	}
	if was := s.shape(); s.bind() != nil || s.shape() != was {
		return errRedefined
	}
	return nil
}

// define creates the copies that are missing, and has the others follow the columns that have changed in PostgreSQL.
func (s *source) define() error {
	for i, from := range s.layout.Tables {
		id, note := s.post.Relation.ID, "columns of "+quote(from.Schema, from.Name)
		text, err := s.session.Note(id, note)
		var was []column
		if err == nil && text != "" {
			err = json.Unmarshal([]byte(text), &was)
		}
		if err != nil {
			return err
		}
		var statements []string
		if r := s.Tables[i].copyIn(s.session.Catalog()); r != nil {
			statements = alterations(r, from, was)
		} else if s.Tables[i].Target == 0 {
			statements = creation(s.Tables[i].Into, from)
		}
		for _, text := range statements {
			p, err := s.session.Statement(text)
			if err == nil {
				_, err = s.session.Run(p, nil, nil)
			}
			if err != nil {
				return fmt.Errorf("to follow PostgreSQL, %s: %w", text, err)
			}
		}
		columns, _ := json.Marshal(from.Columns)
		if err := s.session.SetNote(id, note, string(columns)); err != nil {
			return err
		}
	}
	if err := s.bind(); err != nil {
		return err
	}
	return s.claim()
}

// creation leaves out constraints and defaults: PostgreSQL sees to them, and may change them unseen.
func creation(name sql.QualifiedName, from *table) []string {
	var columns, key []string
	for _, c := range from.Columns {
		columns = append(columns, sql.QuoteIdentifier(c.Name)+" "+c.Type)
	}
	for _, name := range from.Key {
		key = append(key, sql.QuoteIdentifier(name))
	}
	return []string{
		"CREATE SCHEMA IF NOT EXISTS " + sql.QuoteIdentifier(name.Schema),
		fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", sql.QuoteName(name.Schema, name.Name), strings.Join(columns, ", "), strings.Join(key, ", ")),
	}
}

// alterations returns the statements that fit a copy to a table, whose columns were others when it was last fitted. What the
// user has made different stays so: a copy that lacked a column gets no new ones, and a type that was chosen is kept.
func alterations(r *catalog.Relation, from *table, was []column) (statements []string) {
	quoted := r.Quoted()
	whole := was != nil && !slices.ContainsFunc(was, func(c column) bool { return r.Slot(c.Name) < 0 && from.place(c.Name) >= 0 })
	for _, now := range from.Columns {
		slot, name := r.Slot(now.Name), sql.QuoteIdentifier(now.Name)
		followed := func(c column) bool { return c.Name == now.Name && c.Type == r.Columns[slot].Type.String() }
		switch {
		case slot < 0 && whole:
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s %s", quoted, name, now.Type))
		case slot >= 0 && !followed(now) && slices.ContainsFunc(was, followed):
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %[2]s::%[3]s", quoted, name, now.Type))
		}
	}
	return statements
}

// set gives a row the value of one of the writer's columns. NULL is nil.
func (m *mirror) set(row target.Row, place int, text []byte) (err error) {
	if row.Values[place], row.Given[place] = value.Null, true; text == nil {
		return nil
	}
	c := &m.Columns[place]
	if row.Values[place], err = value.ParseText(string(text), c.Type, time.UTC); err != nil {
		return fmt.Errorf("column %q, of type %s, cannot hold a value of PostgreSQL's: %w", c.Name, c.Type, err)
	}
	return nil
}

// blame says which table an error is about.
func (m *mirror) blame(err error) error {
	if err != nil {
		return fmt.Errorf("table %s.%s: %w", m.Relation.Schema, m.Relation.Name, err)
	}
	return nil
}
