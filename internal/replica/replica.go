// Package replica owns durability. It orders opaque payloads in a Raft log kept in Pebble, feeds the committed
// ones to a state machine, and replaces the old part of the log with checkpoints. It knows nothing of SQL and
// imports only sqlerr.
//
// A payload is acknowledged only once it is synced to disk. The first failure of the log or of the machine is
// final until the directory is opened again, and never ends the process.
package replica

import (
	"cmp"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// defaultRecordBytes is far more than one sync is worth, and still a small part of a memtable.
	defaultRecordBytes = 256 << 10
	// defaultCheckpointBytes is a log that replays in a fraction of a second.
	defaultCheckpointBytes = 16 << 20
	// batchRecords bounds memory during replay, when Raft reads 128 batches ahead of the machine.
	batchRecords = 2

	heartbeatTimeout = 500 * time.Millisecond
	leaseTimeout     = 250 * time.Millisecond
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
	Cluster    *Cluster // nil for a lone node

	// CheckpointBytes is the least growth of the log that starts a checkpoint.
	CheckpointBytes int64

	recordBytes int
}

// Replica is one partition's log on this node. It is safe for concurrent use.
type Replica struct {
	config      Config
	fuse        *fuse
	directory   *directory
	log         *logStore
	checkpoints *checkpointStore
	applier     *applier
	raft        *raft.Raft
	proposer    *proposer

	checkpointing sync.Mutex // held while a checkpoint is taken
	closing       chan struct{}
	background    sync.WaitGroup
	close         func() error
}

var errClosed = sqlerr.New(sqlerr.AdminShutdown, "the database is closed")

// Open creates or recovers the replica in config.Dir. Alone, it returns once the machine has everything that was ever
// acknowledged and this node's claim is committed. In a cluster it waits for no other node, and the machine is fed
// from then on: see AwaitReady.
func Open(config Config, machine Machine) (*Replica, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.CheckpointBytes = cmp.Or(config.CheckpointBytes, defaultCheckpointBytes)
	config.recordBytes = cmp.Or(config.recordBytes, defaultRecordBytes)
	config.Name = cmp.Or(config.Name, "local")
	if config.Cluster != nil {
		return nil, sqlerr.Unsupported("a cluster")
	}

	directory, err := openDirectory(config.FS, config.Dir)
	if err != nil {
		return nil, err
	}
	r := &Replica{config: config, fuse: &fuse{}, directory: directory, closing: make(chan struct{})}
	if err := contain(func() error { return r.start(config, machine) }); err != nil {
		cause := r.fuse.blow(err)
		_ = r.release() // the cause is the better error
		return nil, cause
	}
	r.fuse.logger.Store(config.Logger)
	r.close = sync.OnceValue(r.stop)
	r.background.Go(func() { r.checkpointWhenDue(config.Logger) })
	return r, nil
}

// start checks everything on disk before it writes anything, so that a damaged directory stays as it was found.
func (r *Replica) start(config Config, machine Machine) (err error) {
	r.checkpoints = &checkpointStore{directory: r.directory, closing: r.closing}
	r.applier = newApplier(machine, r.fuse, config.CheckpointBytes)
	if err := r.checkpoints.restore(r.applier); err != nil {
		return err
	}
	if r.log, err = openLog(r.directory, r.fuse, r.checkpoints.latest.Index); err != nil {
		return err
	}
	if err := r.lead(); err != nil {
		return err
	}
	r.proposer = newProposer(r.raft, r.applier, r.fuse, config.recordBytes)
	if err := r.proposer.claim(); err != nil {
		return err
	}
	return r.log.mark()
}

