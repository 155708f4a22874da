// Package lobby owns the bound on how many connections a port keeps for clients that have not proved who they are.
// It knows no protocol.
package lobby

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
)

// Lobby holds the connections of strangers. When it is full it does not refuse the newcomer, since anyone could then
// shut the port with idle connections. It closes the oldest connection of the host that has the most.
type Lobby struct {
	places int
	grace  time.Duration

	door    sync.Mutex // held by the one newcomer that may wait for a place
	vacated chan struct{}

	mutex  sync.Mutex
	guests []*guest // oldest first
}

type guest struct {
	conn  net.Conn
	host  netip.Prefix
	since time.Time
}

// New returns a lobby in which no connection is closed before it has had the time of grace. So a crowd of honest
// clients waits in the listener's backlog, and connections that stay enter at no more than places per grace.
func New(places int, grace time.Duration) *Lobby {
	return &Lobby{places: places, grace: grace, vacated: make(chan struct{}, 1)}
}

// Enter gives a connection a place, which it has until leave is first called. Once it is the caller's turn, that takes
// no longer than the time of grace.
func (l *Lobby) Enter(conn net.Conn) (leave func()) {
	g := &guest{conn: conn, host: hostOf(conn.RemoteAddr())}
	l.door.Lock()
	defer l.door.Unlock()
	for wait := l.seat(g); wait > 0; wait = l.seat(g) {
		select {
		case <-l.vacated:
		case <-time.After(wait):
		}
	}
	return sync.OnceFunc(func() { l.leave(g) })
}

// seat gives a connection a place, or says how long it is until one can be taken from another.
func (l *Lobby) seat(g *guest) (wait time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(l.guests) >= l.places {
		i := l.leastWelcome()
		if wait := l.grace - time.Since(l.guests[i].since); wait > 0 {
			return wait
		}
		l.guests[i].conn.Close()
		l.guests = slices.Delete(l.guests, i, i+1)
	}
	g.since = time.Now()
	l.guests = append(l.guests, g)
	return 0
}

func (l *Lobby) leastWelcome() int {
	counts, most := map[netip.Prefix]int{}, 0
	for _, g := range l.guests {
		counts[g.host]++
		most = max(most, counts[g.host])
	}
	return slices.IndexFunc(l.guests, func(g *guest) bool { return counts[g.host] == most })
}

func (l *Lobby) leave(g *guest) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if i := slices.Index(l.guests, g); i >= 0 {
		l.guests = slices.Delete(l.guests, i, i+1)
		bell.Ring(l.vacated)
	}
}

// hostOf returns the addresses that count as one host. With IPv6, a machine can have a whole /64 to itself.
func hostOf(address net.Addr) (host netip.Prefix) {
	if tcp, ok := address.(*net.TCPAddr); ok {
		ip := tcp.AddrPort().Addr().Unmap()
		host, _ = ip.Prefix(min(ip.BitLen(), 64)) // it fails only for a length that the address does not have
	}
	return host
}
