package pgwire

import "github.com/heddledb/heddle/internal/session"

// linkParameter, in a startup message, says that all that follows the first ReadyForQuery is the protocol of links.
const linkParameter = "heddle.link"

// serveLink gives the connection over to a link, which reads and writes it from several goroutines.
func (c *connection) serveLink() error {
	c.socket.dismissWatcher()
	if c.input.Buffered() > 0 || len(c.socket.ahead) > 0 {
		return violation("a link must wait until the server is ready")
	}
	return c.session.ServeLink(c.socket.life, session.Abrupt(c.socket.stream))
}
