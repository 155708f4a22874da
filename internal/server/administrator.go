package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/loopback"
	"github.com/heddledb/heddle/internal/password"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// ownerPause is the wait before trying again in a cluster that has no owner just now.
const ownerPause = 100 * time.Millisecond

// mayHavePasswords reports whether a role could have a password by the time that the server is ready.
func (c *Config) mayHavePasswords() bool {
	files, _ := os.ReadDir(c.Database.Dir) // opening the database explains a failure
	return len(files) > 0 || c.AdminPassword != "" || c.InitFile != "" || c.Database.Cluster != nil
}

// checkPorts refuses to go on with a port that other machines can reach, unless a role has a password.
func checkPorts(db *heddle.DB, sql, http net.Addr) error {
	if err := loopback.Check(sql, db.HasPasswords()); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if err := loopback.Check(http, db.HasPasswords()); err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	return nil
}

// setFirstPassword gives the administrator a password, unless some role has one. So a restart does not undo a later
// change, and of the nodes of a cluster that are all given one, only the first sets it.
func setFirstPassword(ctx context.Context, db *heddle.DB, secret string) error {
	verifier, err := password.Protect(secret)
	for err == nil && !db.HasPasswords() {
		if err = trySetting(ctx, db, verifier); !passing(err) {
			break
		}
		time.Sleep(ownerPause)
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("the administrator's password: %w", err)
	}
	return nil
}

func trySetting(ctx context.Context, db *heddle.DB, verifier string) error {
	tx, err := db.Begin(ctx, heddle.ReadCommitted)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.Exec(ctx, "ALTER ROLE heddle PASSWORD '"+verifier+"'"); err != nil {
		return err
	}
	// The transaction now holds the lock on the catalog, and a read brings this node up to date with all before it.
	if _, err := db.Exec(ctx, "SELECT FROM pg_catalog.pg_namespace"); err != nil || db.HasPasswords() {
		return err
	}
	return tx.Commit()
}

// passing reports whether an error comes of a change of owner.
func passing(err error) bool {
	if err == nil {
		return false
	}
	code := internalForm(err).Code
	return code[:2] == "40" || code == sqlerr.CannotConnectNow
}
