package lobby

import (
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// fakeConn has an address, and notes that it was closed.
type fakeConn struct {
	net.Conn
	ip     string
	closed *[]string
}

func (c fakeConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip)} }

func (c fakeConn) Close() error {
	*c.closed = append(*c.closed, c.ip)
	return nil
}

func TestTheBusiestHostMakesRoom(t *testing.T) {
	var closed []string
	l := New(3, 0)
	for _, ip := range []string{"192.0.2.1", "2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.2", "192.0.2.3"} {
		l.Enter(fakeConn{ip: ip, closed: &closed})
	}
	if want := []string{"2001:db8::1", "2001:db8::2", "192.0.2.1"}; !slices.Equal(closed, want) {
		t.Errorf("closed %v, want %v", closed, want)
	}
}

func TestGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var closed []string
		l, start := New(1, time.Minute), time.Now()
		time.AfterFunc(time.Second, l.Enter(fakeConn{ip: "192.0.2.1", closed: &closed}))
		l.Enter(fakeConn{ip: "192.0.2.2", closed: &closed})
		if waited := time.Since(start); waited != time.Second || closed != nil {
			t.Fatalf("for a guest that left: waited %v and closed %v", waited, closed)
		}
		l.Enter(fakeConn{ip: "192.0.2.3", closed: &closed})
		if waited := time.Since(start); waited != time.Second+time.Minute || !slices.Equal(closed, []string{"192.0.2.2"}) {
			t.Fatalf("for a guest that stayed: waited %v and closed %v", waited, closed)
		}
	})
}
