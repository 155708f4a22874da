package replica

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
)

const (
	callTimeout = 5 * time.Second // for one of Raft's calls, and for each megabyte of a checkpoint
	redialPause = 50 * time.Millisecond
	beatPeriod  = heartbeatTimeout / 3
	pooledConns = 3 // to one node: entries, heartbeats and the courier
	// quorumPatience is how much later than usual the quickest followers may answer before the others are asked too.
	quorumPatience = 2 * time.Millisecond
)

// transport carries Raft's calls over the cluster port, and notes how each follower answers the leader.
//
// It also has a courier for each follower, who sends an append with no entries when Raft would not. One tells at once
// of a commit that no later entry follows. The answers to one show that this node still led when it was sent. A
// barrier in the log would do both, but costs a sync on every node.
type transport struct {
	*raft.NetworkTransport
	cluster  *cluster
	intake   *intake
	couriers sync.WaitGroup
	answered signal

	mu        sync.Mutex
	followers map[raft.ServerID]*follower
	term      uint64 // this node's latest as the owner
	committed uint64 // an entry of that term
	round     uint64 // of questions whether it still leads
}

// follower is what one node has answered in one term.
type follower struct {
	address raft.ServerAddress
	term    uint64
	heard   time.Time
	beat    time.Time // of the last heartbeat to it
	matched uint64    // it has the leader's log up to here
	told    uint64    // and knows that it is committed up to here
	asked   uint64    // the latest round that it is to answer
	round   uint64    // and that it has
	busy    bool      // its courier is out
	failed  bool      // its courier has, since it last answered

	delay time.Duration // of its last answer to an append with no entries
}

func newTransport(c *cluster) *transport {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream{c.port.Service(raftService), c}, Logger: hclog.NewNullLogger(), Timeout: callTimeout, MaxPool: pooledConns,
		MaxRPCsInFlight: 1, // so is one record, and a follower that lags gets many in each call
	})
	network.TimeoutScale = 1 << 20
	in := &intake{checkpoints: c.replica.checkpoints, life: c.life, calls: make(chan raft.RPC)}
	c.running.Go(func() { in.run(network.Consumer()) })
	return &transport{NetworkTransport: network, cluster: c, intake: in, followers: map[raft.ServerID]*follower{}}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.intake.calls }

type stream struct {
	net.Listener
	cluster *cluster
}

func (s stream) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.cluster.dial(s.cluster.life, parseCard(address), raftService)
}

// LocalAddr is how Raft tells one candidate from another, so it must outlast a change of address.
func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.cluster.self.ID) }

// AppendEntries keeps trying while it matters. Raft would back off, and come back to a follower 10 seconds late.
func (t *transport) AppendEntries(
	id raft.ServerID, address raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	c := t.cluster
	if request.PrevLogEntry == 0 && len(request.Entries) == 0 {
		t.awaitBeat(id)
	}
	for c.replica.leads(request.Term) { // or else the entries may have been read from a log that another has changed
		err := t.send(id, address, request, response, 0)
		if err == nil {
			return nil
		}
		bell.Pause(c.life, redialPause)
		if _, member := c.member(id); !member || c.life.Err() != nil {
			return err
		}
	}
	return raft.ErrNotLeader
}

// awaitBeat lets one heartbeat through to a follower in each period of the clock, at its start if it can. To wake a
// process costs far more than a message does, and this way it wakes once for all its groups.
func (t *transport) awaitBeat(id raft.ServerID) {
	t.mu.Lock()
	now, wait := time.Now(), time.Duration(0)
	if f := t.followers[id]; f != nil {
		if passed := now.Sub(now.Truncate(beatPeriod)); now.Sub(f.beat) < passed+beatPeriod/100 {
			wait = beatPeriod - passed
		}
		f.beat = now.Add(wait)
	}
	t.mu.Unlock()
	bell.Pause(t.cluster.life, wait)
}

// InstallSnapshot reports a failure only once the follower answers again, for the same reason.
func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress,
	request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader,
) error {
	err := t.NetworkTransport.InstallSnapshot(id, address, request, response, data)
	if err != nil {
		_ = t.AppendEntries(id, address, t.heartbeat(request.Term), new(raft.AppendEntriesResponse))
	}
	return err
}

func (t *transport) RequestVote(
	id raft.ServerID, address raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, address, request, response) })
}

func (t *transport) RequestPreVote(
	id raft.ServerID, address raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, address, request, response) })
}

// pastStaleConns repeats a call that may have met pooled connections to a process that has since restarted.
func pastStaleConns(call func() error) error {
	for stale := 0; ; stale++ {
		err := call()
		if err == nil || stale == pooledConns || errors.Is(err, errUnreachable) || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

func (t *transport) heartbeat(term uint64) *raft.AppendEntriesRequest {
	self := []byte(t.cluster.self.ID)
	return &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: self, Addr: self}, Term: term}
}

