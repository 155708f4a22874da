package peer

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Fabric is a network in memory, with faults for tests to inject. Hosts have names, and listen on any addresses.
type Fabric struct {
	mu        sync.Mutex
	listeners map[string]*socket
	cut       map[route]bool
	delays    map[route]time.Duration
	circuits  map[*circuit]struct{}
	healed    chan struct{} // closed and replaced by Heal
}

type route struct{ from, to string }

// NewFabric returns a network with no faults.
func NewFabric() *Fabric {
	return &Fabric{
		listeners: map[string]*socket{}, cut: map[route]bool{}, delays: map[route]time.Duration{},
		circuits: map[*circuit]struct{}{}, healed: make(chan struct{}),
	}
}

// Host returns the network as the named host sees it.
func (f *Fabric) Host(name string) Network { return host{f, name} }

// Cut holds up everything that one host sends to another until Heal, as TCP does when packets are lost.
// Neither can connect to the other meanwhile.
func (f *Fabric) Cut(from, to string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cut[route{from, to}] = true
}

// Delay makes what one host sends to another take that long, until Heal.
func (f *Fabric) Delay(from, to string, delay time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.delays[route{from, to}] = delay
}

// Heal ends every Cut and Delay.
func (f *Fabric) Heal() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.cut)
	clear(f.delays)
	close(f.healed)
	f.healed = make(chan struct{})
}

// Reset breaks all of a host's connections, and drops what is on its way.
func (f *Fabric) Reset(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for c := range f.circuits {
		if c.from == name || c.to == name {
			c.drop()
		}
	}
}

// await returns true once the route is whole, or false if done is closed while it is not.
func (f *Fabric) await(r route, done <-chan struct{}) bool {
	for {
		f.mu.Lock()
		cut, healed := f.cut[r], f.healed
		f.mu.Unlock()
		if !cut {
			return true
		}
		select {
		case <-healed:
		case <-done:
			return false
		}
	}
}

type host struct {
	fabric *Fabric
	name   string
}

func (h host) Listen(address string) (net.Listener, error) {
	f := h.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listeners[address] != nil {
		return nil, fmt.Errorf("listen %s: %w", address, syscall.EADDRINUSE)
	}
	f.listeners[address] = &socket{host: h, address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
	return f.listeners[address], nil
}

func (h host) Dial(ctx context.Context, address string) (net.Conn, error) {
	f, refused := h.fabric, fmt.Errorf("dial %s: %w", address, syscall.ECONNREFUSED)
	f.mu.Lock()
	s := f.listeners[address]
	f.mu.Unlock()
	if s == nil {
		return nil, refused
	}
	there, back := route{h.name, s.host.name}, route{s.host.name, h.name}
	if !f.await(there, ctx.Done()) || !f.await(back, ctx.Done()) {
		return nil, ctx.Err()
	}
	near, far, c := f.connect(there, back)
	select {
	case s.conns <- far:
		return near, nil
	case <-s.closed:
	case <-ctx.Done():
	}
	c.drop()
	return nil, refused
}

// circuit is one connection: a pipe at each end, and a relay between them in each direction.
type circuit struct {
	route
	drop    func()
	dropped chan struct{}
}

func (f *Fabric) connect(there, back route) (near, far net.Conn, c *circuit) {
	near, nearRelay := net.Pipe()
	far, farRelay := net.Pipe()
	c = &circuit{route: there, dropped: make(chan struct{})}
	c.drop = sync.OnceFunc(func() {
		close(c.dropped)
		_, _ = nearRelay.Close(), farRelay.Close()
	})
	f.mu.Lock()
	f.circuits[c] = struct{}{}
	f.mu.Unlock()
	var readers sync.WaitGroup
	for _, way := range []struct {
		route
		source, sink net.Conn
	}{{there, nearRelay, farRelay}, {back, farRelay, nearRelay}} {
		packets := make(chan packet, packetsInFlight)
		readers.Go(func() { f.take(c, way.route, way.source, packets) })
		go f.deliver(c, way.route, packets, way.sink)
	}
	go func() {
		readers.Wait()
		c.drop()
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.circuits, c)
	}()
	return near, far, c
}

const (
	packetBytes     = 32 << 10
	packetsInFlight = 64
)

type packet struct {
	data []byte
	due  time.Time
}

func (f *Fabric) take(c *circuit, r route, source net.Conn, packets chan<- packet) {
	defer close(packets)
	for buffer := make([]byte, packetBytes); ; {
		n, err := source.Read(buffer)
		if err != nil {
			return
		}
		f.mu.Lock()
		due := time.Now().Add(f.delays[r])
		f.mu.Unlock()
		select {
		case packets <- packet{slices.Clone(buffer[:n]), due}:
		case <-c.dropped:
			return
		}
	}
}

// deliver passes packets on, and then the news that the sender has closed.
func (f *Fabric) deliver(c *circuit, r route, packets <-chan packet, sink net.Conn) {
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if !f.await(r, c.dropped) {
			return
		}
		_, _ = sink.Write(p.data) // what is sent to a closed end is lost
	}
	f.await(r, c.dropped)
	c.drop()
}

// socket is a listener, and its own address.
type socket struct {
	host    host
	address string
	conns   chan net.Conn
	closed  chan struct{}
}

func (s *socket) Accept() (net.Conn, error) {
	select {
	case c := <-s.conns:
		return c, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *socket) Close() error {
	f := s.host.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listeners[s.address] == s {
		delete(f.listeners, s.address)
		close(s.closed)
	}
	return nil
}

func (s *socket) Addr() net.Addr { return s }
func (*socket) Network() string  { return "pipe" }
func (s *socket) String() string { return s.address }
