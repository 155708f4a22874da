package foreign_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/nodetest"
)

// insist runs a statement until no change of owner gets in its way, as one may at any time on a busy machine. So it must do no
// harm to run it twice.
func (n *node) insist(statement string) {
	n.t.Helper()
	eventually(n.t, statement, func() string {
		_, err := n.Exec(n.t.Context(), statement)
		return nodetest.Describe(err)
	}, "<nil>")
}

func TestAnyNodeLooksUpThroughFailover(t *testing.T) {
	t.Parallel()
	d, join := newDirectory(), "127.0.0.1:0" // the first lists itself
	var nodes []*node
	var names []string
	for range 3 {
		config := d.config()
		config.Dir, config.Cluster = t.TempDir(), &heddle.Cluster{Listen: "127.0.0.1:0", Join: []string{join}, Secret: []byte("0123456789abcdef")}
		n := start(t, config)
		must(t, n.Ready(t.Context()))
		nodes, names = append(nodes, n), append(names, n.Show("SELECT name FROM heddle.nodes WHERE self"))
		join = names[0]
	}
	nodes[2].await("SELECT count(*) FROM heddle.nodes WHERE voter AND state = 'up'", "3")
	first := nodes[max(slices.Index(names, nodes[2].Show("SELECT owner FROM heddle.partitions WHERE id = 0")), 0)]
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == first })
	b, c := others[0], others[1]
	for _, statement := range []string{
		"CREATE FOREIGN TABLE IF NOT EXISTS customers " + customerFields + " FROM go WITH (max_keys = 2, timeout = '10 min')",
		"CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY, customer int) PARTITION BY HASH (id)",
		"CREATE STREAM IF NOT EXISTS clicks (customer int)",
		"CREATE TABLE IF NOT EXISTS seen (n serial, name text PRIMARY KEY)",
		"CREATE RULE IF NOT EXISTS note AS INSERT INTO seen (name) SELECT name FROM clicks JOIN customers ON id = customer ON CONFLICT DO NOTHING",
		"CREATE TABLE IF NOT EXISTS picks (customer int PRIMARY KEY)",
		"CREATE MATERIALIZED VIEW IF NOT EXISTS names AS " + orderNames,
		"INSERT INTO orders VALUES (1, 1), (2, 2) ON CONFLICT DO NOTHING",
		"INSERT INTO picks SELECT id FROM customers WHERE id IN (7, 8, 9) ON CONFLICT DO NOTHING",
	} {
		b.insist(statement)
	}
	c.await("TABLE names", "c1; c2")
	c.await("SELECT name FROM orders o JOIN customers c ON c.id = o.customer + 20 ORDER BY 1", "c21; c22")

	// Only the node of a plain subscription knows which keys that uses.
	picks := c.follow("SELECT count(*) FROM picks JOIN customers ON id = customer HAVING count(*) = 3")
	picks.await("+3")
	b.await(named(30), "c30")
	b.await("SELECT id FROM heddle.customers_keys", "1; 2; 7; 8; 9")

	resume := d.pause()
	b.insist("INSERT INTO clicks VALUES (41), (1), (42)")
	b.insist("INSERT INTO orders VALUES (3, 43) ON CONFLICT DO NOTHING")
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		c.await(named(44), "c44")
	}()
	eventually(t, "the lookups", func() (asked string) {
		d.with(func() { asked = strings.Repeat("x", min(d.asked[41], 1)+min(d.asked[44], 1)) })
		return asked
	}, "xx")
	must(t, first.Close())
	resume()
	<-answered
	for _, n := range others {
		n.await("SELECT name FROM seen ORDER BY n", "c41; c1; c42")
		n.await("TABLE names", "c1; c2; c43")
	}
	b.await("SELECT id FROM heddle.customers_keys", "1; 2; 7; 8; 9; 43")
	picks.await("+3")
}
