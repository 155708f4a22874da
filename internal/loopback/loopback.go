// Package loopback owns the rule that a server without passwords is reachable only from its own machine.
package loopback

import (
	"fmt"
	"net"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Is reports whether an address can only be of this machine.
func Is(address net.Addr) bool {
	if tcp, ok := address.(*net.TCPAddr); ok {
		return tcp.IP.IsLoopback()
	}
	_, ok := address.(*net.UnixAddr)
	return ok || address != nil && address.Network() == "pipe"
}

// Check refuses an address that other machines could reach, unless there are passwords.
func Check(address net.Addr, passwords bool) error {
	if passwords || Is(address) {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
		"refusing to listen on %s: no role has a password, so anyone could connect", address).
		WithHint("Give the administrator one: start heddle serve with --admin-password-file FILE or HEDDLE_ADMIN_PASSWORD, " +
			"or run ALTER ROLE heddle PASSWORD '...'. Until then, listen on 127.0.0.1 or [::1].")
}

// Listen listens on HOST:PORT, which it checks before it binds anything.
func Listen(address string, passwords bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%q is not a HOST:PORT to listen on: %w", address, err)
	}
	if err := Check(resolved, passwords); err != nil {
		return nil, err
	}
	return net.Listen("tcp", resolved.String())
}
