// Package pgsource owns keeping tables equal to those of a PostgreSQL database: a copy at a slot's snapshot, and then
// logical replication from that slot.
//
// A position is noted in the transaction that applies everything before it, and the slot is confirmed only to a position
// that has been committed. A position holds for one shape of the tables on both sides. Whatever puts it in doubt has the
// same cure, which is to copy again and write the difference.
package pgsource

import (
	"context"
	"errors"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ledger"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
)

// Config says what a source follows.
type Config struct {
	Server *pgconn.Config
	Tables []Table
	// Slot names the replication slot, and the publication too unless Publication names one that is somebody else's.
	Slot, Publication string
	Overwrite         bool // a table that has rows may become a copy
}

// Table is the name of a table in PostgreSQL, and its copy. Names have a schema.
type Table struct {
	From   sql.QualifiedName
	Target catalog.ID        // or else
	Into   sql.QualifiedName // which is created if it is missing
}

// copyIn returns the table's copy, or nil.
func (t Table) copyIn(c *catalog.Catalog) *catalog.Relation {
	if t.Target != 0 {
		return c.Relation(t.Target)
	}
	return c.Lookup(nil, t.Into.Schema, t.Into.Name)
}

// The notes of a source. It also has one for the columns of each table.
const (
	positionNote = catalog.ProgressNote // the LSN up to which all is applied; there is none during a copy
	shapeNote    = "shape"              // a digest of the definitions that the position holds for
	copiesNote   = "copies"             // the IDs of the tables that it has claimed
)

// doubt is a reason to copy the tables again.
type doubt string

func (d doubt) Error() string { return string(d) }

// source is one run of a source, on one connection.
type source struct {
	Config
	post     *session.Post
	session  *session.Session
	upstream *pgx.Conn

	layout   layout
	mirrors  []*mirror // for each of the layout's tables
	position pglogrepl.LSN
	rows     int // that the transaction has changed
}

// Run is the duty of a source.
func (c Config) Run(ctx context.Context, post *session.Post) error {
	own := post.Session()
	defer own.Close()
	for {
		s := &source{Config: c, post: post, session: own}
		err := s.follow(ctx)
		reason, ok := errors.AsType[doubt](err)
		if !ok {
			return err
		}
		post.Logger.Warn("its tables will be copied again", "reason", reason)
		if err := s.forget(ctx); err != nil {
			return err
		}
	}
}

// follow goes on from the noted position, or from a copy if there is none, until something fails.
func (s *source) follow(ctx context.Context) (err error) {
	if s.upstream, err = s.connect(ctx); err != nil {
		return err
	}
	defer hangUp(s.upstream.PgConn())
	if err := checkServer(ctx, s.upstream); err != nil {
		return err
	}
	if s.layout, err = s.survey(ctx); err != nil {
		if _, ok := errors.AsType[unfit](err); ok { // while it is published, PostgreSQL may refuse to write it
			return errors.Join(err, s.withdraw(ctx))
		}
		return err
	}
	if err := s.session.Transact(ctx, s.resume); err != nil {
		return err
	}
	if s.position == 0 {
		err = s.copy(ctx)
	}
	if err != nil {
		return err
	}
	return s.stream(ctx)
}

// resume reads the position, and checks that it still holds.
func (s *source) resume() error {
	id := s.post.Relation.ID
	position, err := s.session.Note(id, positionNote)
	if err != nil || position == "" {
		return err
	}
	if s.position, err = pglogrepl.ParseLSN(position); err != nil {
		return err
	}
	shape, err := s.session.Note(id, shapeNote)
	if err == nil && (s.bind() != nil || shape != s.shape()) {
		return errRedefined
	}
	return err
}

const errRedefined = doubt("a table or the publication has been redefined, or PostgreSQL is another server")

// advance notes in the transaction that all is applied up to an LSN. If that then fails, the run ends.
func (s *source) advance(to pglogrepl.LSN) error {
	rows := s.rows
	s.position, s.rows = to, 0
	return ledger.Advance(s.session, s.post.Relation, rows, to.String())
}

// forget comes before the slot is dropped, and so also proves that this node is still the owner.
func (s *source) forget(ctx context.Context) error {
	return s.session.Transact(ctx, func() error { return s.session.SetNote(s.post.Relation.ID, positionNote, "") })
}

// withdraw gives up the position, and all that the source has made in PostgreSQL.
func (s *source) withdraw(ctx context.Context) error {
	if err := s.forget(ctx); err != nil {
		return err
	}
	return s.unpublish(ctx, s.upstream)
}
