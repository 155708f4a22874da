package replica

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// applier is Raft's state machine: it turns committed records back into payloads for the Machine.
type applier struct {
	machine     Machine
	fuse        *fuse
	checkpoints *checkpointStore

	applied  atomic.Uint64 // the index of the last entry
	advanced signal
	busy     atomic.Bool // an entry is being applied
	tenure   *tenure     // this node's, while the chain is its own

	last    link
	partial []byte // the start of a payload that spans records; only appended to, so a checkpoint can share it

	// unanswered are the proposals of the batch in flight. The proposer touches them only between records.
	unanswered []proposal

	// A checkpoint is due when the log has grown by the size of the last one, so their total cost stays linear.
	logBytes        atomic.Int64
	leastBytes      int64
	checkpointBytes atomic.Int64
	checkpointDue   chan struct{}

	// It is also due when the log has taken longer to apply than the last one took to write, as that is what a restart would take.
	logNanos, checkpointNanos atomic.Int64
	restedNanos               atomic.Int64 // of the one that is being written, which do not count
}

// leastReplay is a wait at a restart that is not worth a checkpoint.
const leastReplay = 1500 * time.Millisecond

// entryOverheadBytes is what an entry costs beyond its record, on disk and to replay.
const entryOverheadBytes = 64

func newApplier(machine Machine, fuse *fuse, checkpoints *checkpointStore, leastBytes int64) *applier {
	return &applier{machine: machine, fuse: fuse, checkpoints: checkpoints, leastBytes: leastBytes, checkpointDue: make(chan struct{}, 1)}
}

var errSkipped = errors.New("the record does not continue the chain")

// Apply implements raft.FSM. It answers a claim of this node's with the tenure, and a stray record with errSkipped.
func (a *applier) Apply(entry *raft.Log) (answer any) {
	if a.fuse.err() != nil {
		return nil
	}
	a.busy.Store(true)
	defer a.busy.Store(false)
	began := time.Now()
	if err := contain(func() (err error) {
		answer, err = a.applyRecord(entry)
		return err
	}); err != nil {
		cause := *sqlerr.From(err)
		cause.Message = "could not apply the log: " + cause.Message
		_ = a.fuse.blow(&cause)
		return nil
	}
	a.reach(entry.Index)
	a.logBytes.Add(int64(len(entry.Data)) + entryOverheadBytes)
	slow := a.logNanos.Add(int64(time.Since(began))) >= max(int64(leastReplay), a.checkpointNanos.Load())
	if replayed := !a.checkpoints.directory.volatile; a.partial == nil && (slow && replayed || a.outgrown(a.leastBytes)) {
		bell.Ring(a.checkpointDue)
	}
	return answer
}

// outgrown reports whether the log has grown by some bytes, and by the size of the last checkpoint.
func (a *applier) outgrown(bytes int64) bool { return a.logBytes.Load() >= a.allowance(bytes) }

func (a *applier) allowance(bytes int64) int64 { return max(bytes, a.checkpointBytes.Load()) }

// StoreConfiguration implements raft.ConfigurationStore, without which a change of members would hold up checkpoints.
func (a *applier) StoreConfiguration(index uint64, _ raft.Configuration) {
	if a.fuse.err() == nil {
		a.reach(index)
	}
}

func (a *applier) reach(index uint64) {
	a.applied.Store(index)
	a.advanced.fire()
}

// yield ends this node's tenure, if it has one, before the machine is given anything that its owner does not expect.
func (a *applier) yield() {
	if t := a.tenure; t != nil {
		a.tenure = nil
		t.depose(errNotOwner)
		close(t.overtaken)
		<-t.over
	}
}

func (a *applier) applyRecord(entry *raft.Log) (answer any, err error) {
	at, pieces, err := parseRecord(entry.Data)
	if err != nil {
		return nil, err
	}
	claim, own := at.Sequence == 0, entry.Extensions != nil
	if !claim && at != a.last.next() {
		return errSkipped, nil
	}
	if claim || !own {
		a.yield()
	}
	if claim {
		a.partial = nil // its owner is gone and will never finish it
		if own {
			a.tenure = newTenure(entry, at)
			answer = a.tenure
		}
	}
	a.last = at
	for len(pieces) > 0 && err == nil {
		var piece []byte
		var lacking int
		piece, lacking, pieces = cutPiece(pieces)
		err = a.applyPiece(piece, lacking)
	}
	return answer, err
}

