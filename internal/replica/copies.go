package replica

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// A partition other than 0 has one of these among its variables, on a node that was ever given a copy of it.
// Either holds the copy's incarnation.
const (
	copyVariable    = "Copy"
	droppedVariable = "Dropped"
)

// Copy is a member of a partition's group. A node that drops its copy forgets its votes, and so must come back as
// another member: with a greater incarnation.
type Copy struct {
	Node        string // as in Member.ID
	Incarnation uint64 // at least 1
}

// server returns the copy's entry in Raft's configuration. Its address is left to partition 0's.
func (c Copy) server() raft.Server {
	id := c.Node + "/" + strconv.FormatUint(c.Incarnation, 10)
	return raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}
}

func parseCopy(id raft.ServerID) Copy {
	node, number, _ := strings.Cut(string(id), "/")
	incarnation, _ := strconv.ParseUint(number, 10, 64) // partition 0's members have none
	return Copy{node, incarnation}
}

// Node returns this node's id, which lasts as long as its directory.
func (r *Replica) Node() string { return r.directory.node() }

// Held returns the partitions of which this node has a copy, in order and without 0.
func (r *Replica) Held() (partitions []int) {
	for _, l := range r.log.all()[1:] {
		partitions = append(partitions, l.partition)
	}
	return partitions
}

// Incarnation returns that of the last copy of a partition that this node was given, or 0 if there was none.
func (r *Replica) Incarnation(partition int) uint64 {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.log.incarnations[partition]
}

// Hold gives this node an empty copy of a partition, for OpenGroup. If the copy is among the founders, its group starts
// with them as its voters, and every one of them must be given the same list; the first seeks to own it. Any other
// copy waits to be enrolled. A node takes each incarnation once, so no group is founded twice.
//
// Hold, OpenGroup and Drop are for partition 0's replica, and calls for one partition may not overlap.
func (r *Replica) Hold(partition int, incarnation uint64, founders []Copy) error {
	s, self := r.log.store, Copy{r.Node(), incarnation}
	if s.log(partition) != nil || incarnation <= r.Incarnation(partition) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this node has been given a copy of partition %d before", partition)
	}
	l := s.newLog(partition)
	var members raft.Configuration
	for _, founder := range founders {
		if members.Servers = append(members.Servers, founder.server()); founder == self {
			l.first.Store(1)
			l.last.Store(1)
		}
	}
	if err := s.write(func() error {
		batch := s.db.NewBatch()
		defer batch.Close()
		err := cmp.Or(l.checkpoints.remove(), l.reset(batch, copyVariable, incarnation))
		if l.last.Load() > 0 {
			first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}
			err = cmp.Or(err, l.add(batch, first), batch.Set(l.variableKey([]byte(termVariable)), binary.BigEndian.AppendUint64(nil, 1), nil))
		}
		if err != nil {
			return err
		}
		return batch.Commit(pebble.Sync)
	}); err != nil {
		return err
	}
	s.mu.Lock()
	s.logs[partition], s.incarnations[partition] = l, incarnation
	s.mu.Unlock()
	return s.mark()
}

// Drop deletes this node's copy of a partition, whose group must be closed.
func (r *Replica) Drop(partition int) error {
	s := r.log.store
	l := s.log(partition)
	if l == nil {
		return nil
	}
	l.retire()
	s.mu.Lock()
	delete(s.logs, partition)
	s.mu.Unlock()
	_ = s.mark() // first, or the directory would look damaged; a failure stops the next write too
	if err := s.write(func() error {
		batch := s.db.NewBatch()
		defer batch.Close()
		if err := l.reset(batch, droppedVariable, r.Incarnation(partition)); err != nil {
			return err
		}
		return batch.Commit(pebble.Sync)
	}); err != nil {
		return err
	}
	return cmp.Or(l.checkpoints.remove(), s.write(func() error { return s.compact(partition) }))
}

func (s *store) log(partition int) *logStore {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs[partition]
}

// reset leaves the partition with one variable and nothing else.
func (s *logStore) reset(batch *pebble.Batch, variable string, incarnation uint64) error {
	return cmp.Or(batch.DeleteRange(partitionKey(s.partition), append(partitionKey(s.partition), 0xff), nil),
		batch.Set(s.variableKey([]byte(variable)), binary.BigEndian.AppendUint64(nil, incarnation), nil))
}
