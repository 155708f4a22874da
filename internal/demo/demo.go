// Package demo owns "heddle demo": a made-up market in a database in memory, a hundred queries kept over it, and a
// display of one of them with what was measured. It uses only the embedding API, as any program could.
// With several nodes it starts servers instead, and is their client.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/console"
	"github.com/heddledb/heddle/internal/loopback"
	"github.com/heddledb/heddle/internal/terminal"
)

// Run shows the demonstration on out until ctx ends or the duration, if it is not 0, has passed. Then it prints
// a summary. It serves SQL and the console on their addresses, or on free ports if those are taken.
func Run(ctx context.Context, sqlAddress, httpAddress string, duration time.Duration, out io.Writer) error {
	listener, err := listen(sqlAddress)
	if err != nil {
		return err
	}
	defer listener.Close()
	web, err := listen(httpAddress)
	if err != nil {
		return err
	}
	defer web.Close()
	dir, err := os.MkdirTemp("", "heddle-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := heddle.Open(heddle.Config{
		SQLAddress: listener.Addr().String(),
		Statistics: heddle.StatisticsArchive{File: filepath.Join(dir, "statistics"), Interval: time.Second},
	})
	if err != nil {
		return err
	}
	defer db.Close()
	market, err := openMarket(db)
	if err != nil {
		return err
	}
	if _, err := db.Exec(context.Background(), exhibits); err != nil {
		return err
	}
	meter := newMeter()
	board, followers, err := register(db, meter)
	if err != nil {
		return err
	}
	display := &display{board, meter, len(followers), listener.Addr().(*net.TCPAddr), web.Addr(), terminal.NewTable(boardColumns)}

	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	tasks, running := errgroup.WithContext(ctx)
	for _, task := range append(followers,
		func(ctx context.Context) error { return db.Serve(ctx, listener) },
		func(ctx context.Context) error {
			return db.ServeWeb(ctx, web, heddle.WebConfig{Files: console.Files()})
		},
		func(ctx context.Context) error { return sail(ctx, db) },
		func(ctx context.Context) error { return market.trade(ctx, meter) },
		func(ctx context.Context) error { return display.run(ctx, out) },
	) {
		tasks.Go(func() error {
			if err := task(running); running.Err() == nil {
				return err
			}
			return nil
		})
	}
	if err := tasks.Wait(); err != nil {
		return fmt.Errorf("the demo stopped: %w", err)
	}
	return display.summarize(out)
}

func listen(address string) (net.Listener, error) {
	listener, err := loopback.Listen(address, false)
	if refused, ok := errors.AsType[*net.OpError](err); ok && refused.Op == "listen" { // each system has its own error for a port in use
		host, _, _ := net.SplitHostPort(address)
		return loopback.Listen(net.JoinHostPort(host, "0"), false)
	}
	return listener, err
}
