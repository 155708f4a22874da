package transcript

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// hangTime turns a test that would wait for ever into one that fails.
const hangTime = time.Minute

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

// slowToForward leaves out most of the scripts that restart, since a cluster then waits out an election.
func slowToForward(t *testing.T, path string) bool {
	text, err := os.ReadFile(path)
	must(t, err)
	chosen := slices.Contains([]string{"durable.txt", "outage.txt", "table-rules.txt", "writers.txt"}, filepath.Base(path))
	return bytes.Contains(text, []byte("\n!restart\n")) && (testing.Short() || !chosen)
}
