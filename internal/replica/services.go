package replica

import (
	"context"
	"net"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// userServices keeps the names that Listen is given apart from this package's own.
const userServices = "node/"

// Listen returns the listener for the connections that other nodes make to a service with DialNode. Accept fails only
// once the replica is closing, and Close closes all such connections. On a lone node it never has any. Call it once for
// each service.
func (r *Replica) Listen(service string) net.Listener {
	if r.cluster == nil {
		return silentListener{r.life}
	}
	return r.cluster.port.Service(userServices + service)
}

// DialNode returns an authenticated, encrypted connection to a service of the named member, which may be this node. It
// makes one attempt, and fails with 57P03 if that node is unknown, does not answer or does not yet listen. Nothing tells
// of a node that has gone silent later: watch Changed.
func (r *Replica) DialNode(ctx context.Context, name, service string) (net.Conn, error) {
	c := r.cluster
	if c == nil {
		return nil, notYet("this node is in no cluster")
	}
	for _, server := range c.servers() {
		to := parseCard(server.Address)
		if to.Name != name {
			continue
		}
		select {
		case c.dials <- struct{}{}:
			defer func() { <-c.dials }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		conn, err := c.dial(ctx, to, userServices+service)
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, sqlerr.New(sqlerr.CannotConnectNow, "node %q cannot be reached", name).WithDetail("%v.", err)
		}
		return conn, nil
	}
	return nil, notYet("node %q is not known here", name)
}

// silentListener accepts nothing until a context ends.
type silentListener struct{ life context.Context }

func (l silentListener) Accept() (net.Conn, error) {
	<-l.life.Done()
	return nil, net.ErrClosed
}

func (silentListener) Addr() net.Addr { return &net.TCPAddr{} }
func (silentListener) Close() error   { return nil }
