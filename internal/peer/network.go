// Package peer owns the port between the nodes of a cluster: who may connect, encryption, the exchange of versions,
// and the sharing of one port by several services. It knows nothing of what the connections carry.
package peer

import (
	"context"
	"net"
)

// Network is how one node reaches the others. Addresses are HOST:PORT.
type Network interface {
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// TCP is the operating system's network.
type TCP struct{}

// Listen implements Network.
func (TCP) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

// Dial implements Network.
func (TCP) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
