package replica

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// port is how a Raft group reaches its other members: the node's peer.Port, or a groupPort.
type port interface {
	Dial(ctx context.Context, address, member, service string) (net.Conn, error)
	Service(name string) net.Listener
	Close()
}

// groupPort is a group's part of the node's port. Its services are named for the partition and the incarnation, so a
// copy is never taken for an earlier one. Its listeners and connections end with the group.
type groupPort struct {
	node      *cluster
	partition int
	self      Copy
	opened    time.Time
	life      context.Context
	end       context.CancelFunc
}

func newGroupPort(life context.Context, node *cluster, partition int, self Copy) *groupPort {
	p := &groupPort{node: node, partition: partition, self: self, opened: time.Now()}
	p.life, p.end = context.WithCancel(life)
	return p
}

func (p *groupPort) name(service string, at Copy) string {
	kind, _, _ := strings.Cut(service, "/")
	return fmt.Sprintf("%s/%d/%d", kind, p.partition, at.Incarnation)
}

func (p *groupPort) Dial(ctx context.Context, _, member, service string) (net.Conn, error) {
	to := parseCopy(raft.ServerID(member))
	server, known := p.node.member(raft.ServerID(to.Node))
	if !known {
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "a copy of partition %d is on a node that is no member", p.partition)
	}
	for {
		conn, err := p.node.port.Dial(ctx, parseCard(server.Address).Address, to.Node, p.name(service, to))
		if err == nil {
			return p.track(conn), nil
		}
		// Founders open their copies at about the same moment. To wait for that saves the first election a timeout.
		if !sqlerr.Is(err, sqlerr.FeatureNotSupported) || time.Since(p.opened) > heartbeatTimeout {
			return nil, err
		}
		bell.Pause(ctx, retryPause)
	}
}

func (p *groupPort) Service(name string) net.Listener {
	listener := p.node.port.Service(p.name(name, p.self))
	context.AfterFunc(p.life, func() { _ = listener.Close() })
	return groupListener{listener, p}
}

func (p *groupPort) Close() { p.end() }

func (p *groupPort) track(conn net.Conn) net.Conn {
	return groupConn{conn, context.AfterFunc(p.life, func() { _ = conn.Close() })}
}

type groupListener struct {
	net.Listener
	port *groupPort
}

func (l groupListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.port.track(conn), nil
}

type groupConn struct {
	net.Conn
	forget func() bool
}

func (c groupConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
