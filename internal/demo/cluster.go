package demo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/terminal"
)

const (
	orderGap = 5 * time.Millisecond
	// alreadyWritten is the answer to a writer that repeats a transaction which has committed.
	alreadyWritten = "HD001"
	controlC       = 3
)

// cluster is some nodes, a writer that numbers its orders, and a subscriber to their count on each node.
type cluster struct {
	nodes []*node

	mu           sync.Mutex
	acknowledged int64
	counts       map[*node]int64
	owner        string
	kills        int
	longestWait  time.Duration // for one order, since the last kill
}

// RunCluster shows a cluster of that many processes on out, until ctx ends or the duration, if it is not 0, has passed.
// Each k from keys kills the owner.
func RunCluster(ctx context.Context, count int, duration time.Duration, keys *os.File, out io.Writer) error {
	dir, err := os.MkdirTemp("", "heddle-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c := &cluster{counts: map[*node]int64{}}
	if c.nodes, err = newNodes(count, dir); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if duration > 0 {
		defer time.AfterFunc(duration, stop).Stop()
	}
	go c.obey(keys, stop)
	tasks, ctx := errgroup.WithContext(ctx)
	for _, n := range c.nodes {
		tasks.Go(func() error { return n.run(ctx) })
		tasks.Go(func() error { return c.follow(ctx, n) })
	}
	tasks.Go(func() error { return c.write(ctx) })
	tasks.Go(func() error { return c.show(ctx, keys, out) })
	if err := tasks.Wait(); err != nil {
		return fmt.Errorf("the demo stopped: %w", err)
	}
	return printLines(out, "", c.summary())
}

// obey reads keys for as long as there are any. It kills only while every node is up, so a majority always is.
func (c *cluster) obey(keys io.Reader, stop func()) {
	for reader := bufio.NewReader(keys); ; {
		switch key, err := reader.ReadByte(); {
		case err != nil:
			return
		case key == 'q' || key == controlC:
			stop()
		case key == 'k' && !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.address.Load() == nil }):
			c.killOwner()
		}
	}
}

func (c *cluster) killOwner() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		if n.name == c.owner && n.address.Swap(nil) != nil {
			n.kill <- struct{}{}
			c.kills, c.longestWait = c.kills+1, 0
		}
	}
}

// write sends each order until it is acknowledged, and goes to the next node after any failure.
func (c *cluster) write(ctx context.Context) error {
	next, since := int64(1), time.Time{}
	for i := 0; ctx.Err() == nil; i++ {
		c.nodes[i%len(c.nodes)].visit(ctx, func(conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `CREATE TABLE IF NOT EXISTS orders (id bigint, at timestamptz DEFAULT now())`)
			for ; err == nil; bell.Pause(ctx, orderGap) {
				since = cmp.Or(since, time.Now())
				_, err = conn.Exec(ctx, fmt.Sprintf(
					`SET heddle.writer = demo; SET heddle.sequence = %d; INSERT INTO orders VALUES (%[1]d)`, next))
				if refusal, ok := errors.AsType[*pgconn.PgError](err); err == nil || ok && refusal.Code == alreadyWritten {
					c.mu.Lock()
					c.acknowledged, c.longestWait = next, max(c.longestWait, time.Since(since))
					c.mu.Unlock()
					next, since = next+1, time.Time{}
				}
			}
			return err
		})
		bell.Pause(ctx, orderGap)
	}
	return nil
}

// follow subscribes on a node whenever that is up.
func (c *cluster) follow(ctx context.Context, n *node) error {
	for ; ctx.Err() == nil; bell.Pause(ctx, terminal.FrameInterval) {
		n.visit(ctx, func(conn *pgx.Conn) error {
			rows, _ := conn.Query(ctx, `SUBSCRIBE (SELECT (SELECT count(*) FROM orders), owner FROM heddle.partitions)`)
			var (
				op    string
				count *int64
				owner *string
			)
			_, err := pgx.ForEachRow(rows, []any{nil, &op, &count, &owner}, func() error {
				c.mu.Lock()
				defer c.mu.Unlock()
				if op != "insert" && op != "update" {
					return nil
				}
				if c.counts[n] = *count; owner != nil && *owner == n.name {
					c.owner = n.name
				}
				return nil
			})
			return err
		})
	}
	return nil
}

// show draws on a terminal. Anywhere else it prints the same once a second.
func (c *cluster) show(ctx context.Context, keys *os.File, out io.Writer) error {
	title := fmt.Sprintf("Heddle is running as %d processes. Press k to kill -9 the owner, and q to end.", len(c.nodes))
	draw, interval := func(lines []string) error { return printLines(out, lines...) }, ratePeriod
	if screen := terminal.OpenScreen(out); screen != nil {
		defer screen.Close()
		draw, interval = screen.Draw, terminal.FrameInterval
		if state, err := term.MakeRaw(int(keys.Fd())); err == nil {
			defer term.Restore(int(keys.Fd()), state) //nolint:errcheck // it worked a moment ago
		}
	}
	for ; ctx.Err() == nil; bell.Pause(ctx, interval) {
		if err := draw(slices.Concat([]string{title, ""}, c.nodeLines(), []string{"", c.summary(), ""})); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) nodeLines() (lines []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		role, invitation := "down", ""
		if address := n.address.Load(); address != nil {
			host, port, _ := net.SplitHostPort(*address)
			if role, invitation = "replica", fmt.Sprintf("   psql -h %s -p %s", host, port); n.name == c.owner {
				role = "owner"
			}
		}
		lines = append(lines, fmt.Sprintf("%s  %-7s  %7d orders seen by its subscriber%s", n.name, role, c.counts[n], invitation))
	}
	return lines
}

func (c *cluster) summary() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := fmt.Sprintf("%d orders acknowledged.", c.acknowledged)
	if c.kills > 0 {
		text += fmt.Sprintf(" Kills: %d. Longest wait since the last: %d ms.", c.kills, c.longestWait.Milliseconds())
	}
	return text
}
