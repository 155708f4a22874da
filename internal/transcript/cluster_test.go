package transcript

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// hangTime turns a test that would wait for ever into one that fails.
const hangTime = time.Minute

// simulate runs a test on a clock that moves only when everything waits, so elections cost nothing and load causes none.
func simulate(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))) // past the events of any script
		t.Cleanup(func() { time.Sleep(hangTime) })
		test(t)
	})
}

func newNode(t *testing.T, fabric *peer.Fabric, name string, founders ...string) *embedded {
	cluster := &replica.Cluster{Listen: name + ":1", Secret: []byte("0123456789abcdef"), Network: fabric.Host(name)}
	for _, founder := range founders {
		cluster.Join = append(cluster.Join, founder+":1")
	}
	storage := replica.Config{Name: name, SQLAddress: name + ":5", Cluster: cluster}
	return &embedded{t: t, config: session.Config{ManualClock: true, Storage: storage}}
}

func (e *embedded) awaitReady() {
	ctx, cancel := context.WithTimeout(e.t.Context(), hangTime)
	defer cancel()
	must(e.t, e.db.Ready(ctx))
}

// bystander is a node that has no vote, and so is never the owner.
type bystander struct {
	*embedded
	owner  *embedded
	fabric *peer.Fabric
}

func openFollower(t *testing.T, durable bool) database {
	fabric := peer.NewFabric()
	f := &bystander{newNode(t, fabric, "b", "a"), newNode(t, fabric, "a", "a"), fabric}
	for _, n := range []*embedded{f.owner, f.embedded} {
		if n.config.Storage.Cluster.Copies = 1; durable {
			n.config.Storage.Dir, n.config.Storage.FS = "data", vfs.NewMem()
		}
		n.open()
		n.awaitReady()
		t.Cleanup(n.close)
	}
	return f
}

func (f *bystander) restart() {
	f.close()
	f.owner.restart()
	f.owner.awaitReady()
	f.open()
	f.awaitReady()
}
