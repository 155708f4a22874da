// Package loopback owns the rule that a server without passwords is reachable only from its own machine.
package loopback

import (
	"fmt"
	"net"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Check refuses a TCP address that other machines could reach.
func Check(address net.Addr) error {
	if tcp, ok := address.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() {
		return sqlerr.New(sqlerr.FeatureNotSupported,
			"refusing to listen on %s: Heddle has no passwords, so it serves loopback addresses only", address).
			WithHint("Use 127.0.0.1 or [::1], and an SSH tunnel or a proxy to reach it from elsewhere.")
	}
	return nil
}

// Listen listens on HOST:PORT, which it checks before it binds anything.
func Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%q is not a HOST:PORT to listen on: %w", address, err)
	}
	if err := Check(resolved); err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}
