package server

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// The database remembers the script that it ran last, in that script's own transaction. So a restart repeats
// nothing, even if the script has plain CREATEs and INSERTs.
const (
	createMemory = `CREATE SCHEMA IF NOT EXISTS heddle_init;
		CREATE TABLE IF NOT EXISTS heddle_init.last_script (sha256 bytea PRIMARY KEY)`
	forgetOthers = `DELETE FROM heddle_init.last_script WHERE sha256 <> $1`
	remember     = `INSERT INTO heddle_init.last_script VALUES ($1) ON CONFLICT DO NOTHING`
)

// runInit runs a file as one transaction, unless it is the one that was run last.
func runInit(ctx context.Context, db *heddle.DB, file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("--init: %w", err)
	}
	tx, err := db.Begin(ctx, heddle.ReadCommitted)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if isNew, err := note(ctx, tx, sha256.Sum256(text)); err != nil || !isNew {
		return err
	}
	for reader := script.NewReader(bytes.NewReader(text), file); ; {
		statement, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return tx.Commit()
		} else if err != nil {
			return err
		}
		if err := runStatement(ctx, tx, statement.Text, reader); err != nil {
			return &script.Failure{Statement: statement, Cause: internalForm(err)}
		}
	}
}

// note remembers a script, and reports whether it differs from the one before.
func note(ctx context.Context, tx *heddle.Tx, sum [sha256.Size]byte) (isNew bool, err error) {
	if _, err := tx.Exec(ctx, createMemory); err != nil {
		return false, err
	}
	if _, err := tx.Exec(ctx, forgetOthers, sum[:]); err != nil {
		return false, err
	}
	inserted, err := tx.Exec(ctx, remember, sum[:])
	return inserted == 1, err
}

func runStatement(ctx context.Context, tx *heddle.Tx, text string, reader *script.Reader) error {
	parsed, err := sql.Parse(text)
	if err != nil {
		return err
	}
	var args []any
	switch statement := parsed[0].(type) {
	case *sql.Begin, *sql.Commit:
		return nil // the whole file is one transaction already
	case *sql.Rollback:
		return sqlerr.Unsupported("ROLLBACK in a script that runs as one transaction")
	case *sql.Copy:
		if statement.From {
			var data bytes.Buffer
			if err := reader.CopyData(&data); err != nil {
				return err
			}
			args = []any{&data}
		}
	}
	_, err = tx.Exec(ctx, text, args...)
	return err
}
