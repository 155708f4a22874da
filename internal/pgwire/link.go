package pgwire

import "net"

// linkParameter, in a startup message, says that all that follows the first ReadyForQuery is the protocol of links.
const linkParameter = "heddle.link"

// serveLink gives the connection over to a link, which reads and writes it from several goroutines.
func (c *connection) serveLink() error {
	c.socket.dismissWatcher()
	if c.input.Buffered() > 0 || len(c.socket.ahead) > 0 {
		return violation("a link must wait until the server is ready")
	}
	return c.session.ServeLink(c.socket.life, abrupt{c.socket.stream, c.socket.conn})
}

// abrupt is a stream whose Close does not wait to say goodbye in TLS.
type abrupt struct {
	net.Conn
	under net.Conn
}

func (a abrupt) Close() error { return a.under.Close() }
