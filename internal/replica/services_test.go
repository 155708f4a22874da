package replica

import (
	"io"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestNodesAreDialledByName(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		a, b := g.nodes["a"], g.nodes["b"]
		_, err := a.DialNode(g.ctx(), "b", "greeting")
		wantError(g.T, err, sqlerr.CannotConnectNow, `node "b" cannot be reached`)
		_, err = a.DialNode(g.ctx(), "z", "greeting")
		wantError(g.T, err, sqlerr.CannotConnectNow, `node "z" is not known`)

		listener := b.Listen("greeting")
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_, _ = io.WriteString(conn, "from b")
				_ = conn.Close()
			}
		}()
		for _, caller := range []*node{a, b} {
			conn, err := caller.DialNode(g.ctx(), "b", "greeting")
			must(g, err)
			if got, _ := io.ReadAll(conn); string(got) != "from b" {
				g.Errorf("%s read %q", caller.name, got)
			}
		}
	})
}
