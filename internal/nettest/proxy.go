// Package nettest owns a bad network for tests and benchmarks: a proxy on loopback that delays, cuts and counts.
package nettest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	// readBytes is the most that is passed on at once.
	readBytes = 64 << 10
	// lineReads is how many such may be on their way, in each direction of a connection.
	lineReads = 4096
)

// Proxy passes connections on to a target. It is safe for concurrent use.
type Proxy struct {
	// Bytes counts what it has passed on, in both directions.
	Bytes atomic.Int64

	listener net.Listener
	serving  sync.WaitGroup
	delay    atomic.Int64
	cutAt    atomic.Int64

	mu     sync.Mutex
	target string
	cut    bool
	conns  map[net.Conn]bool
}

// NewProxy returns one that lasts as long as a test, and has no target yet.
func NewProxy(t testing.TB) *Proxy {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: listener, conns: map[net.Conn]bool{}}
	p.serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.serving.Go(func() { p.serve(t, conn) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.serving.Wait()
	})
	return p
}

// Address is where it listens.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Point gives it the target for later connections.
func (p *Proxy) Point(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Delay makes a round trip take so much longer.
func (p *Proxy) Delay(roundTrip time.Duration) { p.delay.Store(int64(roundTrip / 2)) }

// Cut ends all connections, with whatever is on its way, and refuses more until Mend is called.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = true
	for conn := range p.conns {
		_ = conn.Close()
	}
}

// CutAfter has Cut called once so many more bytes have been passed on.
func (p *Proxy) CutAfter(bytes int64) { p.cutAt.Store(p.Bytes.Load() + bytes) }

// IsCut reports whether it refuses connections.
func (p *Proxy) IsCut() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cut
}

// Mend undoes Cut and CutAfter.
func (p *Proxy) Mend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = false
	p.cutAt.Store(0)
}

func (p *Proxy) serve(t testing.TB, near net.Conn) {
	defer near.Close()
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	far, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	p.mu.Lock()
	cut := p.cut
	p.conns[near], p.conns[far] = true, true
	p.mu.Unlock()
	if !cut {
		var both sync.WaitGroup
		both.Go(func() { p.pass(near, far) })
		both.Go(func() { p.pass(far, near) })
		both.Wait()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, near)
	delete(p.conns, far)
}

func (p *Proxy) pass(from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	line := make(chan packet, lineReads)
	go func() {
		defer close(line)
		buffer := make([]byte, readBytes)
		for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
			line <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(p.delay.Load()))}
		}
	}()
	for next := range line {
		time.Sleep(time.Until(next.due))
		n, _ := to.Write(next.data) // if it fails, the other direction ends the connection
		if total, limit := p.Bytes.Add(int64(n)), p.cutAt.Load(); limit > 0 && total >= limit {
			p.Cut()
		}
	}
	_ = to.Close()
}
