// Ship takes a headquarters and a ship through an outage of the link between them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"

	"github.com/heddledb/heddle"
)

const headquarters = `
	CREATE TABLE tracks (name text PRIMARY KEY, at geopoint, threat int CHECK (threat BETWEEN 0 AND 5));
	INSERT INTO tracks VALUES ('ferry', '(60.1,5.0)', 0), ('trawler', '(60.3,4.8)', 0), ('tanker', '(63.0,6.0)', 0);
	CREATE STREAM alerts (text text) WITH (retention = '1 day');
	CREATE TABLE supplies (ship text, kind text, tonnes bigint, PRIMARY KEY (ship, kind))`

const ship = `
	CREATE VARIABLE position geopoint = '(60.0,5.0)';
	CREATE TABLE stores (id int PRIMARY KEY, kind text, tonnes int);
	INSERT INTO stores VALUES (1, 'fuel', 40), (2, 'fuel', 35), (3, 'water', 12);
	CREATE MATERIALIZED VIEW supplies AS SELECT 'petrel' AS ship, kind, sum(tonnes) AS tonnes FROM stores GROUP BY kind;
	CREATE LINK home TO 'postgres://%s/heddle'
		FOR TABLE tracks WHERE within_radius(at, position, 100000), VIEW supplies, STREAM alerts PRIORITY 1`

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "ship")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	v := &voyage{ctx: ctx, out: out, address: "127.0.0.1:0"}
	defer v.close()
	const tracks = "SELECT name || ', threat ' || threat FROM tracks ORDER BY name"

	hq := v.open(heddle.Config{Site: "hq"})
	v.exec(hq, headquarters)
	cut := v.serve(hq)
	petrel := v.open(heddle.Config{Site: "petrel", Dir: dir})
	v.exec(petrel, fmt.Sprintf(ship, v.address))
	v.await(petrel, "SELECT state = 'up' FROM heddle.links")
	v.show("The ship has the tracks near it", petrel, tracks)

	cut()
	v.exec(petrel, "INSERT INTO tracks VALUES ('buoy', '(60.0,5.1)', 1)")
	v.exec(petrel, "UPDATE tracks SET threat = 2 WHERE name = 'ferry'")
	v.exec(petrel, "UPDATE tracks SET threat = 9 WHERE name = 'trawler'")
	v.exec(petrel, "INSERT INTO alerts VALUES ('adrift: a buoy'); UPDATE stores SET tonnes = 10 WHERE id = 1")
	v.exec(hq, "UPDATE tracks SET threat = 1 WHERE name = 'ferry'")
	v.close(petrel)
	petrel = v.open(heddle.Config{Site: "petrel", Dir: dir})
	v.await(petrel, "SELECT state = 'failing' AND staleness > '0' FROM heddle.links")
	v.show("Cut off and restarted, it has its own writes", petrel, tracks)

	v.serve(hq)
	v.await(petrel, "SELECT state = 'up' AND unsent_bytes = 0 FROM heddle.links")
	v.show("Back in touch, the ship has", petrel, tracks)
	v.show("It has parked", petrel, "SELECT lost->>'name' || ': ' || reason FROM heddle.conflicts ORDER BY 1")
	v.show("The headquarters has", hq, tracks)
	v.show("It has been told", hq, "SELECT text FROM alerts UNION ALL SELECT kind || ': ' || tonnes FROM supplies ORDER BY 1")

	v.exec(petrel, "SET VARIABLE position = '(63.0,5.5)'")
	v.await(petrel, "SELECT count(*) = 1 FROM tracks")
	v.show("Further north, the ship has", petrel, tracks)
	return v.err
}

// voyage does nothing after its first error.
type voyage struct {
	ctx     context.Context
	out     io.Writer
	address string // of the headquarters
	opened  []*heddle.DB
	err     error
}

func (v *voyage) open(config heddle.Config) (db *heddle.DB) {
	if v.err == nil {
		if db, v.err = heddle.Open(config); v.err == nil {
			v.opened = append(v.opened, db)
		}
	}
	return db
}

// close closes some databases, or else all.
func (v *voyage) close(some ...*heddle.DB) {
	if some == nil {
		some = v.opened
	} else if v.err != nil {
		return
	}
	for _, db := range some {
		v.err = errors.Join(v.err, db.Close())
	}
}

// serve lets links reach a database until cut is called.
func (v *voyage) serve(db *heddle.DB) (cut func()) {
	var listener net.Listener
	if v.err == nil {
		listener, v.err = new(net.ListenConfig).Listen(v.ctx, "tcp", v.address)
	}
	if v.err != nil {
		return func() {}
	}
	v.address = listener.Addr().String()
	ctx, cancel := context.WithCancel(v.ctx)
	served := make(chan error, 1)
	go func() { served <- db.Serve(ctx, listener) }()
	return func() {
		cancel()
		v.err = errors.Join(v.err, <-served)
	}
}

func (v *voyage) exec(db *heddle.DB, sql string) {
	if v.err == nil {
		_, v.err = db.Exec(v.ctx, sql)
	}
}

func (v *voyage) await(db *heddle.DB, condition string) {
	for holds := false; v.err == nil && !holds; time.Sleep(10 * time.Millisecond) {
		holds, v.err = heddle.QueryOne[bool](v.ctx, db, condition)
	}
}

func (v *voyage) show(title string, db *heddle.DB, query string) {
	if v.err != nil {
		return
	}
	fmt.Fprintf(v.out, "%s:\n", title)
	for line, err := range heddle.Query[string](v.ctx, db, query) {
		if v.err = err; err == nil {
			fmt.Fprintf(v.out, "  %s\n", line)
		}
	}
}
