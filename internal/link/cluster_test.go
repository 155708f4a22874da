package link_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// cluster returns the three nodes of a site.
func (w *world) cluster(name string) (nodes []*site) {
	var addresses []string
	for range 3 {
		listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:0")
		must(w.T, err)
		addresses = append(addresses, listener.Addr().String())
		must(w.T, listener.Close())
	}
	for i, address := range addresses {
		cluster := &replica.Cluster{Listen: address, Join: addresses, Secret: []byte("the secret of site " + name + " in a test")}
		nodes = append(nodes, w.newSite(name, replica.Config{Dir: w.TempDir(), Name: fmt.Sprint(i), Cluster: cluster}))
	}
	nodes[0].await("SELECT count(*) FROM heddle.nodes WHERE voter AND state = 'up'", "| 3 |")
	return nodes
}

// ownerLast puts the owner at the end of some nodes.
func ownerLast(nodes []*site) {
	eventually(func() bool {
		owner := nodes[0].ask("heddle", "SELECT owner FROM heddle.partitions WHERE id = 0")
		i := slices.IndexFunc(nodes, func(s *site) bool { return owner == "| "+s.config.Storage.Name+" |" })
		if i >= 0 {
			nodes[i], nodes[2] = nodes[2], nodes[i]
		}
		return i >= 0
	})
}

func TestAFailoverAtEitherEndLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const writes = 40
	w := newWorld(t)
	hq, ship := w.cluster("hq"), w.cluster("ship")
	ownerLast(hq)
	ownerLast(ship)
	const tables = "CREATE TABLE t (id int PRIMARY KEY); CREATE STREAM s (id int) WITH (retention = '1 hour')"
	hq[0].write(tables)
	ship[0].write(tables)
	ship[0].write("CREATE LINK l TO 'postgres://%s,%s/heddle' FOR TABLE t, STREAM s", hq[0].proxy.Address(), hq[1].proxy.Address())
	ship[0].await("SELECT state FROM heddle.links", "| up |")
	for i := range writes {
		for side, node := range []*site{hq[0], ship[0]} {
			node.write("SET heddle.writer = 'test'; SET heddle.sequence = %d; INSERT INTO t VALUES (%d); INSERT INTO s VALUES (%[2]d)", i+1, 2*i+side)
		}
		switch i {
		case writes / 3:
			hq[2].stop() // with no handover
		case 2 * writes / 3:
			ship[2].stop()
		}
	}
	for _, node := range []*site{hq[1], ship[1]} {
		node.await("SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM t) FROM s", strings.Repeat(fmt.Sprint("| ", 2*writes, " "), 3)+"|")
	}
}

func TestARestoredFarSideGetsBackWhatItLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hq, ship := w.site("hq"), w.site("ship")
	const tables = "CREATE TABLE t (id int PRIMARY KEY, n int); CREATE STREAM s (id int) WITH (retention = '1 hour')"
	hq.run(tables + "; INSERT INTO t VALUES (1, 1), (2, 2)")
	ship.run(tables+"; CREATE LINK l TO '%s' FOR TABLE t, STREAM s", hq.url())
	w.quiet()
	backup, err := os.Create(filepath.Join(t.TempDir(), "backup"))
	must(t, err)
	defer backup.Close()
	_, err = hq.conns["heddle"].CopyTo(t.Context(), backup, "BACKUP TO STDOUT")
	must(t, err)
	ship.run("INSERT INTO t VALUES (3, 3); DELETE FROM t WHERE id = 1")
	for range 20 {
		hq.run("UPDATE t SET n = n + 1 WHERE id = 2; INSERT INTO s VALUES (1)")
	}
	w.quiet()

	hq.stop()
	hq.config.Storage.Dir = filepath.Join(t.TempDir(), "restored")
	_, err = backup.Seek(0, 0)
	must(t, err)
	must(t, session.Restore(hq.config.Storage.Dir, backup))
	hq.start()
	hq.run("INSERT INTO s VALUES (2)")
	hq.await("SELECT * FROM t ORDER BY id", "| 2 | 22 |\n| 3 | 3 |")
	ship.await("SELECT id, count(*) FROM s GROUP BY id ORDER BY id", "| 1 | 20 |\n| 2 | 1 |")
}
