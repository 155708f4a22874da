package client

import (
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

func threeMembers(balance Balance) *Client {
	c := &Client{config: Config{Balance: balance}}
	for _, name := range []string{"a", "b", "c"} {
		c.members = append(c.members, &member{name: name, up: true, average: time.Millisecond})
	}
	return c
}

func choices(c *Client, to route, count int) (names string) {
	for range count {
		names += c.choose(to).name
	}
	return names
}

func TestBalance(t *testing.T) {
	slow := func(c *Client) { c.members[0].average = time.Second }
	for name, test := range map[string]struct {
		balance Balance
		harm    func(*Client)
		want    string
	}{
		"sticky":            {Sticky, func(*Client) {}, "aaaa"},
		"in turn":           {RoundRobin, func(*Client) {}, "abca"},
		"sticky, one slow":  {Sticky, slow, "bbbb"},
		"in turn, one slow": {RoundRobin, slow, "bcbc"},
		"one silent":        {RoundRobin, func(c *Client) { c.members[1].asked = time.Now().Add(-time.Second) }, "acac"},
		"one refusing":      {RoundRobin, func(c *Client) { c.members[2].shunned = time.Now().Add(time.Hour) }, "abab"},
		"random, one up":    {Random, func(c *Client) { c.members[0].up, c.members[2].up = false, false }, "bbbb"},
		"all down": {Sticky, func(c *Client) {
			for _, m := range c.members {
				m.up = false
			}
		}, "abca"},
	} {
		c := threeMembers(test.balance)
		if test.harm(c); choices(c, route{}, 4) != test.want {
			t.Errorf("%s: not %s", name, test.want)
		}
	}
}

func TestKeysGoToTheirOwner(t *testing.T) {
	c := threeMembers(Sticky)
	c.owners = []string{"c", "a", "b", "c", "a", "b"}
	if got := choices(c, route{owner: true}, 1); got != "c" {
		t.Errorf("a write with no key went to %s", got)
	}
	for id := range int32(50) {
		want := c.owners[catalog.PartitionOf(5, value.Int(int64(id)), value.String("x"))]
		if got := choices(c, c.At(id, "x").route, 1); got != want {
			t.Errorf("key %d went to %s, not %s", id, got, want)
		}
	}
}
