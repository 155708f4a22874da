package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secret = "correct horse battery staple"

func identity(node string) Identity {
	return Identity{Node: node, Cluster: "one", Address: node + ":1", Protocol: Versions{1, 2}, Format: Versions{3, 3}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// echo returns a port whose one service sends back what it gets.
func echo(t *testing.T, network Network, secret string, self Identity) *Port {
	p, err := New(Config{Network: network, Secret: []byte(secret), Self: func() Identity { return self }})
	must(t, err)
	t.Cleanup(p.Close)
	_, err = p.Listen(self.Address)
	must(t, err)
	service := p.Service("echo")
	p.Serve()
	go func() {
		for c, err := service.Accept(); err == nil; c, err = service.Accept() {
			go func() { _, _ = io.Copy(c, c) }()
		}
	}()
	return p
}

func roundTrip(t *testing.T, c net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(c, text)
	must(t, err)
	got := make([]byte, len(text))
	if _, err := io.ReadFull(c, got); err != nil || string(got) != text {
		t.Fatalf("got %d bytes that are not those sent: %v", len(got), err)
	}
}

// tap keeps all that passes through the connections that it makes.
type tap struct {
	Network
	net.Conn
	mu   sync.Mutex
	seen bytes.Buffer
}

func (p *tap) Dial(ctx context.Context, address string) (_ net.Conn, err error) {
	p.Conn, err = p.Network.Dial(ctx, address)
	return p, err
}

func (p *tap) Write(b []byte) (int, error) {
	p.mu.Lock()
	p.seen.Write(b)
	p.mu.Unlock()
	return p.Conn.Write(b)
}

func TestTrafficIsEncryptedAndUnbounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := NewFabric()
		echo(t, f.Host("a"), secret, identity("a"))
		wire := &tap{Network: f.Host("b")}
		c, err := echo(t, wire, secret, identity("b")).Dial(t.Context(), "a:1", "a", "echo")
		must(t, err)
		time.Sleep(2 * greetingTimeout)
		roundTrip(t, c, strings.Repeat("a row ", greetingBytes))
		for _, text := range []string{"a row", "echo", secret} {
			if bytes.Contains(wire.seen.Bytes(), []byte(text)) {
				t.Errorf("%q was sent in the clear", text)
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		secret, to, service string
		change              func(*Identity)
		want                string
	}{
		{secret, "a", "echo", func(i *Identity) { i.Protocol = Versions{2, 3} }, ""},
		{secret, "", "echo", func(i *Identity) { i.Cluster = "" }, ""},
		{secret + "!", "a", "echo", func(*Identity) {}, "the node at a:1 has a different cluster secret"},
		{secret, "a", "echo", func(i *Identity) { i.Protocol = Versions{3, 4} }, "protocol version 1 to 2, but its caller has 3 to 4"},
		{secret, "a", "echo", func(i *Identity) { i.Format = Versions{2, 2} }, "format version 3, but its caller has 2"},
		{secret, "a", "echo", func(i *Identity) { i.Cluster = "two" }, "belongs to another cluster"},
		{secret, "z", "echo", func(*Identity) {}, "another node now has the address a:1"},
		{secret, "a", "mail", func(*Identity) {}, `"mail" is not supported`},
	} {
		f, caller := NewFabric(), identity("b")
		c.change(&caller)
		echo(t, f.Host("a"), secret, identity("a"))
		_, err := echo(t, f.Host("b"), c.secret, caller).Dial(t.Context(), "a:1", c.to, c.service)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret)) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if _, err := New(Config{Secret: []byte("hunter2")}); !sqlerr.Is(err, sqlerr.InvalidParameterValue) {
		t.Errorf("a short secret: %v", err)
	}
}

func TestCallerMustProveTheSecretToo(t *testing.T) {
	f := NewFabric()
	echo(t, f.Host("a"), secret, identity("a"))
	wrong, err := credentials([]byte(secret + "!"))
	must(t, err)
	right, err := credentials([]byte(secret))
	must(t, err)
	borrowed := tls.Certificate{Certificate: right.Certificates[0].Certificate, PrivateKey: wrong.Certificates[0].PrivateKey}
	for _, certificates := range [][]tls.Certificate{nil, wrong.Certificates, {borrowed}} {
		raw, err := f.Host("b").Dial(t.Context(), "a:1")
		must(t, err)
		c := tls.Client(raw, &tls.Config{InsecureSkipVerify: true, Certificates: certificates})
		if call := (hello{Identity: identity("b"), Service: "echo"}); call.write(c) == nil && call.read(c) == nil {
			t.Errorf("it was answered: %+v", call)
		}
		must(t, raw.Close())
	}
}

func TestStrangersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := NewFabric(), time.Now()
		echo(t, f.Host("a"), secret, identity("a"))
		stranger := func() net.Conn {
			c, err := f.Host("x").Dial(t.Context(), "a:1")
			must(t, err)
			t.Cleanup(func() { _ = c.Close() })
			return c
		}
		wantClosedAfter := func(c net.Conn, want time.Duration) {
			t.Helper()
			if _, _ = io.Copy(io.Discard, c); time.Since(start) != want {
				t.Errorf("closed after %v, want %v", time.Since(start), want)
			}
		}

		long := stranger() // one full record of TLS, which begins a greeting of 60 KB
		_, _ = long.Write(append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xf0, 0}, make([]byte, 0x4000)...))
		wantClosedAfter(long, 0)

		var idle []net.Conn
		for range maxStrangers {
			idle = append(idle, stranger())
		}
		member, err := echo(t, f.Host("b"), secret, identity("b")).Dial(t.Context(), "a:1", "a", "echo")
		must(t, err)
		wantClosedAfter(idle[0], strangerGrace)
		wantClosedAfter(idle[1], greetingTimeout)
		roundTrip(t, member, "still here")
	})
}

func TestNodeIsSoughtWhereItSaidItWas(t *testing.T) {
	f := NewFabric()
	a, b := echo(t, f.Host("a"), secret, identity("a")), echo(t, f.Host("b"), secret, identity("b"))
	_, err := b.Dial(t.Context(), "a:1", "", "echo")
	must(t, err)
	_, err = a.Dial(t.Context(), "former:1", "b", "echo")
	must(t, err)
}

func TestFabricFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := NewFabric(), time.Now()
		echo(t, f.Host("a"), secret, identity("a"))
		c, err := echo(t, f.Host("b"), secret, identity("b")).Dial(t.Context(), "a:1", "a", "echo")
		must(t, err)
		f.Cut("a", "b")
		time.AfterFunc(time.Minute, f.Heal)
		roundTrip(t, c, "held up")
		f.Delay("b", "a", time.Second)
		if roundTrip(t, c, "late"); time.Since(start) != time.Minute+time.Second {
			t.Errorf("it took %v", time.Since(start))
		}
		f.Reset("a")
		if _, err := c.Read(make([]byte, 1)); err == nil {
			t.Error("the connection survived a reset")
		}
	})
}
