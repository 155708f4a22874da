package pgsource

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// layout is all that can change in PostgreSQL without the replication stream giving the rows that it has changed.
type layout struct {
	Server      string // its identifier and timeline
	Publication string // changes whenever that is altered
	Tables      []*table
}

// table is a table in PostgreSQL.
type table struct {
	OID          uint32
	Schema, Name string
	Partitioned  bool
	Files        []uint32 // of its partitions, which can be attached, detached and truncated unpublished
	Key          []string
	Columns      []column // without those that are generated, which are not published
}

type column struct {
	Number   int16
	Name     string
	TypeOID  uint32
	Modifier int32
	Type     string // that a copy is given
}

// unfit says why a table cannot be followed.
type unfit string

func (u unfit) Error() string { return string(u) }

func (t *table) String() string { return t.Schema + "." + t.Name }

// rows names just the rows that are published as the table's: those of its partitions, but not of tables that inherit it.
func (t *table) rows() string {
	if t.Partitioned {
		return quote(t.Schema, t.Name)
	}
	return "ONLY " + quote(t.Schema, t.Name)
}

// matches reports whether the stream describes the table as the layout does.
func (t *table) matches(m *pglogrepl.RelationMessage) bool {
	identifies := func(name string) bool {
		return slices.ContainsFunc(m.Columns, func(c *pglogrepl.RelationMessageColumn) bool { return c.Name == name && c.Flags&1 != 0 })
	}
	return slices.EqualFunc(t.Columns, m.Columns, func(a column, b *pglogrepl.RelationMessageColumn) bool {
		return a.Name == b.Name && a.TypeOID == b.DataType && a.Modifier == b.TypeModifier &&
			(identifies(a.Name) || !slices.Contains(t.Key, a.Name))
	})
}

// survey reads only catalogs, and so waits for no lock on a table.
func (s *source) survey(ctx context.Context) (l layout, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var oids []uint32
	for _, names := range s.Tables {
		t, err := describe(ctx, s.upstream, names.From)
		if err != nil {
			return l, err
		}
		l.Tables, oids = append(l.Tables, t), append(oids, t.OID)
	}
	err = s.upstream.QueryRow(ctx, `
		SELECT concat_ws(' ', system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8)), coalesce((
			SELECT concat_ws(' ', p.oid, p.xmin, ARRAY(SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = ANY ($2) ORDER BY 1))
			FROM pg_publication p WHERE pubname = $1), '')
		FROM pg_control_system()`, cmp.Or(s.Publication, s.Slot), oids).Scan(&l.Server, &l.Publication)
	return l, err
}

// member is a table or one of its partitions.
type member struct {
	OID, File                         uint32
	Name, Kind, Persistence, Identity string
	Key                               []string
}

// A deferrable key identifies no row in the middle of a transaction, and PostgreSQL does not count it either.
const membersQuery = `
	WITH RECURSIVE member AS (
		SELECT c.oid, c.relkind, 0 AS depth FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = $1 AND relname = $2
		UNION ALL
		SELECT c.oid, c.relkind, depth + 1 FROM member m JOIN pg_inherits ON inhparent = m.oid JOIN pg_class c ON c.oid = inhrelid
		WHERE m.relkind = 'p')
	SELECT c.oid, relfilenode, c.oid::regclass::text, c.relkind::text, relpersistence::text, relreplident::text, ARRAY(
		SELECT attname::text FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY k (number, place), pg_attribute
		WHERE indrelid = c.oid AND indisvalid AND indimmediate AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END
			AND place <= indnkeyatts AND attrelid = c.oid AND attnum = number
		ORDER BY place)
	FROM member JOIN pg_class c USING (oid) ORDER BY depth, c.oid`

// A domain stands for the type beneath it.
const columnsQuery = `
	WITH RECURSIVE layer AS (
		SELECT attnum, atttypid AS base, atttypmod AS modifier FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
		UNION ALL
		SELECT attnum, typbasetype, typtypmod FROM layer JOIN pg_type t ON t.oid = base WHERE typtype = 'd')
	SELECT attnum, attname::text, atttypid, atttypmod, base, modifier, attgenerated <> '',
		CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN greatest(attndims, 1) ELSE 0 END
	FROM layer JOIN pg_attribute USING (attnum) JOIN pg_type t ON t.oid = base WHERE attrelid = $1 AND typtype <> 'd' ORDER BY attnum`

func describe(ctx context.Context, conn *pgx.Conn, name sql.QualifiedName) (*table, error) {
	rows, _ := conn.Query(ctx, membersQuery, name.Schema, name.Name) // rows has the error
	members, err := pgx.CollectRows(rows, pgx.RowToStructByPos[member])
	if err != nil {
		return nil, err
	} else if len(members) == 0 {
		return nil, unfit(fmt.Sprintf("PostgreSQL has no table %s", name))
	}
	root := members[0]
	t := &table{OID: root.OID, Schema: name.Schema, Name: name.Name, Partitioned: root.Kind == "p", Key: root.Key}
	for _, m := range members {
		if err := m.check(t.Key); err != nil {
			return nil, err
		} else if t.Partitioned {
			t.Files = append(t.Files, m.File)
		}
	}

	var c column
	var base uint32
	var modifier, dimensions int32
	var generated bool
	rows, _ = conn.Query(ctx, columnsQuery, t.OID)
	_, err = pgx.ForEachRow(rows, []any{&c.Number, &c.Name, &c.TypeOID, &c.Modifier, &base, &modifier, &generated, &dimensions}, func() error {
		switch {
		case !generated:
			c.Type = typeFor(base, modifier, dimensions).String()
			t.Columns = append(t.Columns, c)
		case root.Identity == "f" && versionOf(conn) >= strictVersion || slices.Contains(t.Key, c.Name):
			return unfit(fmt.Sprintf("the replica identity of table %s has the generated column %q, which PostgreSQL does not publish", t, c.Name))
		}
		return nil
	})
	return t, err
}

func (m member) check(key []string) error {
	switch {
	case m.Kind != "r" && m.Kind != "p" || m.Persistence != "p":
		return unfit(m.Name + " is not a logged table, so PostgreSQL cannot publish it")
	case m.Identity == "n":
		return unfit(fmt.Sprintf("table %s has no replica identity: run ALTER TABLE %[1]s REPLICA IDENTITY DEFAULT in PostgreSQL", m.Name))
	case len(m.Key) == 0:
		return unfit(fmt.Sprintf("table %s has no key: in PostgreSQL give it a primary key that is not deferrable, or REPLICA IDENTITY USING INDEX",
			m.Name))
	case !slices.Equal(m.Key, key):
		return unfit(fmt.Sprintf("partition %s has another replica identity than its table", m.Name))
	}
	return nil
}

// alike are the types that mean the same here, and have the same text.
var alike = []value.Base{
	value.Bool, value.Bytea, value.Name, value.Int2, value.Int4, value.Int8, value.OID, value.Float4, value.Float8, value.Numeric,
	value.Text, value.Varchar, value.Char, value.Date, value.Time, value.Timestamp, value.TimestampTZ, value.Interval,
	value.UUID, value.JSON, value.JSONB,
}

// typeFor returns the type that holds every value of one of PostgreSQL's, which at worst is text.
func typeFor(oid uint32, modifier, dimensions int32) value.Type {
	t, _ := value.TypeOfOID(oid)
	switch {
	case dimensions > 1:
		return value.Text.Type()
	case t.Vector || !slices.Contains(alike, t.Base) || t.Base == value.Char && modifier < 0:
		return value.Type{Base: value.Text, Array: dimensions == 1}
	}
	return t.WithModifier(modifier)
}
