package pgwire

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// connection serves one client on one goroutine, which also runs its statements. It is their session.Client.
type connection struct {
	server  *Server
	socket  *socket
	input   input
	session *session.Session
	key     pgproto3.BackendKeyData

	local       bool // both the client and the port are of this machine alone
	leaveLobby  func()
	certificate *tls.Certificate // the one that the client was shown, if that is known

	// One context serves all statements, until a cancel request spends it.
	ctx    context.Context
	cancel atomic.Pointer[context.CancelFunc]

	linking  bool  // see linkParameter
	skipping bool  // a message of the extended protocol failed, so all up to Sync are dropped
	fatal    error // why the connection cannot go on

	// Of the statement at hand.
	source     string // the text that its positions refer to
	fields     []value.Field
	formats    []int16
	copyingOut bool
}

func newConnection(server *Server, conn net.Conn, local bool, leaveLobby func()) *connection {
	c := &connection{server: server, local: local, leaveLobby: leaveLobby}
	c.socket = newSocket(server.life, conn, c.patience)
	c.input = newInput(c.socket)
	c.renewContext()
	return c
}

func (c *connection) patience() time.Duration {
	if c.session == nil {
		return 0
	}
	return c.session.IdleTimeout()
}

// renewContext forgets any cancel request so far.
func (c *connection) renewContext() {
	if c.ctx == nil || c.ctx.Err() != nil {
		ctx, cancel := context.WithCancel(c.socket.life)
		c.ctx = ctx
		c.cancel.Store(&cancel)
	}
}

func (c *connection) cancelStatement() { (*c.cancel.Load())() }

// terminate ends the connection from another goroutine, even if its client has stopped reading.
func (c *connection) terminate(cause error) {
	c.socket.end(cause)
	c.socket.interruptRead()
	time.AfterFunc(farewellTime, func() { c.socket.conn.Close() })
}

func (c *connection) serve() {
	defer c.leaveLobby()
	defer c.socket.close()
	defer c.contain()
	defer func() {
		if c.session != nil {
			c.server.dismiss(c)
			c.session.Close()
		}
	}()
	err := c.startup()
	if err == nil && c.linking {
		err = c.serveLink()
	} else if err == nil && c.session != nil {
		err = c.converse()
	}
	if err != nil && !errors.Is(err, errDisconnected) {
		c.sendError("FATAL", err)
	}
}

// contain keeps a panic to its connection. It must be deferred.
func (c *connection) contain() {
	if bug := recover(); bug != nil {
		c.server.config.Logger.Error("a connection failed on a bug", "panic", bug, "stack", string(debug.Stack()))
		c.sendError("FATAL", sqlerr.New(sqlerr.InternalError, "internal error: %v", bug))
	}
}

// converse answers messages until the client says goodbye, or returns why the connection must end.
func (c *connection) converse() error {
	for {
		if err := c.awaitMessage(); err != nil {
			return err
		}
		kind, body, err := c.receive()
		if err != nil || kind == 'X' {
			return err
		}
		if c.skipping && kind != 'S' {
			continue
		}
		c.source, c.session.Arrival = "", c.socket.reads
		err = c.handle(kind, body)
		switch {
		case c.fatal != nil:
			return c.fatal
		case err != nil && c.socket.life.Err() != nil:
			return context.Cause(c.socket.life)
		case err != nil:
			c.session.Abort()
			c.renewContext()
			c.sendError("ERROR", err)
		}
		if err := c.conclude(kind, err != nil); err != nil {
			return err
		}
	}
}

// awaitMessage returns once there is input that is not for a batch.
func (c *connection) awaitMessage() error {
	for {
		if c.input.Buffered() == 0 {
			if _, err := c.input.Peek(1); err != nil {
				return err
			}
			c.renewContext() // a request that found nothing to cancel is not kept for the next statement
		}
		if err := c.input.completeBind(); err != nil {
			return err
		}
		if batched, err := c.batch(); err != nil || !batched {
			return err
		}
	}
}

// receive reads a message. If it cannot, the connection is over.
func (c *connection) receive() (kind byte, body []byte, err error) {
	if c.socket.life.Err() != nil {
		c.fatal = context.Cause(c.socket.life)
	} else {
		kind, body, c.fatal = c.input.message()
	}
	return kind, body, c.fatal
}

func (c *connection) handle(kind byte, body []byte) error {
	switch kind {
	case 'Q':
		return c.query(body)
	case 'P':
		return c.parse(body)
	case 'B':
		return c.bind(body)
	case 'D':
		return c.describe(body)
	case 'E':
		return c.execute(body)
	case 'C':
		return c.close(body)
	case 'S':
		return c.session.Sync()
	case 'F':
		return sqlerr.Unsupported("the function call message")
	}
	return nil // Flush, or what is left of a COPY that failed
}

// conclude does what follows a message, whether or not that failed.
func (c *connection) conclude(kind byte, failed bool) error {
	switch {
	case kind == 'Q', kind == 'S', kind == 'F':
		c.skipping = false
		return c.ready()
	case kind == 'H', failed:
		c.skipping = failed
		return c.deliver()
	}
	return c.socket.flushIfFull()
}

func (c *connection) ready() error {
	c.sendStatus()
	return c.deliver()
}

func (c *connection) sendStatus() {
	c.reportSettings()
	out, start := beginMessage(c.socket.out, 'Z')
	c.socket.out = endMessage(append(out, byte(c.session.Status())), start)
}

// deliver sees to it that the client gets the output without asking again.
func (c *connection) deliver() error {
	if c.input.Buffered() > 0 {
		return c.socket.hold()
	}
	return c.socket.flush()
}

func (c *connection) reportSettings() {
	c.session.Report(func(name, text string) { c.send(&pgproto3.ParameterStatus{Name: name, Value: text}) })
}

// malformed turns the error of decoding a message into the one that the client gets.
func malformed(err error) error {
	if err == nil {
		return nil
	}
	return violation("invalid message format: %v", err)
}

func (c *connection) run(portal *session.Portal, maxRows int64) (session.Outcome, error) {
	c.fields, c.formats, c.copyingOut = c.session.PortalFields(portal), portal.Formats, false
	outcome, err := c.session.Execute(c.ctx, portal, maxRows, c)
	if err == nil && c.copyingOut {
		c.send(&pgproto3.CopyDone{})
	}
	return outcome, err
}
