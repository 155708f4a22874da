package census

import (
	"context"
	"encoding/json"
	"net"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/replica"
)

// A node keeps a connection to each other, on which it writes a line of JSON for each status.
const service = "census"

// redialPause is the time between attempts to reach a node that is not known to be down.
const redialPause = 100 * time.Millisecond

// sender keeps one other node told.
type sender struct {
	news chan struct{}
	stop context.CancelFunc
}

func (s *sender) poke() { bell.Ring(s.news) }

// Run follows the members, and exchanges statuses with them, until ctx ends. It sends nothing before the first Publish.
func (c *Census) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if c.replica.Clustered() {
		listener := c.replica.Listen(service)
		defer listener.Close()
		running.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				running.Go(func() { c.receive(ctx, conn) })
			}
		})
	}
	for ctx.Err() == nil {
		changed := c.replica.Changed()
		c.appointSenders(ctx, &running)
		c.changed()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// appointSenders sees to it that just the other members that are not down have one.
func (c *Census) appointSenders(ctx context.Context, running *sync.WaitGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.muster()
	for node, s := range c.senders {
		if m := c.member(node); m.ID == "" || m.State == replica.Down {
			s.stop()
			delete(c.senders, node)
		}
	}
	for _, m := range c.members {
		if !m.Self && m.State != replica.Down && c.senders[m.ID] == nil {
			life, stop := context.WithCancel(ctx)
			s := &sender{make(chan struct{}, 1), stop}
			if c.senders[m.ID] = s; c.own != nil {
				s.poke()
			}
			running.Go(func() { c.send(life, s, m.Name) })
		}
	}
}

func (c *Census) send(ctx context.Context, s *sender, name string) {
	for s.await(ctx) {
		if conn, err := c.replica.DialNode(ctx, name, service); err == nil {
			c.sendOver(ctx, s, conn)
		}
		select {
		case <-time.After(redialPause):
			s.poke()
		case <-ctx.Done():
		}
	}
}

func (s *sender) await(ctx context.Context) (news bool) {
	select {
	case <-s.news:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (c *Census) sendOver(ctx context.Context, s *sender, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for encoder, news := json.NewEncoder(conn), true; news; news = s.await(ctx) {
		c.mu.Lock()
		own := c.own
		c.mu.Unlock()
		if encoder.Encode(own) != nil {
			return
		}
	}
}

// receive believes a node for no longer than its connection lasts, so what it said before a restart does not count after.
func (c *Census) receive(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var last *heard
	defer func() { c.forget(last) }()
	for decoder := json.NewDecoder(conn); ; {
		var status Status
		if conn.SetReadDeadline(time.Now().Add(statusLife)) != nil || decoder.Decode(&status) != nil {
			return
		}
		last = c.note(status)
	}
}
