package loopback

import (
	"net"
	"testing"
)

func TestCheck(t *testing.T) {
	tcp := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip)} }
	for address, local := range map[net.Addr]bool{
		tcp("127.0.0.1"): true, tcp("::1"): true, tcp("::ffff:127.0.0.2"): true, &net.UnixAddr{}: true,
		tcp(""): false, tcp("0.0.0.0"): false, tcp("::"): false, tcp("192.0.2.1"): false, &net.UDPAddr{}: false,
	} {
		if without, with := Check(address, false), Check(address, true); (without == nil) != local || with != nil {
			t.Errorf("%#v: without passwords %v, with them %v", address, without, with)
		}
	}
}
