package session

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Links is what a database needs to have links to others.
type Links interface {
	// Serve is the far side of one connection. It runs on the owner, at a post that has the client's role and no relation.
	Serve(ctx context.Context, p *Post, conn io.ReadWriteCloser)
	// Describe returns the statements that create some relations as the far side of a link has them.
	Describe(ctx context.Context, link *catalog.Relation, names []sql.QualifiedName) ([]sql.Statement, error)
	// Relay takes a drill-down through one of this site's links. It runs on the owner, and Drill on the watcher's node.
	Relay(ctx context.Context, p *Post, link catalog.ID, conn io.ReadWriteCloser)
	// Drill puts a question to the Relay at the other end of a connection, which it sees to closing.
	Drill(ctx context.Context, conn io.ReadWriteCloser, d Drill) (*Drilled, error)
}

// visitService takes a link's connection from the node that it reached to the owner.
const visitService = "visit"

// visitor is who has connected. It opens such a connection, as JSON after its length.
type visitor struct {
	Role catalog.RoleID
	User string
	Link catalog.ID // that a session of this site is drilling down through, if that is who it is
}

func (who visitor) introduce(to io.Writer) error {
	text, _ := json.Marshal(who) // it has only numbers and a text
	_, err := to.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(text))), text...))
	return err
}

// Abrupt returns a link's connection as one whose Close does not wait to say goodbye in TLS.
func Abrupt(conn net.Conn) io.ReadWriteCloser {
	if encrypted, ok := conn.(*tls.Conn); ok {
		return struct {
			io.ReadWriter
			io.Closer
		}{encrypted, encrypted.NetConn()}
	}
	return conn
}

// ServeLink hands over a connection that a link has made, and returns when that is over.
func (s *Session) ServeLink(ctx context.Context, conn io.ReadWriteCloser) error {
	who, c := visitor{Role: s.login, User: s.user}, s.db.cluster
	if s.db.config.Links == nil {
		return sqlerr.Unsupported("a link to this database")
	} else if t := s.db.tenure.Load(); t.owned {
		t.receive(ctx, who, conn)
		return nil
	}
	_, owner := c.look()
	reign := c.while(fact{owner, true})
	inner, err := c.dial(ctx, reign, owner, visitService)
	if err != nil {
		return err
	}
	hangUp := func() {
		_ = inner.Close()
		_ = conn.Close()
	}
	defer hangUp()
	defer context.AfterFunc(reign, hangUp)()
	defer context.AfterFunc(ctx, hangUp)()
	if err := who.introduce(inner); err != nil {
		return err
	}
	over := make(chan struct{})
	go func() {
		defer close(over)
		defer hangUp()
		_, _ = io.Copy(inner, conn) // either end learns of a failure by losing the connection
	}()
	_, _ = io.Copy(conn, inner)
	hangUp()
	<-over
	return nil
}

func (c *cluster) serveVisits() {
	listener := c.db.replica.Listen(visitService)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		c.serving.Go(func() { c.serveVisit(conn) })
	}
}

func (c *cluster) serveVisit(conn net.Conn) {
	defer conn.Close()
	var size uint16
	var who visitor
	if binary.Read(conn, binary.BigEndian, &size) != nil || json.NewDecoder(io.LimitReader(conn, int64(size))).Decode(&who) != nil {
		return
	}
	if t := c.db.tenure.Load(); t.owned && c.db.config.Links != nil {
		t.receive(t.life, who, conn)
	}
}

func (t *tenure) receive(ctx context.Context, who visitor, conn io.ReadWriteCloser) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(t.life, func() { end(errMoved) })()
	if p := (&Post{Logger: t.db.config.Logger, tenure: t, visitor: who}); who.Link != 0 {
		t.db.config.Links.Relay(ctx, p, who.Link, conn)
	} else {
		t.db.config.Links.Serve(ctx, p, conn)
	}
}

// Redefine runs a statement that changes definitions and has no text, within Transact.
func (s *Session) Redefine(statement sql.Statement) error {
	_, err := s.define(statement, deafClient{})
	return err
}
