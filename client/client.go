// Package client is the Go client of a Heddle server or cluster. It learns the members, spreads work over them, and carries
// subscriptions and writes through the loss of any. Its types are those of the embedding API, but it links no engine.
package client

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Config says how to reach a cluster.
type Config struct {
	// URL names one or more of the members, as in postgres://user@one:30303,two:30303/heddle?sslmode=verify-full.
	// HOST:PORT and libpq's keywords, variables and files work too. Other parameters are settings for every connection.
	URL string
	// Balance says which member gets a query or a subscription.
	Balance Balance
	// Patience is how long a call goes on looking for a member that can serve it. Zero is 15 seconds.
	Patience time.Duration
}

const (
	defaultPatience = 15 * time.Second
	// The rest between attempts doubles from the first to the last.
	firstPause, lastPause = 2 * time.Millisecond, 250 * time.Millisecond
	// readBytes is as much as a server sends in one write. The driver would take that in eight reads.
	readBytes = 64 << 10
)

// Client is safe for concurrent use. It must be closed.
type Client struct {
	config  Config
	login   *pgconn.Config
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mu      sync.Mutex
	members []*member
	owners  []string // of each partition, by name
	last    *member  // that was chosen
}

var errClosed = sqlerr.New(sqlerr.ConnectionDoesNotExist, "the client is closed")

// Connect returns once a member has answered, or each in the URL has failed to. ctx governs only the call.
func Connect(ctx context.Context, config Config) (*Client, error) {
	login, err := remote.Parse(config.URL)
	if err == nil && (config.Balance < Sticky || config.Balance > Random) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "%d is not a way to balance", config.Balance)
	}
	if err != nil {
		return nil, govalue.Error(ctx, err)
	}
	config.Patience = cmp.Or(config.Patience, defaultPatience)
	login.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, readBytes), w)
	}
	c := &Client{config: config, login: login}
	c.life, c.end = context.WithCancelCause(context.Background())
	if err := c.meetSeeds(ctx); err != nil {
		c.Close()
		return nil, govalue.Error(ctx, err)
	}
	return c, nil
}

// Close ends all calls, subscriptions and connections. Writes that a [Writer] still holds are given up.
func (c *Client) Close() {
	c.mu.Lock()
	c.end(errClosed)
	c.mu.Unlock()
	c.running.Wait()
}

// start runs something that ends with the client, unless that is closed already. The caller holds the lock.
func (c *Client) start(run func()) bool {
	if c.life.Err() == nil {
		c.running.Go(run)
	}
	return c.life.Err() == nil
}

// persist has try use one member after another for as long as it fails in a way that has done nothing and may pass.
func (c *Client) persist(ctx context.Context, to route, try func(*member) error) error {
	for start, pause := time.Now(), firstPause; ; pause = min(2*pause, lastPause) {
		if err := cmp.Or(context.Cause(c.life), context.Cause(ctx)); err != nil {
			return err
		}
		m := c.choose(to)
		err := try(m)
		if troubled(err) {
			c.shun(m)
		}
		if !passing(err) || time.Since(start) > c.config.Patience {
			return err
		}
		c.rest(ctx, pause)
	}
}

func (c *Client) rest(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.life.Done():
	}
}

// final is an error that no new attempt may follow, whatever its code.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// passing reports whether an attempt has done nothing, and another may succeed.
func passing(err error) bool {
	if _, ok := errors.AsType[final](err); ok {
		return false
	}
	return unreachable(err) || sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.DeadlockDetected)
}

func unreachable(err error) bool {
	return sqlerr.Is(err, sqlerr.ConnectionFailure) || sqlerr.Is(err, sqlerr.CannotConnectNow) || sqlerr.Is(err, sqlerr.TooManyConnections)
}

// troubled reports whether an error says that its member is best left alone for a while.
func troubled(err error) bool {
	return unreachable(err) || sqlerr.Is(err, sqlerr.OutOfMemory) || sqlerr.Is(err, sqlerr.StatementCompletionUnknown)
}
