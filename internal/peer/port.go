package peer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/lobby"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// A connection that has not yet proved itself is bounded in time, size and number.
const (
	greetingTimeout = 5 * time.Second
	greetingBytes   = 16 << 10 // a handshake and a hello take about 3 KB
	maxStrangers    = 256
	strangerGrace   = time.Second

	acceptPause = 50 * time.Millisecond // after a failure, such as a lack of descriptors
)

// Config says who a node is and whom it trusts.
type Config struct {
	Network Network // nil is TCP
	Secret  []byte
	Self    func() Identity
	// Halted, if set, is asked before every write. An error fails it, so a node can fall silent at once.
	Halted func() error
}

// Port makes and takes a node's connections. Until Listen it only makes them. It is safe for concurrent use.
type Port struct {
	config   Config
	tls      *tls.Config
	listener net.Listener
	lobby    *lobby.Lobby
	closed   chan struct{}
	running  sync.WaitGroup

	mu        sync.Mutex
	services  map[string]*service
	open      map[*wire]struct{} // nil once closed
	addresses map[string]string  // by node, as each said itself
}

// New returns a port. It fails if the secret is too short.
func New(config Config) (*Port, error) {
	credentials, err := credentials(config.Secret)
	if err != nil {
		return nil, err
	}
	if config.Network == nil {
		config.Network = TCP{}
	}
	return &Port{
		config: config, tls: credentials, lobby: lobby.New(maxStrangers, strangerGrace), closed: make(chan struct{}),
		services: map[string]*service{}, open: map[*wire]struct{}{}, addresses: map[string]string{},
	}, nil
}

// Listen binds the port and returns its address. Callers wait until Serve.
func (p *Port) Listen(address string) (_ net.Addr, err error) {
	if p.listener, err = p.config.Network.Listen(address); err != nil {
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "could not open the cluster port: %v", err)
	}
	return p.listener.Addr(), nil
}

// Service returns the listener for the connections that ask for the name. It ends with the port, or when it is closed.
func (p *Port) Service(name string) net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.services[name] = &service{port: p, name: name, conns: make(chan net.Conn), closed: make(chan struct{})}
	return p.services[name]
}

// Serve starts to take connections.
func (p *Port) Serve() {
	p.running.Go(func() {
		for {
			if raw, err := p.listener.Accept(); err == nil {
				if w, err := p.track(raw); err == nil {
					leave := p.lobby.Enter(raw)
					p.running.Go(func() { p.answer(w, leave) })
				}
				continue
			}
			select {
			case <-p.closed:
				return
			case <-time.After(acceptPause):
			}
		}
	})
}

func (p *Port) answer(w *wire, leaveLobby func()) {
	c := &conn{tls.Server(w, p.tls), w}
	var call hello
	err := call.read(c)
	if leaveLobby(); err != nil {
		_ = c.Close()
		return
	}
	p.trust(w, call.Identity)
	reply := hello{Identity: p.config.Self()}
	p.mu.Lock()
	wanted := p.services[call.Service]
	p.mu.Unlock()
	if reply.Refusal = call.refusal(reply.Identity); reply.Refusal == nil && wanted == nil {
		reply.Refusal = sqlerr.Unsupported("the service %q", call.Service)
	}
	if reply.write(c) != nil || reply.Refusal != nil {
		_ = c.Close()
		return
	}
	select {
	case wanted.conns <- c:
	case <-wanted.closed:
		_ = c.Close()
	case <-p.closed:
	}
}

