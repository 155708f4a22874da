// Package server owns "heddle serve": a database, its ports and its first script, from start to stop.
// It uses only the embedding API.
package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/console"
	"github.com/heddledb/heddle/internal/httpapi"
	"github.com/heddledb/heddle/internal/loopback"
)

// Config says what to serve and where.
type Config struct {
	Database    heddle.Config
	SQLAddress  string
	HTTPAddress string
	Origins     []string // the other sites whose pages may use HTTP
	InitFile    string   // empty for none
	// AdminPassword becomes the administrator's, unless a role has a password already. Empty is none.
	AdminPassword string
	// Opened, unless it is nil, is called once the data directory has been read.
	Opened func()
}

// Run serves until ctx ends, which is no error. Once it can serve, it prints the ready line to out.
func Run(ctx context.Context, config Config, out io.Writer) (err error) {
	if _, err := httpapi.ParseOrigins(config.Origins); err != nil {
		return fmt.Errorf("--allow-origin: %w", err)
	}
	// The ports come first: a mistake in them should neither wait for recovery nor leave a directory behind.
	// Neither gives more than the answers to probes before checkPorts has passed.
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
	stopRefusing := turnAway(sqlPort.(*net.TCPListener), config.Database.TLS, startingGrace)
	defer stopRefusing()

	config.Database.SQLAddress = sqlPort.Addr().String()
	db, err := heddle.Open(config.Database)
	if err != nil {
		return err
	} else if config.Opened != nil {
		config.Opened()
	}
	// The ports outlast ctx, so that a node hands over before it drops its clients.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	ports, ctx := errgroup.WithContext(ctx)
	defer func() {
		closeErr := db.Close()
		stopServing()
		err = cmp.Or(ports.Wait(), err, closeErr)
	}()

	var started atomic.Bool
	web := heddle.WebConfig{Files: console.Files(), Origins: config.Origins, Started: started.Load}
	ports.Go(func() error { return db.ServeWeb(serving, httpPort, web) })
	openSQL := sync.OnceFunc(func() {
		stopRefusing()
		ports.Go(func() error { return db.Serve(serving, sqlPort) })
	})
	if stranded(ctx, db) && (config.AdminPassword == "" || db.HasPasswords()) &&
		checkPorts(db, sqlPort.Addr(), httpPort.Addr()) == nil {
		openSQL()
		cmp.Or(config.Database.Logger, slog.New(slog.DiscardHandler)).
			Warn("there is no majority, so only local reads are served", "sql", sqlPort.Addr().String())
	}
	if err = prepare(ctx, db, config); err == nil {
		err = checkPorts(db, sqlPort.Addr(), httpPort.Addr())
	}
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	openSQL()
	started.Store(true)
	fmt.Fprintf(out, "heddle ready sql=%s http=%s\n", sqlPort.Addr(), httpPort.Addr())
	<-ctx.Done()
	return nil
}

// stranded waits for the node to catch up, and reports whether it has given up on a majority of the members instead.
// Logins then decide for themselves whether its roles will do.
func stranded(ctx context.Context, db *heddle.DB) bool {
	const question = `SELECT FROM heddle.nodes n, heddle.partitions p WHERE n.state = 'down' AND p.id = 0 AND p.owner IS NULL`
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, ownerPause)
		_ = db.Ready(attempt) // prepare asks again
		waiting := attempt.Err() != nil
		if cancel(); !waiting {
			break
		}
		if rows, _ := db.Exec(ctx, question); rows > 0 {
			return true
		}
	}
	return false
}

// prepare waits for the node to catch up, and then makes the changes that the configuration asks for.
func prepare(ctx context.Context, db *heddle.DB, config Config) error {
	err := persist(ctx, func() error { return db.Ready(ctx) })
	if err == nil && config.AdminPassword != "" {
		err = setFirstPassword(ctx, db, config.AdminPassword)
	}
	if err == nil && config.InitFile != "" {
		err = persist(ctx, func() error { return runInit(ctx, db, config.InitFile) })
	}
	return err
}

// persist repeats an attempt for as long as it fails for a change of owner.
func persist(ctx context.Context, attempt func() error) error {
	for {
		if err := attempt(); !passing(err) || ctx.Err() != nil {
			return err
		}
		time.Sleep(ownerPause)
	}
}