// lead starts the Raft group, whose only voter is this node, and waits until it is elected.
func (r *Replica) lead() (err error) {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(r.directory.node())
	config.Logger = hclog.NewNullLogger() // every failure that it would log reaches the fuse
	config.HeartbeatTimeout, config.ElectionTimeout = heartbeatTimeout, heartbeatTimeout
	config.LeaderLeaseTimeout = leaseTimeout
	config.BatchApplyCh, config.MaxAppendEntries = true, batchRecords
	config.NoSnapshotRestoreOnStart = true // start did it, and kept the reason for a failure
	config.SnapshotThreshold = ^uint64(0)  // checkpoints follow bytes, not entries
	config.TrailingLogs = 1                // a log that is never empty shows whether a checkpoint is missing

	address, transport := raft.NewInmemTransport(raft.ServerAddress(config.LocalID))
	if r.log.last.Load() == 0 {
		members := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: address}}}
		if err := raft.BootstrapCluster(config, r.log, r.log, r.checkpoints, transport, members); err != nil {
			return err
		}
	}
	if r.raft, err = raft.NewRaft(config, r.applier, r.log, r.log, r.checkpoints, transport); err != nil {
		return err
	}
	// Lowering the timeout makes a follower check it at once, so a lone voter need not wait it out.
	lowered := r.raft.ReloadableConfig()
	lowered.HeartbeatTimeout -= time.Millisecond
	if err := r.raft.ReloadConfig(lowered); err != nil {
		return err
	}
	<-r.raft.LeaderCh()
	return nil
}

// Admit refuses a payload of the given size, with 53100, if it would leave the disk nearly full. Unlike a
// failed proposal, that does not stop the replica. It also refuses whatever Err does.
func (r *Replica) Admit(bytes int) error {
	if err := r.Err(); err != nil {
		return err
	}
	return r.directory.admit(int64(bytes))
}

// Propose appends a payload to the log. It never blocks, and keeps the slice until done is called. Payloads apply
// in the order of the calls.
//
// done is called exactly once, in the same order, never on the caller's goroutine, and must be quick. It gets nil
// right after the machine applied the payload, 40003 if the payload may or may not be there after reopening, and
// any other error if it is not. Once one proposal has failed, all later ones do: for good if Err says so, and
// else, with 40003 or 57P03, until this node has claimed the log again. See OnOwnership.
func (r *Replica) Propose(payload []byte, done func(error)) { r.proposer.propose(payload, done) }

// Checkpoint writes a checkpoint and trims the log, while writes go on. A failure loses nothing.
func (r *Replica) Checkpoint() error {
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()
	if err := r.Err(); err != nil {
		return err
	}
	r.checkpoints.failure = nil
	if err := r.raft.Snapshot().Error(); err != nil {
		// Raft keeps only the text of an error.
		return sqlerr.From(cmp.Or(r.Err(), r.checkpoints.failure, err))
	}
	r.applier.checkpointBytes.Store(r.checkpoints.latest.Size)
	return nil
}

func (r *Replica) checkpointWhenDue(logger *slog.Logger) {
	for {
		select {
		case <-r.closing:
			return
		case <-r.applier.checkpointDue:
			if err := r.Checkpoint(); err != nil && r.Err() == nil {
				logger.Warn("a checkpoint failed; the log is kept until a later one succeeds", "error", err)
			}
		}
	}
}

// Err returns the reason why the replica takes no more writes, or nil.
func (r *Replica) Err() error {
	select {
	case <-r.closing:
		return cmp.Or(r.fuse.err(), error(errClosed))
	default:
		return r.fuse.err()
	}
}

// Close finishes the proposals made before it, abandons a checkpoint under way, and releases the directory.
// It returns the failure that stopped the replica, if one did. It must not be called from a done or the machine.
func (r *Replica) Close() error { return r.close() }

func (r *Replica) stop() error {
	close(r.closing)
	r.proposer.close()
	r.background.Wait()
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()
	return r.release()
}

// release undoes as much of start as was done.
func (r *Replica) release() error {
	if r.raft != nil {
		_ = r.raft.Shutdown().Error() // it only waits
	}
	if r.log != nil {
		r.log.close()
	}
	return cmp.Or(r.fuse.err(), r.directory.close())
}
