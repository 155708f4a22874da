package replica

import (
	"io"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

// puppet is a follower that is cut off, so that a test can make the owner's calls to it in any order.
type puppet struct {
	*rig
	owner, n *node
	before   uint64 // where its log ended
	at       uint64 // the owner's checkpoint, which three entries follow
}

func newPuppet(g *rig) *puppet {
	g.found()
	g.write(1)
	g.agree()
	p := &puppet{rig: g, owner: g.owner(), n: g.follower()}
	g.isolate(p.n, "a", "b", "c")
	p.before = p.n.log.last.Load()
	g.write(5)
	must(g, p.owner.Checkpoint())
	p.at = p.owner.checkpoints.newest().Index
	g.write(3)
	return p
}

func (p *puppet) entry(index uint64) *raft.Log {
	entry := new(raft.Log)
	must(p, p.owner.log.GetLog(index, entry))
	return entry
}

func (p *puppet) append(after, committed uint64, entries ...*raft.Log) {
	p.Helper()
	request := p.owner.cluster.transport.heartbeat(p.owner.raft.CurrentTerm())
	request.PrevLogEntry, request.PrevLogTerm, request.LeaderCommitIndex, request.Entries = after, p.entry(after).Term, committed, entries
	if !p.n.cluster.transport.intake.ask(request) {
		p.Fatalf("the entries after %d were refused", after)
	}
}

// stray gives the follower entries that the owner does not have.
func (p *puppet) stray(after, last uint64) {
	p.Helper()
	var entries []*raft.Log
	for index := after + 1; index <= last; index++ {
		entries = append(entries, &raft.Log{Index: index, Term: 1, Type: raft.LogNoop})
	}
	p.append(after, 0, entries...)
}

func (p *puppet) install() {
	p.Helper()
	meta, body, err := p.owner.checkpoints.Open(checkpointName(0))
	must(p, err)
	defer body.Close()
	header, answers := p.owner.cluster.transport.heartbeat(p.owner.raft.CurrentTerm()), make(chan raft.RPCResponse, 1)
	p.n.cluster.transport.intake.take(raft.RPC{RespChan: answers, Reader: io.LimitReader(body, meta.Size), Command: &raft.InstallSnapshotRequest{
		RPCHeader: header.RPCHeader, Term: header.Term, SnapshotVersion: meta.Version, LastLogIndex: meta.Index, LastLogTerm: meta.Term,
		Size: meta.Size, Configuration: raft.EncodeConfiguration(meta.Configuration), ConfigurationIndex: meta.ConfigurationIndex,
	}})
	if answer := <-answers; answer.Error != nil || !answer.Response.(*raft.InstallSnapshotResponse).Success {
		p.Fatalf("the checkpoint was refused: %v", answer.Error)
	}
}

func (p *puppet) finish() {
	p.Helper()
	p.append(p.at, p.at+3, p.entry(p.at+1), p.entry(p.at+2), p.entry(p.at+3))
}

func TestFollowerGoesOnFromACheckpoint(t *testing.T) {
	for name, calls := range map[string][]func(*puppet){
		"an append comes twice":      {(*puppet).install, (*puppet).finish, (*puppet).finish},
		"the checkpoint comes again": {(*puppet).install, (*puppet).finish, (*puppet).install},
		"the next entry is overruled": {
			(*puppet).install, func(p *puppet) { p.stray(p.at, p.at+1) }, (*puppet).finish,
		},
		"its old log ended there": {
			func(p *puppet) { p.stray(p.before, p.at) }, (*puppet).install, (*puppet).finish,
		},
		"its old log went further": {
			func(p *puppet) { p.stray(p.before, p.at+5) }, (*puppet).install, func(p *puppet) { p.append(p.at, p.at+3) }, (*puppet).finish,
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(g *rig) {
				p := newPuppet(g)
				for _, call := range calls {
					call(p)
				}
				g.eventually("it has every write", func() bool { return slices.Equal(p.n.machine.read(), g.written) })
				if last := p.n.log.last.Load(); last != p.at+3 || p.n.machine.restores != 1 {
					g.Errorf("its log ends at %d, want %d, after %d restores", last, p.at+3, p.n.machine.restores)
				}
			})
		})
	}
}

func TestOverruledLogIsDroppedAfterACrash(t *testing.T) {
	simulate(t, func(g *rig) {
		p := newPuppet(g)
		p.stray(p.before, p.at+1)
		// The power fails when the checkpoint has been stored, and the log is still there.
		meta, body, err := p.owner.checkpoints.Open(checkpointName(0))
		must(g, err)
		defer body.Close()
		sink, err := p.n.checkpoints.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, nil)
		must(g, err)
		_, err = io.Copy(sink, body)
		must(g, err)
		must(g, sink.Close())
		if last := g.start(g.kill(p.n)).log.last.Load(); last != 0 {
			g.Errorf("it kept entries up to %d, which it would pass on as an owner", last)
		}
		g.fabric.Heal()
		g.agree()
	})
}
