package chaos

import (
	"context"
	"maps"
	"sync/atomic"
)

const (
	accountCount = 5
	bankSchema   = `CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int) %[1]s;
		INSERT INTO accounts VALUES (0, 0, 0), (1, 0, 0), (2, 0, 0), (3, 0, 0), (4, 0, 0)`
)

// bank moves money in transaction blocks. Each transfer counts a move on two accounts, so any state of the table tells
// how many there have been.
type bank struct{ committed, unsure atomic.Int64 }

func (b *bank) use(ctx context.Context, c *client) {
	const move = "UPDATE accounts SET balance = balance + %d, moves = moves + 1 WHERE id = %d"
	c.repeat(ctx, func() bool {
		ids, amount := c.random.Perm(accountCount), c.random.IntN(100)
		if !c.run("BEGIN ISOLATION LEVEL %s", pick(c.random, []string{"READ COMMITTED", "SERIALIZABLE"})).ok() ||
			!c.run(move, -amount, ids[0]).ok() {
			return false
		}
		if c.rest(); !c.run(move, amount, ids[1]).ok() {
			return false
		}
		a := c.run("COMMIT")
		if a.ok() {
			b.committed.Add(1)
		} else if a.code == unknown {
			b.unsure.Add(1)
		}
		return a.ok()
	})
}

// inspect reads all accounts at once. It must find no transfer half done, and miss none that was acknowledged.
func (b *bank) inspect(ctx context.Context, c *client) {
	c.repeat(ctx, func() bool {
		least := int(b.committed.Load())
		a := c.run("TABLE accounts")
		if transfers, whole := parseAccounts(a).audit(); a.ok() && (!whole || transfers < least) {
			c.violate("%s read %v after %d transfers", c.node.name, a.rows, least)
		}
		return a.ok()
	})
}

// check returns the accounts, which must be the same on every node.
func (b *bank) check(c *client) (final accounts) {
	for _, n := range c.nodes {
		c.connect(n)
		got := parseAccounts(c.insist("TABLE accounts"))
		if final != nil && !maps.Equal(got, final) {
			c.violate("%s has %v, and another node %v", n.name, got, final)
		}
		final = got
	}
	least, most := int(b.committed.Load()), int(b.committed.Load()+b.unsure.Load())
	if transfers, whole := final.audit(); !whole || transfers < least || transfers > most || least == 0 {
		c.violate("the accounts are %v after %d to %d transfers", final, least, most)
	}
	return final
}

type account struct{ balance, moves int }

func parseAccount(row []string) account { return account{number(row[1]), number(row[2])} }

type accounts map[string]account

func parseAccounts(a *answer) accounts {
	all := accounts{}
	for _, row := range a.rows {
		all[row[0]] = parseAccount(row)
	}
	return all
}

func (a accounts) audit() (transfers int, whole bool) {
	var sum account
	for _, each := range a {
		sum = account{sum.balance + each.balance, sum.moves + each.moves}
	}
	return sum.moves / 2, len(a) == accountCount && sum.balance == 0 && sum.moves%2 == 0
}

// mirror folds a subscription to the accounts.
type mirror struct {
	*subscriber
	durable   bool
	accounts  accounts
	transfers int
}

func newMirror(c *client, source string, durable bool) *mirror {
	m := &mirror{durable: durable, accounts: accounts{}}
	m.subscriber = newSubscriber(c, source, m.fold)
	return m
}

func (m *mirror) fold(changes []change) {
	fresh := len(m.accounts) == 0
	for _, c := range changes {
		if c.op == "reset" {
			if fresh = true; m.durable {
				m.violate("%s was reset", m.source)
			}
			clear(m.accounts)
			continue
		}
		had, present := m.accounts[c.row[0]]
		leaves := c.op == "delete" || c.op == "before"
		if present != leaves || leaves && had != parseAccount(c.row) {
			m.violate("%s gave %v, which does not fit %v", m.source, c, m.accounts)
		}
		if m.accounts[c.row[0]] = parseAccount(c.row); leaves {
			delete(m.accounts, c.row[0])
		}
	}
	transfers, whole := m.accounts.audit()
	// A node that catches up from a checkpoint gives its plain subscribers the net change.
	maySkip := fresh || !m.durable && m.checkpointBytes > 0
	if !whole || transfers < m.transfers || !maySkip && len(changes) > 0 && transfers != m.transfers+1 {
		m.violate("%s went from %d transfers to %d, with %v", m.source, m.transfers, transfers, m.accounts)
	}
	m.transfers = transfers
}

func (m *mirror) check(final accounts) {
	m.drain(func() bool { return maps.Equal(m.accounts, final) })
}
