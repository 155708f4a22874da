package replica

import (
	"encoding/binary"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// applier is Raft's state machine: it turns committed records back into payloads for the Machine.
type applier struct {
	machine Machine
	fuse    *fuse

	last    link
	partial []byte // the start of a payload that spans records; only appended to, so a checkpoint can share it

	// unanswered are the proposals of the batch in flight. The proposer touches them only between records.
	unanswered []proposal

	// A checkpoint is due when the log has grown by the size of the last one, so their total cost stays linear.
	logBytes        int64
	leastBytes      int64
	checkpointBytes atomic.Int64
	checkpointDue   chan struct{}
}

// entryOverheadBytes is what an entry costs beyond its record, on disk and to replay.
const entryOverheadBytes = 64

func newApplier(machine Machine, fuse *fuse, leastBytes int64) *applier {
	return &applier{machine: machine, fuse: fuse, leastBytes: leastBytes, checkpointDue: make(chan struct{}, 1)}
}

// Apply implements raft.FSM.
func (a *applier) Apply(entry *raft.Log) any {
	if a.fuse.err() != nil {
		return nil
	}
	if err := contain(func() error { return a.applyRecord(entry.Data) }); err != nil {
		cause := *sqlerr.From(err)
		cause.Message = "could not apply the log: " + cause.Message
		_ = a.fuse.blow(&cause)
		return nil
	}
	a.logBytes += int64(len(entry.Data)) + entryOverheadBytes
	if a.partial == nil && a.logBytes >= max(a.leastBytes, a.checkpointBytes.Load()) {
		select {
		case a.checkpointDue <- struct{}{}:
		default:
		}
	}
	return nil
}

func (a *applier) applyRecord(record []byte) error {
	at, pieces, err := parseRecord(record)
	switch {
	case err != nil:
		return err
	case at.Sequence == 0:
		a.partial = nil // its owner is gone and will never finish it
	case at != a.last.next():
		return nil
	}
	a.last = at
	for len(pieces) > 0 && err == nil {
		var piece []byte
		var lacking int
		piece, lacking, pieces = cutPiece(pieces)
		err = a.applyPiece(piece, lacking)
	}
	return err
}

func (a *applier) applyPiece(piece []byte, lacking int) error {
	payload, finished := piece, len(piece) == lacking
	if a.partial == nil && !finished {
		a.partial = make([]byte, 0, lacking)
	}
	if a.partial != nil {
		if a.partial = append(a.partial, piece...); !finished {
			return nil
		}
		payload, a.partial = a.partial, nil
	}
	if err := a.machine.Apply(payload); err != nil {
		return err
	}
	if len(a.unanswered) > 0 {
		done := a.unanswered[0].done
		a.unanswered = a.unanswered[1:]
		done(nil)
	}
	return nil
}

// chainState is the applier's own part of a checkpoint. The partial payload follows it, and then the machine's part.
type chainState struct {
	Last                       link
	PartialBytes, PayloadBytes uint64
}

// Snapshot implements raft.FSM. Raft chooses the moment, which may be in the middle of a payload.
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	if err := a.fuse.err(); err != nil {
		return nil, err // the machine may be behind the index that Raft would give the checkpoint
	}
	a.logBytes = 0
	select {
	case <-a.checkpointDue:
	default:
	}
	s := &snapshot{chain: chainState{a.last, uint64(len(a.partial)), uint64(cap(a.partial))}, partial: a.partial}
	return s, contain(func() (err error) {
		s.machine, err = a.machine.Checkpoint()
		return err
	})
}

// Restore implements raft.FSM.
func (a *applier) Restore(r io.ReadCloser) error {
	var chain chainState
	if err := binary.Read(r, binary.BigEndian, &chain); err != nil {
		return err
	}
	a.last, a.partial = chain.Last, nil
	if chain.PayloadBytes > 0 {
		a.partial = make([]byte, chain.PartialBytes, chain.PayloadBytes)
	}
	if _, err := io.ReadFull(r, a.partial); err != nil {
		return err
	}
	return a.machine.Restore(r)
}

type snapshot struct {
	chain   chainState
	partial []byte
	machine io.WriterTo
}

// Persist implements raft.FSMSnapshot.
func (s *snapshot) Persist(sink raft.SnapshotSink) error {
	if err := binary.Write(sink, binary.BigEndian, s.chain); err != nil {
		return err
	}
	if _, err := sink.Write(s.partial); err != nil {
		return err
	}
	return contain(func() error {
		_, err := s.machine.WriteTo(sink)
		return err
	})
}

// Release implements raft.FSMSnapshot.
func (*snapshot) Release() {}
