package engine

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Notes are the rows of an ordinary table, so that a position commits with the data that it accounts for.
var notesTable = &catalog.Relation{
	ID: catalog.NotesID, Schema: catalog.HeddleSchema, Name: "notes", Kind: catalog.Table,
	Columns: []catalog.Column{column("relation", value.Int8), column("name", value.Text), column("value", value.Text)},
	Indexes: []catalog.Index{{
		ID: catalog.NotesID + 1, Name: "notes_pkey", Unique: true, Constraint: true, Parts: []catalog.IndexPart{{Slot: 0}, {Slot: 1}},
	}},
}

// builtInTables start empty. Their columns are a stored format, and are only ever added to.
var builtInTables = []*catalog.Relation{notesTable, conflictsTable}

// Notes returns the committed notes of a relation, by name.
func (e *Engine) Notes(id catalog.ID) map[string]string {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.notes(id)
}

func (e *Engine) notes(id catalog.ID) map[string]string {
	notes, key := map[string]string{}, value.AppendKey(nil, value.Int(int64(id)))
	e.tables[catalog.NotesID].rows.Scan(0, table.Between(key, key), false, func(row value.Row) bool {
		notes[row.Get(1).Str()] = row.Get(2).Str()
		return true
	})
	return notes
}

func (e *Engine) dropNotes(id catalog.ID) error {
	var deletes []table.Write
	key := value.AppendKey(nil, value.Int(int64(id)))
	e.tables[catalog.NotesID].rows.Scan(0, table.Between(key, key), false, func(row value.Row) bool {
		deletes = append(deletes, table.Write{Key: string(value.AppendKey(key, row.Get(1)))})
		return true
	})
	if deletes == nil {
		return nil
	}
	return e.write(e.tables[catalog.NotesID], deletes)
}

// historyNote is of no relation. It changes whenever the database may have gone back in time.
const historyNote = "history"

// Rewound returns the commit that marks a database as restored or recovered, with a text that it has not had before.
func Rewound(text string) *Commit {
	note := value.Pack(value.Int(0), value.String(historyNote), value.String(text))
	return &Commit{Steps: []Step{{Table: catalog.NotesID, Writes: []table.Write{{Row: note}}}}}
}

// History returns the text of the last such commit, or nothing. Positions that were given out under another mean nothing now.
func (e *Engine) History() string { return e.Notes(0)[historyNote] }
