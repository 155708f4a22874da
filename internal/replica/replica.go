// Package replica owns durability and replication. It orders opaque payloads in a Raft log kept in Pebble, feeds the
// committed ones to a state machine on every node, and replaces the old part of the log with checkpoints. A lone node
// is a group of one voter, and each partition is a group of its own. It knows nothing of SQL.
//
// A payload is acknowledged only once it is synced to disk on a majority of the voters. The first failure of the log
// or of the machine is final until the directory is opened again, and never ends the process.
package replica

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// defaultRecordBytes is far more than one sync is worth, and still a small part of a memtable.
	defaultRecordBytes = 256 << 10
	// defaultCheckpointBytes is a log that replays in a fraction of a second.
	defaultCheckpointBytes = 16 << 20
	// Once in each tidyPeriod a share of that is enough. Else a log that grows slowly would leave thousands of small files.
	tidyPeriod, tidyShare = time.Minute, 64
	// batchRecords bounds memory during replay, when Raft reads 128 batches ahead of the machine.
	batchRecords = 2
	// catchUpRecords takes its place in a cluster, where a batch is also what a follower gets for one sync.
	catchUpRecords = 32
	// leastTrailing is how many entries a checkpoint leaves in a cluster's log, for followers that are just behind.
	leastTrailing = 64

	// heartbeatTimeout is also that of an election. A new leader takes one to five of them.
	heartbeatTimeout = 300 * time.Millisecond
	// leaseTimeout is when a leader with no majority gives up. No read relies on it, so it is as long as Raft allows.
	leaseTimeout = heartbeatTimeout - time.Millisecond
)

// Machine is the state that the log determines.
type Machine interface {
	// Apply takes one whole committed payload. Calls come in order from one goroutine, and may not keep the
	// slice. An error or a panic stops the replica.
	Apply(payload []byte) error
	// Checkpoint captures the state. It is called between applies and must be cheap; WriteTo runs beside later ones.
	Checkpoint() (io.WriterTo, error)
	// Restore reads what a checkpoint wrote. It replaces the whole state. Alone it is called at most once, before any
	// Apply. In a cluster it may also come between any two, with a later state from the owner, but never on the owner.
	Restore(io.Reader) error
}

// Config says where and how a replica is kept. Only Dir is required.
type Config struct {
	Dir    string
	FS     vfs.FS       // nil is the operating system's
	Logger *slog.Logger // nil discards

	Name       string   // the node's name, unique in its cluster; empty is the address of its cluster port, or "local"
	SQLAddress string   // only passed on, to Members
	Zone       string   // likewise
	Cluster    *Cluster // nil for a lone node

	// Release is asked on the owner before a node is removed, and may refuse. With 55006 it is asked again shortly. It
	// must not wait. Nil lets every node go.
	Release func(Member) error

	// CheckpointBytes is the least growth of the log that starts a checkpoint.
	CheckpointBytes int64

	recordBytes int
	volatile    bool
}

// Replica is one partition's log on this node. It is safe for concurrent use.
type Replica struct {
	config      Config
	root        *Replica // partition 0's, if this is a group
	fuse        *fuse
	directory   *directory
	log         *logStore
	checkpoints *checkpointStore
	stored      io.ReadCloser // the checkpoint's body, until it is restored
	applier     *applier
	raft        *raft.Raft
	proposer    *proposer
	ownership   ownership
	cluster     *cluster // nil for a lone node

	checkpointing baton.Mutex     // held while a checkpoint is taken
	life          context.Context // ends when Close begins
	end           context.CancelCauseFunc
	background    sync.WaitGroup
	close         func() error
}

var errClosed = sqlerr.New(sqlerr.AdminShutdown, "the database is closed")

func newReplica(config Config) *Replica {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.CheckpointBytes = cmp.Or(config.CheckpointBytes, defaultCheckpointBytes)
	config.recordBytes = cmp.Or(config.recordBytes, defaultRecordBytes)
	if config.Cluster == nil {
		config.Name = cmp.Or(config.Name, "local")
	} else if config.Dir == "" {
		config.Dir, config.FS, config.volatile = "memory", vfs.NewMem(), true
	}
	r := &Replica{config: config, fuse: &fuse{}, ownership: ownership{resign: make(chan struct{})}}
	r.proposer = &proposer{replica: r}
	r.life, r.end = context.WithCancelCause(context.Background())
	r.close = sync.OnceValue(r.release)
	return r
}

// Open creates or recovers the replica in config.Dir. Alone, it returns once the machine has everything that was ever
// acknowledged and this node's claim is committed. In a cluster it waits for no other node, unless the directory is
// damaged, and returns once the machine is back where it was: see AwaitReady and AwaitUsable.
func Open(config Config, machine Machine) (*Replica, error) {
	r := newReplica(config)
	if err := contain(func() error { return r.start(machine) }); err != nil {
		cause := r.fuse.blow(err)
		_ = r.release() // the cause is the better error
		return nil, cause
	}
	r.fuse.logger.Store(r.config.Logger)
	r.background.Go(r.checkpointWhenDue)
	return r, nil
}

