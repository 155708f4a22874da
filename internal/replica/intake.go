package replica

import (
	"context"
	"io"
	"slices"

	"github.com/hashicorp/raft"
)

// intake stands between the network and Raft, and makes up for how Raft's follower treats a checkpoint. Raft wants to
// find every entry that an append mentions in the log, though a checkpoint has taken its place. And it drops the whole
// log for any checkpoint that it is sent, even one that comes late, after entries that it has since acknowledged.
type intake struct {
	checkpoints *checkpointStore
	life        context.Context
	calls       chan raft.RPC // to Raft; unbuffered, so that Raft has finished with one when it takes the next
}

func (in *intake) run(network <-chan raft.RPC) {
	for {
		select {
		case call := <-network:
			in.take(call)
		case <-in.life.Done():
			return
		}
	}
}

func (in *intake) take(call raft.RPC) {
	switch request := call.Command.(type) {
	case *raft.AppendEntriesRequest:
		// Beyond the entries of this call, the log may not be the leader's.
		request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
		// What a checkpoint covers is committed, and so the same in the log of any leader that Raft will heed.
		if covered := in.checkpoints.newest().Index; request.PrevLogEntry <= covered {
			request.PrevLogEntry, request.PrevLogTerm = 0, 0
			request.Entries = slices.DeleteFunc(request.Entries, func(entry *raft.Log) bool { return entry.Index <= covered })
		}
	case *raft.InstallSnapshotRequest:
		if in.ask(&raft.AppendEntriesRequest{
			RPCHeader: request.RPCHeader, Term: request.Term, PrevLogEntry: request.LastLogIndex, PrevLogTerm: request.LastLogTerm,
		}) {
			_, err := io.Copy(io.Discard, call.Reader)
			call.Respond(&raft.InstallSnapshotResponse{Term: request.Term, Success: true}, err)
			return
		}
	}
	select {
	case in.calls <- call:
	case <-in.life.Done():
	}
}

// ask reports whether Raft accepts an append.
func (in *intake) ask(request *raft.AppendEntriesRequest) bool {
	answers := make(chan raft.RPCResponse, 1)
	in.take(raft.RPC{Command: request, RespChan: answers})
	select {
	case answer := <-answers:
		return answer.Error == nil && answer.Response.(*raft.AppendEntriesResponse).Success
	case <-in.life.Done():
		return false
	}
}