func (a *applier) applyPiece(piece []byte, lacking int) error {
	if a.tenure != nil && len(a.unanswered) > 0 {
		return a.applyOwn(len(piece), lacking)
	}
	payload, finished := piece, len(piece) == lacking
	if a.partial != nil || !finished {
		if a.partial = append(slices.Grow(a.partial, lacking), piece...); !finished {
			return nil
		}
		payload, a.partial = a.partial, nil
	}
	return a.machine.Apply(payload)
}

// applyOwn is applyPiece for the first proposal in flight, whose payload is at hand.
func (a *applier) applyOwn(pieceBytes, lacking int) (err error) {
	own := a.unanswered[0]
	if pieceBytes < lacking {
		a.partial = slices.Clip(own.payload[:len(own.payload)-lacking+pieceBytes])
		return nil
	}
	if a.partial = nil; own.apply != nil {
		err = own.apply()
	} else {
		err = a.machine.Apply(own.payload)
	}
	if err == nil {
		a.unanswered = a.unanswered[1:]
		own.done(nil)
	}
	return err
}

// chainState is the applier's own part of a checkpoint. The partial payload follows it, and then the machine's part.
type chainState struct {
	Last                    link
	PartialBytes, RoomBytes uint64 // its length, and the room to make for it
}

// Snapshot implements raft.FSM. Raft chooses the moment, which may be in the middle of a payload.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	if err := a.fuse.err(); err != nil {
		return nil, err // the machine may be behind the index that Raft would give the checkpoint
	}
	a.logBytes.Store(0)
	a.logNanos.Store(0)
	select {
	case <-a.checkpointDue:
	default:
	}
	s := &snapshot{applier: a, chain: chainState{a.last, uint64(len(a.partial)), uint64(cap(a.partial))}, partial: a.partial}
	return s, contain(func() (err error) {
		s.machine, err = a.machine.Checkpoint()
		return err
	})
}

// Restore implements raft.FSM. It is given the newest checkpoint: at the start, or when the owner has sent one.
func (a *applier) Restore(r io.ReadCloser) error {
	if err := a.fuse.err(); err != nil {
		return err
	}
	a.yield()
	if err := contain(func() error { return a.restore(r) }); err != nil {
		cause := *sqlerr.From(err)
		cause.Message = "could not restore " + a.checkpoints.path() + ": " + cause.Message
		return a.fuse.blow(&cause)
	}
	meta := a.checkpoints.newest()
	a.logBytes.Store(0)
	a.logNanos.Store(0)
	a.checkpointBytes.Store(meta.Size)
	a.reach(meta.Index)
	return nil
}

func (a *applier) restore(r io.Reader) error {
	var chain chainState
	if err := binary.Read(r, binary.BigEndian, &chain); err != nil {
		return err
	}
	a.last, a.partial = chain.Last, nil
	if chain.RoomBytes > 0 {
		a.partial = make([]byte, chain.PartialBytes, chain.RoomBytes)
	}
	if _, err := io.ReadFull(r, a.partial); err != nil {
		return err
	}
	return a.machine.Restore(r)
}

type snapshot struct {
	applier *applier
	chain   chainState
	partial []byte
	machine io.WriterTo
}

// Persist implements raft.FSMSnapshot.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	file, ok := sink.(*checkpointSink)
	switch {
	case !ok:
		return s.write(sink)
	case file.putOff(s.write):
		return nil
	}
	return file.fail(s.write(s.applier.pace(sink)))
}

func (s *snapshot) write(w io.Writer) error {
	if err := binary.Write(w, binary.BigEndian, s.chain); err != nil {
		return err
	}
	if _, err := w.Write(s.partial); err != nil {
		return err
	}
	return contain(func() error {
		_, err := s.machine.WriteTo(w)
		return err
	})
}

// Release implements raft.FSMSnapshot.
func (*snapshot) Release() {}
