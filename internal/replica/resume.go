package replica

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
)

// Raft forgets how far the log is committed, and applies nothing until a leader tells it. A node that starts with no
// majority would have only its checkpoint. So one that has caught up keeps a bookmark: the index that it had applied a
// moment ago. It has none before that, or once it knows that it has been removed.
const bookmarkVariable = "Applied"

func (c *cluster) bookmark() uint64 {
	index, _ := c.replica.log.GetUint64([]byte(bookmarkVariable)) // a failure blows the fuse
	return index
}

func (c *cluster) setBookmark(index uint64) {
	if index != c.bookmark() {
		_ = c.replica.log.SetUint64([]byte(bookmarkVariable), index) // likewise
	}
}

// resume applies the log up to the bookmark, by an append from no leader. The port is not yet served.
func (c *cluster) resume() error {
	r, index := c.replica, c.bookmark()
	if index == 0 || r.soleMember() {
		return nil
	}
	var entry raft.Log
	c.resumed = index <= r.applier.applied.Load() || r.log.GetLog(index, &entry) == nil && c.transport.intake.ask(&raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: r.raft.CurrentTerm(),
		PrevLogEntry: index, PrevLogTerm: entry.Term, LeaderCommitIndex: index,
	})
	if !c.resumed {
		return nil // an election came first, so there is a majority
	}
	return r.applier.advanced.until(c.life, func() bool { return r.applier.applied.Load() >= index })
}

// AwaitUsable is AwaitReady, but also returns once a node that had caught up before it was restarted has found no owner
// for some seconds. Its machine then has what it had when it stopped, or a moment before it crashed.
func (r *Replica) AwaitUsable(ctx context.Context) error {
	for c := r.cluster; c != nil && c.resumed && c.ready.Err() == nil && r.Err() == nil && ctx.Err() == nil; {
		if c.currentReign().hopeless() {
			return nil
		}
		waiting, release := either(ctx, c.ready)
		bell.Pause(waiting, joinPause)
		release()
	}
	return r.AwaitReady(ctx)
}
