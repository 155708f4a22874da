package chaos

import (
	"context"
	"fmt"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Every request is overdue a second later, so at any fault some alerts are about to fire.
const alertSchema = `CREATE STREAM requests (feed text, n int);
	CREATE STREAM overdue AS SELECT r.feed, r.n FROM PATTERN [every r=requests -> timer:interval(1 sec)];
	CREATE SUBSCRIPTION alerts AS SELECT feed, n FROM overdue;
	CREATE TABLE fired (feed text, n int);
	CREATE RULE keep AS INSERT INTO fired SELECT feed, n FROM overdue`

// feed sends the requests 1, 2, 3 and so on as a numbered writer. After a failure it goes on from what the cluster has.
type feed struct {
	*client
	name string
	sent int
	sure bool // of sent
}

func newFeed(c *client, name string, early bool) *feed {
	c.settings, c.accepts = map[string]string{"heddle.writer": name}, []sqlerr.Code{duplicate}
	if early { // a new connection may be ahead of the log
		c.settings["heddle.acknowledge"], c.accepts = "early", append(c.accepts, sqlerr.ObjectNotInPrerequisiteState)
	}
	return &feed{client: c, name: name}
}

func (f *feed) send(ctx context.Context) { f.repeat(ctx, f.sendNext) }

func (f *feed) sendNext() (ok bool) {
	if !f.sure {
		a := f.run("SELECT sequence FROM heddle.writers WHERE name = '%s'", f.name)
		if !a.ok() {
			return false
		}
		if number(a.value()) < f.sent && f.settings["heddle.acknowledge"] == "" {
			f.violate("%s was acknowledged up to %d, and the cluster has %s", f.name, f.sent, a.value())
		}
		f.sent = number(a.value())
	}
	a := f.run("SET heddle.sequence = %d; INSERT INTO requests VALUES ('%s', %[1]d)", f.sent+1, f.name)
	if f.sure = a.ok() || a.code == duplicate; f.sure {
		f.sent++
	}
	return f.sure
}

// finish sends one more request and waits for its commit, so that none is left in doubt.
func (f *feed) finish() {
	defer f.close()
	f.eventually(f.name+" sends its last", func() bool {
		f.move()
		return f.sendNext() && f.run("SELECT 1 FROM heddle.writers WHERE name = '%s' AND sequence = %d", f.name, f.sent).count == 1
	})
}

// pager must get the alert for every request once, and in order.
type pager struct {
	*subscriber
	last map[string]int
}

func newPager(c *client) *pager {
	p := &pager{last: map[string]int{}}
	p.subscriber = newSubscriber(c, "alerts", func(changes []change) {
		for _, c := range changes {
			if c.op != "insert" || number(c.row[1]) != p.last[c.row[0]]+1 {
				p.violate("the alert %v came after %v", c, p.last)
			}
			p.last[c.row[0]] = number(c.row[1])
		}
	})
	return p
}

func (p *pager) check(f *feed) {
	p.drain(func() bool { return p.last[f.name] == f.sent })
	defer p.close()
	want := fmt.Sprintf("[[%d %[1]d %[1]d]]", f.sent)
	for _, n := range p.nodes {
		p.connect(n)
		p.eventually(fmt.Sprintf("%s has a row for each of the %d alerts of %s", n.name, f.sent, f.name), func() bool {
			return fmt.Sprint(p.run("SELECT count(*), count(DISTINCT n), max(n) FROM fired WHERE feed = '%s'", f.name).rows) == want
		})
	}
}
