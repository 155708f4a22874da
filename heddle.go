// Package heddle embeds Heddle, a SQL database that keeps queries current and pushes their changes.
//
// [Open] a database in memory or on a directory. Change it with [DB.Exec], read typed rows with [Query], group
// statements with [DB.Begin], and follow a query with [Subscribe]. [DB.Serve] lets PostgreSQL clients in as well.
// The SQL is PostgreSQL's, with parameters $1, $2 and so on.
//
// This package is a thin layer over internal/session. It owns its public types, and holds no rule of SQL.
package heddle

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/link"
	"github.com/heddledb/heddle/internal/loopback"
	"github.com/heddledb/heddle/internal/monitor"
	"github.com/heddledb/heddle/internal/pgwire"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Config says how to open a database. The zero Config is an empty database in memory.
type Config struct {
	// Dir is the data directory, which is created if need be. A commit returns once it is synced there.
	// If Dir is empty, the data lasts only until Close.
	Dir string
	// MaxMemoryBytes makes statements fail with 53200 rather than grow the heap past it. The heap is the whole
	// program's. 0 is no limit.
	MaxMemoryBytes int64
	// MaxConnections limits the clients of each call of [DB.Serve]. 0 is 4,000.
	MaxConnections int
	// TLS is offered to the clients of [DB.Serve]. If it is nil, they are told to do without.
	TLS *tls.Config
	// RequireTLS refuses the clients that do not ask for TLS.
	RequireTLS bool
	// ManualClock starts time at 1970-01-01 00:00:00 UTC, and moves it only by ADVANCE CLOCK.
	ManualClock bool
	// Cluster, if it is set, makes the database one node of a cluster.
	Cluster *Cluster
	// Name and SQLAddress describe this node in heddle.nodes. The name must be unique in a cluster; by default it is the
	// node's address there.
	Name, SQLAddress string
	// Zone names what this node may fail together with, such as a rack. The copies of a partition avoid sharing one.
	Zone string
	// Site names the database on links, and must differ from that of every other that they lead to. All nodes of a cluster
	// have the same. If it is empty, one is drawn for the first link.
	Site string
	// Partitions is how many are made for the first partitioned table or stream, up to 64. It cannot be changed afterwards.
	// 0 is 8.
	Partitions int
	// Routines are the functions, procedures, triggers and listeners in Go, by the names that LANGUAGE go AS 'name' gives.
	Routines map[string]Routine
	// Lookups are the sources of foreign tables FROM go, by the names of those or of their option lookup.
	Lookups map[string]Lookup
	// Logger is told of failures that no call returns. If it is nil they are discarded.
	Logger *slog.Logger
	// LogLevel, if it is the one that Logger's handler goes by, lets ALTER SYSTEM SET heddle.log_level change that.
	LogLevel *slog.LevelVar
	// Statistics says where the past of heddle.statistics is kept. By default it is not.
	Statistics StatisticsArchive
}

// StatisticsArchive is a file of samples of heddle.statistics, in which the newest take the place of the oldest.
type StatisticsArchive struct {
	// File is made at the first sample. If it is empty there is no archive.
	File string
	// Interval is the time between samples, from 100 ms. 0 is 10 seconds.
	Interval time.Duration
	// MaxBytes bounds the file, from 64 KB. 0 is 16 MB.
	MaxBytes int64
}

// DB is an open database. It is safe for concurrent use. Each call starts from a clean session, so what SET, PREPARE
// or nextval leave behind lasts only for that call, or for the [Tx] that it is made in.
type DB struct {
	database *session.Database
	wire     pgwire.Config

	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup
	close   func() error

	mu   sync.Mutex
	idle []*connection
}

// Open opens a database. It returns once everything that was ever committed to the directory has been recovered.
// A node of a cluster goes on to find the others: see [DB.Ready].
func Open(config Config) (*DB, error) {
	if config.MaxMemoryBytes < 0 || config.MaxConnections < 0 {
		return nil, public(sqlerr.New(sqlerr.InvalidParameterValue, "a limit on memory or connections cannot be negative"))
	}
	if config.RequireTLS && config.TLS == nil {
		return nil, public(sqlerr.New(sqlerr.InvalidParameterValue, "RequireTLS needs a TLS configuration"))
	}
	if len(config.Site) > sql.MaxNameBytes || value.CheckText(config.Site) != nil || strings.Contains(config.Site, "/") {
		return nil, public(sqlerr.New(sqlerr.InvalidParameterValue, "the name of a site must be text of at most %d bytes, without a slash", sql.MaxNameBytes))
	}
	links := new(link.Site)
	database, err := session.Open(session.Config{
		Storage: replica.Config{
			Dir: config.Dir, Name: config.Name, SQLAddress: config.SQLAddress, Zone: config.Zone, Cluster: config.Cluster.internal(),
		},
		ManualClock: config.ManualClock, MaxMemory: config.MaxMemoryBytes, Logger: config.Logger, Partitions: config.Partitions,
		Routines: nativeRoutines(config.Routines), Natives: nativeFunctions(config.Routines),
		CheckConnector: config.program().Check, Dropped: config.program().Remove,
		Site: config.Site, Links: links, Duty: func(r *catalog.Relation) session.Duty { return config.dutyOf(links, r) },
		LogLevel: config.LogLevel, Archive: monitor.ArchiveConfig(config.Statistics),
	})
	if err != nil {
		return nil, public(err)
	}
	db := &DB{database: database, wire: pgwire.Config{
		MaxConnections: config.MaxConnections, TLS: config.TLS, RequireTLS: config.RequireTLS, Logger: config.Logger,
	}}
	db.life, db.end = context.WithCancel(context.Background())
	db.close = sync.OnceValue(db.stop)
	return db, nil
}

// Close ends [DB.Serve] and all subscriptions, finishes the commits under way, and releases the directory.
// A node of a cluster first hands the partitions that it owns to others. Later calls fail with 57P01.
func (db *DB) Close() error { return db.close() }

func (db *DB) stop() error {
	_ = db.database.HandOver(context.Background()) // if it fails, the others hold an election
	db.mu.Lock()
	db.end()
	db.idle = nil
	db.mu.Unlock()
	db.serving.Wait()
	return public(db.database.Close())
}

// Err returns the reason why the database takes no more writes, such as a failed disk, or nil if it takes them.
func (db *DB) Err() error { return public(db.database.Err()) }

// HasPasswords reports whether any role has a password.
func (db *DB) HasPasswords() bool { return db.database.HasPasswords() }

// Serve speaks the PostgreSQL protocol on a listener until ctx ends or the database is closed. Then it disconnects
// its clients and returns nil. It always closes the listener.
//
// Once [DB.HasPasswords], every client must prove its role's password. Until then any name is let in, so the listener
// must be on a loopback address or a Unix socket. Any other listener never lets a client in without a password.
func (db *DB) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	if err := loopback.Check(listener.Addr(), db.HasPasswords()); err != nil {
		return public(err)
	}
	if !db.startServing() {
		return nil
	}
	defer db.serving.Done()
	server := pgwire.NewServer(db.database, db.wire)
	stop := sync.OnceFunc(func() { _ = server.Close() })
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	defer context.AfterFunc(db.life, stop)()
	return server.Serve(listener)
}

func (db *DB) startServing() bool {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.life.Err() != nil {
		return false
	}
	db.serving.Add(1)
	return true
}