func (r *Replica) start(machine Machine) (err error) {
	if r.config.Cluster != nil {
		if r.cluster, err = newCluster(r); err != nil {
			return err
		}
	}
	err = r.openStores(r.Clustered())
	if r.Clustered() && sqlerr.Is(err, sqlerr.DataCorrupted) {
		r.fuse.cause.Store(nil)
		err = cmp.Or(r.closeStores(), r.refill(err))
		if r.directory = nil; err == nil {
			err = r.openStores(true)
		}
	}
	if err != nil {
		return err
	}
	if r.Clustered() && !r.hasData() && len(r.cluster.config.Join) == 0 {
		return errNowhereToJoin
	}
	if err := r.restore(machine); err != nil {
		return err
	}
	if err := r.startRaft(); err != nil {
		return err
	}
	if c := r.cluster; c != nil {
		if err := r.log.mark(); err != nil {
			return err
		}
		if err := c.start(); err != nil {
			return err
		}
		r.background.Go(func() {
			select {
			case <-c.entered:
				r.own()
			case <-r.life.Done():
			}
		})
		return r.hasten()
	}
	return r.startAlone()
}

// openStores checks everything on disk before it writes anything, so that a damaged directory stays as it was found.
func (r *Replica) openStores(clustered bool) (err error) {
	if r.directory, err = openDirectory(r.config.FS, r.config.Dir); err != nil {
		return err
	}
	r.directory.volatile = r.config.volatile
	r.checkpoints = &checkpointStore{directory: r.directory, life: r.life}
	if r.stored, err = r.checkpoints.load(); err != nil {
		return err
	}
	r.log, err = openLog(r.directory, r.fuse, r.checkpoints, clustered)
	return err
}

// restore gives the machine the checkpoint, if there is one.
func (r *Replica) restore(machine Machine) (err error) {
	r.applier = newApplier(machine, r.fuse, r.checkpoints, r.config.CheckpointBytes)
	if r.stored != nil {
		err = cmp.Or(r.applier.Restore(r.stored), diskError(r.stored.Close()))
		r.stored = nil
	}
	return err
}

func (r *Replica) hasData() bool { return r.log.last.Load() > 0 || r.checkpoints.newest().Index > 0 }

func (r *Replica) startRaft() (err error) {
	config := raft.DefaultConfig()
	config.LocalID = r.id()
	config.Logger = hclog.NewNullLogger() // its failures reach the fuse, or show in the state of a member
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = heartbeatTimeout, heartbeatTimeout, leaseTimeout
	config.CommitTimeout = 2 * heartbeatTimeout // the transport tells followers of commits
	config.BatchApplyCh, config.MaxAppendEntries = true, batchRecords
	config.NoSnapshotRestoreOnStart = true // start did it, and kept the reason for a failure
	config.SnapshotThreshold = ^uint64(0)  // checkpoints follow bytes, not entries
	config.TrailingLogs = 1                // a log that is never empty shows whether a checkpoint is missing
	config.ShutdownOnRemove = false

	if r.root == nil && !r.hasData() && r.log.variable(termVariable)+r.log.variable(clusterVariable) != "" {
		// An attempt to found or join a cluster came to nothing.
		if err := cmp.Or(r.log.SetUint64([]byte(termVariable), 0), r.log.put(clusterVariable, "")); err != nil {
			return err
		}
	}
	var transport raft.Transport
	if r.Clustered() {
		config.MaxAppendEntries = catchUpRecords
		transport = r.cluster.load()
	} else {
		var address raft.ServerAddress
		if address, transport = raft.NewInmemTransport(raft.ServerAddress(config.LocalID)); r.root == nil && !r.hasData() {
			members := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: address}}}
			if err := raft.BootstrapCluster(config, r.log, r.log, r.checkpoints, transport, members); err != nil {
				return err
			}
		}
	}
	r.raft, err = raft.NewRaft(config, r.applier, r.log, r.log, r.checkpoints, transport)
	return err
}

// soleMember reports whether the configuration has this node and no other.
func (r *Replica) soleMember() bool {
	servers := r.raft.GetConfiguration().Configuration().Servers
	return len(servers) == 1 && servers[0].ID == r.id()
}

// hasten spares a sole member the wait for a leader.
func (r *Replica) hasten() error {
	if !r.soleMember() {
		return nil
	}
	return r.campaign()
}