// Dial connects to a service. If node is not empty, only that node of this cluster will do, and it is sought where it
// last said that it was, in preference to address.
func (p *Port) Dial(ctx context.Context, address, node, service string) (net.Conn, error) {
	p.mu.Lock()
	address = cmp.Or(p.addresses[node], address)
	p.mu.Unlock()
	c, err := p.call(ctx, address, hello{Identity: p.config.Self(), To: node, Service: service})
	if err == nil {
		return c, nil
	}
	if errors.Is(err, errStranger) {
		return nil, sqlerr.New(errStranger.Code, "the node at %s has a different cluster secret", address).
			WithHint("Give every node the same secret.")
	}
	if refusal, ok := errors.AsType[*sqlerr.Error](err); ok {
		return nil, refusal
	}
	return nil, sqlerr.New(sqlerr.ConnectionFailure, "the node at %s does not answer: %v", address, cmp.Or(ctx.Err(), err))
}

func (p *Port) call(ctx context.Context, address string, call hello) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	raw, err := p.config.Network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	w, err := p.track(raw)
	if err != nil {
		return nil, err
	}
	c, stop := &conn{tls.Client(w, p.tls), w}, context.AfterFunc(ctx, func() { _ = w.Close() })
	var reply hello
	if err = call.write(c); err == nil {
		err = reply.read(c)
	}
	if !stop() {
		err = ctx.Err()
	} else if reply.Refusal != nil {
		err = reply.Refusal
	}
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	p.trust(w, reply.Identity)
	return c, nil
}

// track takes charge of a new connection, and bounds it until trust.
func (p *Port) track(raw net.Conn) (*wire, error) {
	w := &wire{Conn: raw, port: p, allowance: greetingBytes}
	_ = raw.SetDeadline(time.Now().Add(greetingTimeout)) // it fails only if the connection is closed
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		_ = raw.Close()
		return nil, net.ErrClosed
	}
	p.open[w] = struct{}{}
	return w, nil
}

func (p *Port) trust(w *wire, other Identity) {
	w.trusted = true
	_ = w.SetDeadline(time.Time{})
	p.mu.Lock()
	defer p.mu.Unlock()
	if other.Node != "" {
		p.addresses[other.Node] = other.Address
	}
}

// Close closes the port and every connection that it made or took. It may be called again.
func (p *Port) Close() {
	p.mu.Lock()
	open := p.open
	p.open = nil
	p.mu.Unlock()
	if open != nil {
		close(p.closed)
		if p.listener != nil {
			_ = p.listener.Close()
		}
	}
	for w := range open {
		_ = w.Conn.Close()
	}
	p.running.Wait()
}

// wire is a connection beneath its encryption.
type wire struct {
	net.Conn
	port      *Port
	trusted   bool
	allowance int // the bytes that may yet be read while it is not trusted
}

var errLongGreeting = errors.New("its greeting is too long")

func (w *wire) Read(b []byte) (int, error) {
	if w.trusted {
		return w.Conn.Read(b)
	}
	if w.allowance == 0 {
		return 0, errLongGreeting
	}
	n, err := w.Conn.Read(b[:min(len(b), w.allowance)])
	w.allowance -= n
	return n, err
}

func (w *wire) Write(b []byte) (int, error) {
	if halted := w.port.config.Halted; halted != nil {
		if err := halted(); err != nil {
			return 0, err
		}
	}
	return w.Conn.Write(b)
}

func (w *wire) Close() error {
	w.port.mu.Lock()
	delete(w.port.open, w)
	w.port.mu.Unlock()
	return w.Conn.Close()
}

// conn closes without the farewell of TLS, which would wait for a peer that has stopped reading.
type conn struct {
	net.Conn
	wire *wire
}

func (c *conn) Close() error { return c.wire.Close() }

type service struct {
	port   *Port
	name   string
	conns  chan net.Conn
	closed chan struct{}
}

func (s *service) Accept() (net.Conn, error) {
	select {
	case c := <-s.conns:
		return c, nil
	case <-s.closed:
	case <-s.port.closed:
	}
	return nil, net.ErrClosed
}

func (s *service) Addr() net.Addr { return s.port.listener.Addr() }

func (s *service) Close() error {
	s.port.mu.Lock()
	defer s.port.mu.Unlock()
	if s.port.services[s.name] == s {
		delete(s.port.services, s.name)
		close(s.closed)
	}
	return nil
}
