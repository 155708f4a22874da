//go:build unix

package connector_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/kafkatest"
	"github.com/heddledb/heddle/internal/nodetest"
)

func testSinksMoveOnFailover(t *testing.T, r *remote) {
	h, broker := newHook(t), kafkatest.Start(t)
	var nodes []*node
	for _, n := range nodetest.StartCluster(t) {
		nodes = append(nodes, &node{n, t})
	}
	topic := broker.Topic(1)
	r.node = nodes[0]
	r.there("CREATE TABLE s (n int); CREATE TABLE t (id int PRIMARY KEY)")
	r.Do("CREATE STREAM s (n int) WITH (retention = '1 h'); CREATE TABLE t (id int PRIMARY KEY) PARTITION BY HASH (id)")
	r.runf(r.sink("s", "s", ", batch_rows = 5")+r.sink("t", "t", "")+`CREATE SINK hook FROM s INTO webhook WITH (url = '%s');
		CREATE SINK topic FROM s INTO kafka WITH (brokers = '%s', topic = '%s', batch_rows = 2)`, h.URL, broker.Address, topic)
	r.awaitIdle()
	h.answerWith(status(http.StatusServiceUnavailable))
	r.Do("INSERT INTO s VALUES (1)")
	r.await("SELECT state FROM heddle.connectors WHERE name = 'hook'", "failing")
	owner := -1
	eventually(t, func() (string, string) {
		owner = slices.IndexFunc(nodes, func(n *node) bool {
			return n.Show("SELECT self FROM heddle.partitions p JOIN heddle.nodes n ON n.name = owner WHERE p.id = 0") == "true"
		})
		return fmt.Sprint("an owner: ", owner >= 0), "an owner: true"
	}, r.node)
	r.node = nodes[(owner+1)%3]
	r.Do("INSERT INTO t SELECT generate_series(1, 50)")
	r.Do("INSERT INTO s SELECT generate_series(2, 100)")
	must(t, nodes[owner].Close())
	h.answerWith(nil)
	r.Do("INSERT INTO s SELECT generate_series(101, 110)")
	r.Do("DELETE FROM t WHERE id > 20")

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
	eventually(t, func() (string, string) { return nodes[(owner+2)%3].Show(view), r.Show(view) }, r.node)
}
