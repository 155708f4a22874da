// Package server owns "heddle serve": a database, its ports and its first script, from start to stop.
// It uses only the embedding API.
package server

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/httpapi"
	"github.com/heddledb/heddle/internal/loopback"
)

// Config says what to serve and where.
type Config struct {
	Database    heddle.Config
	SQLAddress  string
	HTTPAddress string
	InitFile    string // empty for none
	// AdminPassword becomes the administrator's, unless a role has a password already. Empty is none.
	AdminPassword string
}

// Run serves until ctx ends, which is no error. Once it can serve, it prints the ready line to out.
func Run(ctx context.Context, config Config, out io.Writer) (err error) {
	// The ports come first: a mistake in them should neither wait for recovery nor leave a directory behind.
	// Neither accepts a connection before checkPorts has passed.
	sqlPort, err := loopback.Listen(config.SQLAddress, config.mayHavePasswords())
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer sqlPort.Close()
	httpPort, err := loopback.Listen(config.HTTPAddress, config.mayHavePasswords())
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	defer httpPort.Close()

	db, err := heddle.Open(config.Database)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, db.Close()) }()
	if config.AdminPassword != "" {
		err = setFirstPassword(ctx, db, config.AdminPassword)
	}
	if err == nil && config.InitFile != "" {
		err = runInit(ctx, db, config.InitFile)
	}
	if err == nil {
		err = checkPorts(db, sqlPort.Addr(), httpPort.Addr())
	}
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}

	ports, ctx := errgroup.WithContext(ctx)
	ports.Go(func() error { return db.Serve(ctx, sqlPort) })
	ports.Go(func() error { return serveHTTP(ctx, httpapi.Handler(db.Err), httpPort) })
	fmt.Fprintf(out, "heddle ready sql=%s http=%s\n", sqlPort.Addr(), httpPort.Addr())
	return ports.Wait()
}
