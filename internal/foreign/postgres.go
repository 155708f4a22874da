package foreign

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// Postgres finds rows in a table or a view of a PostgreSQL. A batch is a query for each key, all in one round trip. So the
// server chooses the types of the keys, and says which key a row or an error is for.
type Postgres struct {
	config       *pgconn.Config
	query        string
	columns, key []value.Field
	idle         chan *pgconn.PgConn
}

// NewPostgres connects to nothing yet. At most so many calls may be under way at once.
func NewPostgres(config *pgconn.Config, from pgx.Identifier, r *catalog.Relation, calls int) *Postgres {
	p := &Postgres{config: config, idle: make(chan *pgconn.PgConn, calls)}
	p.columns, p.key = Columns(r)
	var names, tests []string
	for _, c := range p.columns {
		names = append(names, pgx.Identifier{c.Name}.Sanitize())
	}
	for i, c := range p.key {
		tests = append(tests, fmt.Sprintf("%s = $%d", pgx.Identifier{c.Name}.Sanitize(), i+1))
	}
	p.query = fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT 2", strings.Join(names, ", "), from.Sanitize(), strings.Join(tests, " AND "))
	return p
}

// Find is a Finder.
func (p *Postgres) Find(ctx context.Context, keys []value.Row) ([]Found, error) {
	select {
	case conn := <-p.idle:
		if found, err := p.findOn(ctx, conn, keys); err == nil || ctx.Err() != nil { // else it may only have been cut while idle
			return found, err
		}
	default:
	}
	conn, err := pgconn.ConnectConfig(ctx, p.config)
	if err != nil {
		return nil, err
	}
	return p.findOn(ctx, conn, keys)
}

// findOn keeps the connection for the next call, unless it fails.
func (p *Postgres) findOn(ctx context.Context, conn *pgconn.PgConn, keys []value.Row) (found []Found, _ error) {
	for len(found) < len(keys) {
		var err error
		found, err = p.ask(ctx, conn, keys[len(found):], found)
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(failure.Code, dataException) && len(found) < len(keys) {
			found = append(found, Found{Refusal: err})
		} else if err != nil {
			hangUp(conn)
			return nil, err
		}
	}
	p.idle <- conn
	return found, nil
}

// dataException is the class of the errors that one key can cause, as by not being a valid uuid.
const dataException = "22"

// ask appends what is found for each key, as far as the first error.
func (p *Postgres) ask(ctx context.Context, conn *pgconn.PgConn, keys []value.Row, found []Found) ([]Found, error) {
	var batch pgconn.Batch
	for _, key := range keys {
		params := make([][]byte, len(p.key))
		for i, c := range p.key {
			params[i] = []byte(textOf(key.Get(i), c.Type))
		}
		batch.ExecParams(p.query, params, nil, nil, nil)
	}
	results, err := conn.ExecBatch(ctx, &batch).ReadAll()
	for _, result := range results {
		if result.Err != nil {
			break
		}
		found = append(found, p.read(result.Rows))
	}
	return found, err
}

func (p *Postgres) read(rows [][][]byte) Found {
	if len(rows) == 0 {
		return Found{}
	} else if len(rows) > 1 {
		return Found{Refusal: errors.New("the source has more than one row with that key")}
	}
	row := make([]value.Value, len(p.columns))
	for slot, text := range rows[0] {
		if text == nil {
			continue
		}
		var err error
		if row[slot], err = value.ParseText(string(text), p.columns[slot].Type, time.UTC); err != nil {
			return Found{Refusal: fmt.Errorf("column %q: %w", p.columns[slot].Name, err)}
		}
	}
	return Found{Row: row}
}

// Close follows the last call.
func (p *Postgres) Close() {
	for len(p.idle) > 0 {
		hangUp(<-p.idle)
	}
}

// farewell is how long a server may take to be told that a connection is ending.
const farewell = time.Second

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed either way
}
