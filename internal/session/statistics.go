package session

import (
	"errors"
	"io/fs"
	"math"
	"net/http"
	"time"

	"github.com/heddledb/heddle/internal/meter"
	"github.com/heddledb/heddle/internal/monitor"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Metrics returns what serves the node's statistics to Prometheus.
func (db *Database) Metrics() http.Handler { return db.monitor.Handler() }

func (db *Database) statistics() []meter.Statistic { return db.monitor.Statistics(time.Now()) }

// startMonitor follows recovery, so that the replay of the log is in no rate.
func (db *Database) startMonitor() error {
	db.monitor.Restart(time.Now())
	if db.config.LogLevel != nil {
		db.firstLogLevel = db.config.LogLevel.Level()
	}
	if db.config.Archive.File == "" {
		return nil
	}
	archive, err := monitor.OpenArchive(db.config.Archive)
	if err == nil {
		db.chore.Go(func() { db.keepArchive(archive) })
	}
	return err
}

// tickMeters is a chore of each partition's copy.
func (db *Database) tickMeters() {
	if db.root == nil {
		db.monitor.Tick(time.Now())
	}
	if db.replica != nil {
		db.replica.Lag() // which notes how far the log is committed by now
	}
}

func (db *Database) keepArchive(archive *monitor.Archive) {
	defer archive.Close()
	ticker := time.NewTicker(archive.Interval)
	defer ticker.Stop()
	for sample, failing := db.monitor.Sampler(time.Now()), false; ; {
		select {
		case <-ticker.C:
			err := archive.Append(sample(time.Now()))
			if err != nil && !failing {
				db.config.Logger.Warn("statistics cannot be archived", "error", err)
			}
			failing = err != nil
		case <-db.life.Done():
			return
		}
	}
}

func (db *Database) levels() monitor.Levels {
	queues, bySession := db.engine.Queues()
	l := monitor.Levels{
		Subscriptions: queues.Subscriptions, QueueBytes: queues.Bytes, QueueLag: queues.Lag, MemoryLimitBytes: db.config.MaxMemory,
	}
	for _, c := range db.listClients() {
		if l.Clients++; c.State == stateActive {
			l.ActiveClients++
		}
		l.MostSubscriptions = max(l.MostSubscriptions, bySession[c.Session].Subscriptions)
	}
	for _, n := range db.nodes() {
		if n.State == string(replica.Down) {
			l.NodesDown++
		}
	}
	for _, held := range append(db.partitions.held(), db) {
		if l.Rows += held.engine.Rows(); held.replica != nil {
			entries, age := held.replica.Lag()
			l.UnappliedEntries, l.ReplicationLag = l.UnappliedEntries+entries, max(l.ReplicationLag, age)
		}
	}
	return l
}

func (h *host) ArchivedStatistics(wanted func(time.Time) bool, yield func(time.Time, string, float64) error) error {
	if err := h.session().checkAtHome("read the archive of statistics"); err != nil {
		return err
	}
	file := h.db.config.Archive.File
	if file == "" {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this node keeps no archive of statistics").
			WithHint("Start it with --data or --statistics-file.")
	}
	err := monitor.ReadArchive(file, func(sample monitor.Sample) (err error) {
		if !wanted(sample.Time) {
			return nil
		}
		for i := 0; i < len(sample.Values) && err == nil; i++ {
			if !math.IsNaN(sample.Values[i]) {
				err = yield(sample.Time, sample.Names[i], sample.Values[i])
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) { // the first sample is yet to be taken
		return nil
	}
	return err
}
