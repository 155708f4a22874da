package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// refill clears the way for a node with a damaged directory to join anew. It does so only once the others have shown
// an owner, and so a majority that has every acknowledged commit. Otherwise these files may be the best copy.
func (r *Replica) refill(damage error) error {
	c := r.cluster
	others := c.listed() // this node's port is bound, but would leave a survey unanswered
	if len(others) == 0 || c.config.withOwner(c.life, others, func(ctx context.Context, port *peer.Port, owner card) error {
		var l line
		defer l.hangUp()
		_, err := l.call(ctx, port, owner, request{Confirm: true})
		return err
	}) != nil {
		cause := *sqlerr.From(damage)
		cause.Hint = "Start it again when a majority of the cluster is up, and it refills from them. " +
			"If there will be none, use heddle recover on a sound node. Never put back an older copy of this directory."
		return &cause
	}
	aside, err := setAside(r.config.FS, r.config.Dir, damagedPrefix+time.Now().UTC().Format("20060102T150405.000"))
	if err == nil {
		r.config.Logger.Warn("the data directory is damaged, and is refilled from the cluster", "error", damage, "kept", aside)
	}
	return err
}

// withOwner repeats an attempt on the owner that the nodes at some addresses name, from outside the cluster.
func (c Cluster) withOwner(ctx context.Context, addresses []string, attempt func(context.Context, *peer.Port, card) error) error {
	port, err := peer.New(peer.Config{Network: c.Network, Secret: c.Secret, Self: func() peer.Identity {
		return peer.Identity{Protocol: protocols, Format: formats}
	}})
	if err != nil {
		return err
	}
	defer port.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	for err = errNoOwner; ctx.Err() == nil; bell.Pause(ctx, joinPause) {
		answers, silence := survey(ctx, port, addresses)
		if len(answers) == 0 && ctx.Err() == nil {
			if err = silence; !sqlerr.Is(err, sqlerr.ConnectionFailure) {
				break
			}
		}
		if at := slices.IndexFunc(answers, func(s *status) bool { return s.Owner.ID != "" }); at >= 0 {
			if err = attempt(ctx, port, card{Address: answers[at].Owner.Address}); err == nil || !passing(err) {
				return err
			}
		}
	}
	return sqlerr.From(err)
}

// Remove takes the named node out of a running cluster, as Replica.Remove does. Only Join and Secret are needed.
func (c Cluster) Remove(ctx context.Context, name string) error {
	if name == "" {
		return noSuchNode(name)
	}
	return untilReleased(ctx, func() error {
		return c.withOwner(ctx, c.Join, func(ctx context.Context, port *peer.Port, owner card) error {
			var l line
			defer l.hangUp()
			_, err := l.call(ctx, port, owner, request{Remove: name})
			return err
		})
	})
}

// Recover makes the stopped node in config.Dir the only member of a new cluster, and returns the names of the members
// that it leaves behind. Whatever its log holds becomes committed, and whatever it lacks is lost. The former members
// are refused until they start empty.
func Recover(config Config) (left []string, err error) {
	fs := cmp.Or(config.FS, vfs.Default)
	nothing := sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s holds no data to recover", config.Dir)
	if names, err := fs.List(config.Dir); err != nil || len(names) == 0 {
		return nil, nothing
	}
	r := newReplica(config)
	defer func() { err = cmp.Or(err, r.release()) }()
	if err := r.openStores(true); err != nil {
		return nil, err
	} else if !r.hasData() {
		return nil, nothing
	}
	for _, server := range r.log.storedServers() {
		if server.ID != r.id() {
			left = append(left, parseCard(server.Address).Name)
		}
	}
	// The new id comes first, so that no crash can leave a node that has seceded able to reach the old members.
	err = cmp.Or(r.log.put(clusterVariable, rand.Text()), r.log.secede(raft.Server{ID: r.id(), Address: raft.ServerAddress(r.id())}))
	for _, l := range r.log.all()[1:] {
		if l.last.Load() == 0 && l.checkpoints.newest().Index == 0 { // a copy that was yet to be filled is none
			err = cmp.Or(err, r.Drop(l.partition))
		} else {
			err = cmp.Or(err, l.secede(Copy{r.Node(), r.Incarnation(l.partition)}.server()))
		}
	}
	return left, err
}

// secede ends the log with a configuration of one member.
func (s *logStore) secede(self raft.Server) error {
	term, _ := s.GetUint64([]byte(termVariable)) // a failure blows the fuse
	entry := raft.Log{
		Index: max(s.last.Load(), s.checkpoints.newest().Index) + 1, Term: term + 1, Type: raft.LogConfiguration,
		Data: raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{self}}),
	}
	return cmp.Or(s.SetUint64([]byte(termVariable), entry.Term), s.StoreLog(&entry))
}

// storedServers returns the latest configuration on disk.
func (s *logStore) storedServers() []raft.Server {
	checkpoint := s.checkpoints.newest()
	for index := s.last.Load(); index > checkpoint.Index; index-- {
		var entry raft.Log
		if s.GetLog(index, &entry) == nil && entry.Type == raft.LogConfiguration {
			return raft.DecodeConfiguration(entry.Data).Servers
		}
	}
	return checkpoint.Configuration.Servers
}