// send makes one append, which was begun after the given round of questions, and notes the answer.
func (t *transport) send(id raft.ServerID, address raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse, round uint64,
) error {
	sent := time.Now()
	err := pastStaleConns(func() error { return t.NetworkTransport.AppendEntries(id, address, request, response) })
	if err != nil || response.Term != request.Term {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followers[id]
	if f == nil || f.term < request.Term {
		f = &follower{term: request.Term, asked: t.round}
		t.followers[id] = f
	}
	if f.term == request.Term {
		if f.address, f.heard, f.failed = address, time.Now(), false; len(request.Entries) == 0 {
			f.delay = f.heard.Sub(sent)
		}
		if response.Success {
			reached := request.PrevLogEntry + uint64(len(request.Entries))
			f.matched, f.told = max(f.matched, reached), max(f.told, min(reached, request.LeaderCommitIndex))
		}
		if round > f.round {
			f.round = round
			t.answered.fire()
		}
		t.dispatch(id, f)
	}
	return nil
}

// publish has the followers told that an entry of this node's own term is committed.
func (t *transport) publish(term, index uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if index > t.committed {
		t.term, t.committed = term, index
		t.dispatchAll()
	}
}

// verify returns once a majority of voters has shown that, when it was called, no later term had a leader. Raft's
// VerifyLeader also counts non-voters, and answers to calls that were made before.
func (t *transport) verify(ctx context.Context, term uint64) error {
	round, usual := t.askQuickest(term)
	defer time.AfterFunc(usual+quorumPatience, func() { t.askAll(round, usual+quorumPatience) }).Stop()
	return t.answered.until(ctx, func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		voters, lacking := t.voters(term)
		for _, id := range voters {
			if t.followers[id].round >= round {
				lacking--
			}
		}
		return lacking <= 0
	})
}

// voters returns those that have answered in a term, and how many it takes to make a majority with this node.
func (t *transport) voters(term uint64) (heard []raft.ServerID, needed int) {
	all, own := 0, 0
	for _, server := range t.cluster.servers() {
		if server.Suffrage != raft.Voter {
			continue
		}
		if all++; server.ID == t.cluster.self.ID {
			own = 1
		} else if f := t.followers[server.ID]; f != nil && f.term == term {
			heard = append(heard, server.ID)
		}
	}
	return heard, all/2 + 1 - own
}

// longestUsualDelay leaves out a delay that was this node's own pause.
const longestUsualDelay = 100 * time.Millisecond

// askQuickest starts a round, with no more followers than a majority needs. It returns how long they usually take.
func (t *transport) askQuickest(term uint64) (round uint64, usual time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.round++
	voters, needed := t.voters(term)
	slices.SortFunc(voters, func(a, b raft.ServerID) int { return cmp.Compare(t.followers[a].delay, t.followers[b].delay) })
	for _, id := range voters {
		if f := t.followers[id]; needed > 0 && !f.failed {
			f.asked, usual, needed = t.round, f.delay, needed-1
			t.dispatch(id, f)
		}
	}
	return t.round, min(usual, longestUsualDelay)
}

// askAll is for a round that has waited too long. Whoever has held it up is no longer among the quickest.
func (t *transport) askAll(round uint64, waited time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, f := range t.followers {
		if f.asked >= round && f.round < round {
			f.delay = max(f.delay, waited)
		}
		f.asked = max(f.asked, round)
		t.dispatch(id, f)
	}
}

func (t *transport) dispatchAll() {
	for id, f := range t.followers {
		t.dispatch(id, f)
	}
}

// dispatch sends a follower's courier out, if it is in and has an errand. One that fails goes again when the follower
// next answers a heartbeat.
func (t *transport) dispatch(id raft.ServerID, f *follower) {
	news := f.told < t.committed && t.committed <= f.matched
	if f.busy || f.failed || f.term != t.term || !news && f.round >= f.asked || t.cluster.life.Err() != nil {
		return
	}
	request, address, round := t.heartbeat(t.term), f.address, t.round
	if news {
		request.PrevLogEntry, request.PrevLogTerm, request.LeaderCommitIndex = t.committed, t.term, t.committed
	}
	f.busy = true
	t.couriers.Go(func() {
		var response raft.AppendEntriesResponse
		done := t.cluster.replica.leads(request.Term) && t.send(id, address, request, &response, round) == nil && response.Success
		t.mu.Lock()
		defer t.mu.Unlock()
		if f.busy, f.failed = false, !done; t.followers[id] == f { // or else the answer was not noted in f
			t.dispatch(id, f)
		}
	})
}

// progress returns when a node last answered this one as its leader, and how much of the log it had.
func (t *transport) progress(id raft.ServerID) (heard time.Time, matched uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f := t.followers[id]; f != nil {
		return f.heard, f.matched
	}
	return time.Time{}, 0
}

func (t *transport) forget(id raft.ServerID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.followers, id)
}

// stop waits for the couriers. The cluster's life has ended, so once the lock has been free no more are sent.
func (t *transport) stop() {
	t.mu.Lock()
	clear(t.followers)
	t.mu.Unlock()
	t.couriers.Wait()
	_ = t.Close() // it cannot fail
}
