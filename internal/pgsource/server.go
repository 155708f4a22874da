package pgsource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// oldestVersion is the first that publishes a partitioned table as one, and says when a slot is lost.
	oldestVersion = 13
	// strictVersion is the first that refuses to update a published table with a generated column and REPLICA IDENTITY FULL.
	strictVersion = 18
	// patience is how long PostgreSQL may take over a question about its catalog.
	patience = 10 * time.Second
	// releasePause is the wait between looks at a slot whose holder has been told to go.
	releasePause = 20 * time.Millisecond
)

// settings override those of the server, the database and the role.
var settings = map[string]string{
	"search_path": "pg_catalog", "standard_conforming_strings": "on",
	"row_security":      "off", // a policy then fails the copy, and does not thin it
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0",
	"wal_sender_timeout": "30s", // how long it keeps the slot for an owner that has vanished
}

func (c Config) settled() *pgconn.Config {
	config := c.Server.Copy()
	maps.Copy(config.RuntimeParams, settings)
	delete(config.RuntimeParams, "replication")
	return config
}

func (c Config) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig("sslmode=disable") // only for the defaults of what pgx adds
	if err != nil {
		return nil, err
	}
	config.Config = *c.settled()
	return pgx.ConnectConfig(ctx, config)
}

func (c Config) connectToSender(ctx context.Context) (*pgconn.PgConn, error) {
	config := c.settled()
	config.RuntimeParams["replication"] = "database"
	return pgconn.ConnectConfig(ctx, config)
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed in any case
}

func versionOf(conn *pgx.Conn) (major int) {
	_, _ = fmt.Sscanf(conn.PgConn().ParameterStatus("server_version"), "%d", &major) // every server says
	return major
}

func checkServer(ctx context.Context, conn *pgx.Conn) error {
	var level string
	var standby bool
	err := conn.QueryRow(ctx, "SELECT current_setting('wal_level'), pg_is_in_recovery()").Scan(&level, &standby)
	switch version := versionOf(conn); {
	case err != nil:
		return err
	case version < oldestVersion:
		return fmt.Errorf("PostgreSQL %d is too old: a source needs %d or later", version, oldestVersion)
	case standby:
		return errors.New("PostgreSQL is a standby: give the source the address of the primary")
	case level != "logical":
		return fmt.Errorf("PostgreSQL's wal_level is %s: run ALTER SYSTEM SET wal_level = logical there, and restart it", level)
	}
	return nil
}

// checkSlot makes sure that the slot can give all that follows the position.
func (s *source) checkSlot(ctx context.Context) error {
	var lost, ahead, behind bool
	err := s.upstream.QueryRow(ctx, `
		SELECT coalesce(wal_status = 'lost' OR confirmed_flush_lsn IS NULL, true), coalesce(confirmed_flush_lsn > $2::text::pg_lsn, false),
			pg_current_wal_flush_lsn() < $2::text::pg_lsn
		FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`,
		s.Slot, s.position.String()).Scan(&lost, &ahead, &behind)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return doubt("the replication slot is gone")
	case lost:
		return doubt("PostgreSQL has invalidated the replication slot")
	case ahead:
		return doubt("the replication slot is past what has been applied, as after a restore from a backup")
	case behind:
		return doubt("PostgreSQL has gone back to before what has been applied")
	}
	return err
}

// release ends the connection that has the slot, which is an earlier owner's that PostgreSQL has not yet given up.
func (c Config) release(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		held, err := conn.Exec(ctx, "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active", c.Slot)
		if err != nil {
			return fmt.Errorf("freeing replication slot %s: %w", c.Slot, err)
		} else if held.RowsAffected() == 0 {
			return nil
		}
		time.Sleep(releasePause)
	}
}

// unpublish drops the source's own publication, and the slot, which may be in the database of an earlier URL.
func (c Config) unpublish(ctx context.Context, conn *pgx.Conn) error {
	err := c.release(ctx, conn)
	if err == nil {
		_, err = conn.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", c.Slot)
	}
	if err == nil {
		_, err = conn.Exec(ctx, "DROP PUBLICATION IF EXISTS "+quote(c.Slot))
	}
	return err
}

// publish makes the source's own publication, or checks that another's leaves nothing out.
func (s *source) publish(ctx context.Context) error {
	if s.Publication != "" {
		return s.checkPublication(ctx)
	}
	var names []string
	for _, t := range s.layout.Tables {
		names = append(names, "ONLY "+quote(t.Schema, t.Name))
	}
	_, err := s.upstream.Exec(ctx, fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root = true)",
		quote(s.Slot), strings.Join(names, ", ")))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "42501" {
		return fmt.Errorf("%w: have the tables' owner create a publication, and name it in the option publication", err)
	}
	return err
}

func (s *source) checkPublication(ctx context.Context) error {
	for _, t := range s.layout.Tables {
		var whole bool
		var names []string
		for _, c := range t.Columns {
			names = append(names, c.Name)
		}
		// As JSON, a row simply lacks the columns that came with later versions.
		err := s.upstream.QueryRow(ctx, `
			SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AND to_jsonb(t) ->> 'rowfilter' IS NULL
				AND coalesce(to_jsonb(t) -> 'attnames' ?& $4, true) AND coalesce(to_jsonb(p) ->> 'pubgencols', 'n') = 'n'
			FROM pg_publication p JOIN pg_publication_tables t USING (pubname) WHERE pubname = $1 AND schemaname = $2 AND tablename = $3`,
			s.Publication, t.Schema, t.Name, names).Scan(&whole)
		switch {
		case errors.Is(err, pgx.ErrNoRows):
			return fmt.Errorf("PostgreSQL has no publication %q with table %s in it (a partitioned table needs publish_via_partition_root)",
				s.Publication, t)
		case err != nil:
			return err
		case !whole:
			return fmt.Errorf("publication %q must have all the rows, columns and operations of table %s, and no generated column", s.Publication, t)
		}
	}
	return nil
}

// openSnapshot makes the slot, and begins a transaction that sees all that comes before its first change.
func (s *source) openSnapshot(ctx context.Context) (pglogrepl.LSN, error) {
	sender, err := s.connectToSender(ctx)
	if err != nil {
		return 0, err
	}
	defer hangUp(sender)
	slot, err := pglogrepl.CreateReplicationSlot(ctx, sender, quote(s.Slot), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return 0, fmt.Errorf("creating replication slot %s: %w", s.Slot, err)
	}
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " + literal(slot.SnapshotName)
	for _, t := range s.layout.Tables { // a table that is rewritten looks empty to an older snapshot
		begin += "; SELECT FROM " + t.rows() + " LIMIT 0"
	}
	if _, err := s.upstream.Exec(ctx, begin); err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(slot.ConsistentPoint)
}

// Remove drops what a source has made in PostgreSQL.
func (c Config) Remove(ctx context.Context) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn.PgConn())
	return c.unpublish(ctx, conn)
}

// Removal returns the statements that do in PostgreSQL what Remove does.
func (c Config) Removal() string {
	return "SELECT pg_drop_replication_slot(" + literal(c.Slot) + "); DROP PUBLICATION IF EXISTS " + quote(c.Slot) + ";"
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
