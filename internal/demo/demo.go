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
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/loopback"
	"github.com/heddledb/heddle/internal/terminal"
)

// Run shows the demonstration on out until ctx ends or the duration, if it is not 0, has passed. Then it prints
// a summary. It serves SQL on the address, or on a free port if that one is taken.
func Run(ctx context.Context, address string, duration time.Duration, out io.Writer) error {
	listener, err := listen(address)
	if err != nil {
		return err
	}
	defer listener.Close()
	db, err := heddle.Open(heddle.Config{})
	if err != nil {
		return err
	}
	defer db.Close()
	market, err := openMarket(db)
	if err != nil {
		return err
	}
	meter := newMeter()
	board, followers, err := register(db, meter)
	if err != nil {
		return err
	}
	display := &display{board, meter, len(followers), listener.Addr().(*net.TCPAddr), terminal.NewTable(boardColumns)}

	if duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, duration)
		defer cancel()
	}
	tasks, running := errgroup.WithContext(ctx)
	for _, task := range append(followers,
		func(ctx context.Context) error { return db.Serve(ctx, listener) },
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
	if errors.Is(err, syscall.EADDRINUSE) {
		host, _, _ := net.SplitHostPort(address)
		return loopback.Listen(net.JoinHostPort(host, "0"), false)
	}
	return listener, err
}