// campaign starts an election, unless a leader has been heard. Lowering the timeout makes a follower check it at once.
func (r *Replica) campaign() error {
	config := r.raft.ReloadableConfig()
	config.HeartbeatTimeout = heartbeatTimeout
	err := r.raft.ReloadConfig(config)
	config.HeartbeatTimeout -= time.Millisecond
	return cmp.Or(err, r.raft.ReloadConfig(config))
}

// startAlone waits for the claim of a node that has no cluster port.
func (r *Replica) startAlone() error {
	if !r.soleMember() {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the data directory %s belongs to a cluster", r.directory.path).
			WithHint("Start it with its cluster settings. If the other nodes are lost for good, run \"heddle recover\" on it.")
	}
	if err := r.hasten(); err != nil {
		return err
	}
	r.background.Go(r.own)
	for {
		claimed, blown := r.ownership.changed.next(), r.fuse.blown.next()
		if r.ownership.held() || r.fuse.err() != nil {
			return r.log.mark()
		}
		select {
		case <-claimed:
		case <-blown:
		}
	}
}

// Admit refuses a payload of the given size, with 53100, if it would leave the disk nearly full. Unlike a
// failed proposal, that does not stop the replica. It also refuses whatever Err does.
func (r *Replica) Admit(bytes int) error {
	if err := r.Err(); err != nil {
		return err
	}
	return r.directory.admit(int64(bytes))
}

// Propose appends a payload to the log. It never blocks. The slice must never change. Payloads apply
// in the order of the calls.
//
// done is called exactly once, in the same order, never on the caller's goroutine, and must be quick. It gets nil
// right after the machine applied the payload, 40003 if the payload may or may not be there after reopening, and
// any other error if it is not. Once one proposal has failed, all later ones do: for good if Err says so, and
// else, with 40003 or 57P03, until this node has claimed the log again. See OnOwnership.
//
// apply, unless it is nil, may be called in place of the machine's Apply, and must do just the same. It spares the owner
// the decoding of what it has encoded.
func (r *Replica) Propose(payload []byte, apply func() error, done func(error)) {
	r.proposer.propose(payload, apply, done)
}

// Checkpoint writes a checkpoint and trims the log, while writes go on. A failure loses nothing.
func (r *Replica) Checkpoint() error {
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()
	if err := r.Err(); err != nil {
		return err
	}
	if r.Clustered() {
		// A quarter of the log stays, so that a follower that is a little behind does not need the whole checkpoint.
		config := r.raft.ReloadableConfig()
		config.TrailingLogs = max(leastTrailing, (r.log.last.Load()-r.log.first.Load())/4)
		if err := r.raft.ReloadConfig(config); err != nil {
			return err
		}
	}
	r.checkpoints.failure.Store(nil)
	began := time.Now()
	if err := r.raft.Snapshot().Error(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		if failure := r.checkpoints.failure.Load(); failure != nil {
			err = failure
		}
		return sqlerr.From(cmp.Or(r.Err(), err))
	}
	r.applier.checkpointBytes.Store(r.checkpoints.newest().Size)
	r.applier.checkpointNanos.Store(int64(time.Since(began)) - r.applier.restedNanos.Swap(0))
	return nil
}

func (r *Replica) checkpointWhenDue() {
	tidy := time.NewTicker(tidyPeriod)
	defer tidy.Stop()
	for {
		select {
		case <-r.life.Done():
			return
		case <-tidy.C:
			if !r.applier.outgrown(r.config.CheckpointBytes / tidyShare) {
				continue
			}
		case <-r.applier.checkpointDue:
		}
		if err := r.Checkpoint(); err != nil && r.Err() == nil {
			r.config.Logger.Warn("a checkpoint failed; the log is kept until a later one succeeds", "error", err)
		}
	}
}

// Err returns the reason why the replica takes no more writes, or nil.
func (r *Replica) Err() error {
	if err := r.fuse.err(); err != nil || r.life.Err() == nil {
		return err
	}
	return errClosed
}

// Close finishes the proposals made before it, abandons a checkpoint under way, and releases the directory.
// It returns the failure that stopped the replica, if one did. It must not be called from a done or the machine.
func (r *Replica) Close() error { return r.close() }

// release undoes as much of start as was done.
func (r *Replica) release() error {
	r.end(errClosed)
	r.background.Wait()
	r.proposer.drain()
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()
	if r.cluster != nil {
		r.cluster.stop()
	}
	if r.raft != nil {
		_ = r.raft.Shutdown().Error() // it only waits
	}
	err := r.closeStores()
	return cmp.Or(r.fuse.err(), err)
}

func (r *Replica) closeStores() error {
	if r.stored != nil {
		_ = r.stored.Close()
		r.stored = nil
	}
	if r.root != nil {
		return nil
	}
	if r.log != nil {
		r.log.close()
	}
	if r.directory == nil {
		return nil
	}
	return r.directory.close()
}
