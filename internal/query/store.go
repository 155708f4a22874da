// Package query owns running a plan once, reads and writes alike. It is the plain twin that kept queries
// are tested against. It reaches rows and locks only through a Store.
package query

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Source is the data that one run of a statement reads.
type Source interface {
	// Table returns a relation as it was when the statement began, without the statement's own writes.
	// The error is that of a materialized view whose query is failing.
	Table(id catalog.ID) (table.Reader, error)
	// Check is called every few thousand rows, and before holding on to much memory. It returns an error
	// if the statement has been cancelled or memory is exhausted.
	Check() error
}

// Store is the transaction that a statement writes in.
type Store interface {
	// Lock locks a row that the statement has read, and returns its latest version. It returns no row if
	// that is gone, was skipped as locked, or has already been written by this statement.
	Lock(id catalog.ID, row value.Row, wait plan.Wait) (value.Row, error)
	// Conflict locks the key that a new row would take in a unique index, and returns the row that has
	// it, locked too, if any. Own says that this statement wrote that row.
	Conflict(id catalog.ID, index int, row value.Row) (existing value.Row, own bool, err error)
	// Write replaces a locked row. With no old row it inserts, and with no new one it deletes.
	// It enforces unique indexes.
	Write(id catalog.ID, before, after value.Row) error
	// NextValue advances a sequence.
	NextValue(sequence catalog.ID) (int64, error)
}
