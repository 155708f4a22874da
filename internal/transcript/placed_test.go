package transcript

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

func TestCallsRunOnTheOwnerOfTheirKey(t *testing.T) { simulate(t, callsRunOnTheOwnerOfTheirKey) }

func callsRunOnTheOwnerOfTheirKey(t *testing.T) {
	const partitions = 4
	c := newTrio(t, false, func(config *session.Config) {
		name := value.String(config.Storage.Name)
		config.Partitions, config.Routines = partitions, map[string]session.Native{
			"node": {Procedure: func(*session.Frame, []value.Value) (value.Value, error) { return name, nil }},
		}
	})
	first, second, _ := c.cast()
	second.answers("", `CREATE TABLE t (id int PRIMARY KEY) PARTITION BY HASH (id);
		CREATE PROCEDURE node() RETURNS text LANGUAGE go AS 'node'`, "CREATE PROCEDURE")
	check := func(nodes ...*embedded) (owners []string) {
		time.Sleep(hangTime) // for the partitions to settle
		owners = strings.Split(second.reply("", "SELECT owner FROM heddle.partitions WHERE id > 0 ORDER BY id"), ", ")
		for _, n := range nodes {
			n.answers("", "CALL node() ON ALL PARTITIONS", strings.Join(owners, ", "))
			for key := range int64(8) {
				n.answers("", fmt.Sprintf("CALL node() ON t KEY (%d)", key), owners[catalog.PartitionOf(partitions, value.Int(key))-1])
			}
		}
		return owners
	}
	if owners := check(c.nodes...); slices.Min(owners) == slices.Max(owners) {
		t.Fatalf("the owners are %v, which shows nothing", owners)
	}
	c.isolate(first)
	check(second)
}

func TestCallsAreAtomicThroughAFailover(t *testing.T) { simulate(t, callsAreAtomicThroughAFailover) }

// Each transfer is a call in the partitions of two accounts. No sum over all partitions may see half of one.
func callsAreAtomicThroughAFailover(t *testing.T) {
	c := newTrio(t, false, func(config *session.Config) { config.Partitions = 4 })
	first, second, third := c.cast()
	second.answers("", `CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int) PARTITION BY HASH (id);
		INSERT INTO accounts SELECT generate_series(0, 19), 100, 0;
		CREATE PROCEDURE add(account int, amount int) LANGUAGE sql AS
			'UPDATE accounts SET balance = balance + amount, moves = moves + 1 WHERE id = account';
		CREATE PROCEDURE total() RETURNS int8 LANGUAGE sql AS 'SELECT sum(balance) FROM accounts'`, "CREATE PROCEDURE")
	for _, route := range []string{"ab", "ba", "bc", "cb", "ca", "ac"} {
		c.fabric.Delay(route[:1], route[1:], time.Millisecond)
	}
	var mu sync.Mutex
	outcomes := map[string]int{}
	var clients sync.WaitGroup
	for i, node := range []*embedded{first, second, third, second} {
		n, random := node.borrow(), rand.New(rand.NewPCG(1, uint64(i)))
		clients.Go(func() {
			for round := range 40 {
				if i == 1 && round == 10 {
					c.isolate(first)
				} else if i == 1 && round == 30 {
					c.fabric.Heal()
				}
				from := random.IntN(20)
				to := (from + 1 + random.IntN(19)) % 20
				moved := n.reply("", fmt.Sprintf("CALL add(id, CASE id WHEN %d THEN -7 ELSE 7 END) ON accounts KEYS (%[1]d, %d)", from, to))
				total := n.reply("", "CALL total() ON ALL PARTITIONS REDUCE sum")
				mu.Lock()
				outcomes[moved]++
				outcomes[total]++
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	for outcome := range outcomes {
		if !slices.Contains([]string{"CALL", "2000", "40001", "40P01", "40003", "57P03"}, outcome) || min(outcomes["CALL"], outcomes["2000"]) < 40 {
			t.Fatalf("the outcomes were %v", outcomes)
		}
	}
	done := outcomes["CALL"]
	first.comesTo("", fmt.Sprintf("SELECT sum(balance), sum(moves) / 2 BETWEEN %d AND %d FROM accounts", done, done+outcomes["40003"]), "2000 t")
}
