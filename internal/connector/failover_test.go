//go:build unix

package connector_test

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/kafkatest"
)

func startCluster(t *testing.T) (nodes []*node) {
	var addresses []string
	var listeners []net.Listener
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		addresses, listeners = append(addresses, listener.Addr().String()), append(listeners, listener)
	}
	for i, address := range addresses {
		must(t, listeners[i].Close())
		nodes = append(nodes, start(t, heddle.Config{
			Dir: t.TempDir(), Name: fmt.Sprint(i), Partitions: 2,
			Cluster: &heddle.Cluster{Listen: address, Join: addresses, Secret: []byte("sixteen bytes ok")},
		}))
	}
	for _, n := range nodes {
		must(t, n.Ready(t.Context()))
	}
	return nodes
}

func testSinksMoveOnFailover(t *testing.T, r *remote) {
	h, broker := newHook(t), kafkatest.Start(t)
	topic, nodes := broker.Topic(1), startCluster(t)
	r.node = nodes[0]
	r.there("CREATE TABLE s (n int); CREATE TABLE t (id int PRIMARY KEY)")
	r.run("CREATE STREAM s (n int) WITH (retention = '1 h'); CREATE TABLE t (id int PRIMARY KEY) PARTITION BY HASH (id)")
	r.runf(r.sink("s", "s", ", batch_rows = 5")+r.sink("t", "t", "")+`CREATE SINK hook FROM s INTO webhook WITH (url = '%s');
		CREATE SINK topic FROM s INTO kafka WITH (brokers = '%s', topic = '%s', batch_rows = 2)`, h.URL, broker.Address, topic)
	r.awaitIdle()
	h.answerWith(status(http.StatusServiceUnavailable))
	r.run("INSERT INTO s VALUES (1)")
	r.await("SELECT state FROM heddle.connectors WHERE name = 'hook'", "failing")
	owner := slices.IndexFunc(nodes, func(n *node) bool {
		return n.config.Name == r.show("SELECT owner FROM heddle.partitions WHERE id = 0")
	})
	r.node = nodes[(owner+1)%3]
	r.run("INSERT INTO t SELECT generate_series(1, 50)")
	r.run("INSERT INTO s SELECT generate_series(2, 100)")
	must(t, nodes[owner].Close())
	h.answerWith(nil)
	r.run("INSERT INTO s SELECT generate_series(101, 110)")
	r.run("DELETE FROM t WHERE id > 20")

	r.mirrors("s", "s")
	r.mirrors("t", "t")
	var posted, produced []string
	for n := 1; n <= 110; n++ {
		posted, produced = append(posted, fmt.Sprintf(`insert{"n":%d}`, n)), append(produced, fmt.Sprintf(`insert {"n":%d}`, n))
	}
	h.await(r.node, strings.Join(posted, " "))
	h.checkKeys(t)
	follow(broker, topic).await(r.node, produced...)
	r.awaitIdle()
	const view = "SELECT name, state, error, error_at, progress, rows FROM heddle.connectors"
	eventually(t, func() (string, string) { return nodes[(owner+2)%3].show(view), r.show(view) }, r.node)
}
