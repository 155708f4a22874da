package link

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

type deafClient struct{ session.Client }

// playFarSide returns a creator's trunk, and its other end for the test to misbehave at.
func playFarSide(t *testing.T, options string) (*trunk, *wire) {
	t.Helper()
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	posts := make(chan *session.Post, 1)
	db, err := session.Open(session.Config{Duty: func(*catalog.Relation) session.Duty {
		return func(ctx context.Context, p *session.Post) error { return give(ctx, posts, p) } // so nothing is dialled
	}})
	check(err)
	s, err := db.Connect(nil)
	check(err)
	statements, err := sql.Parse("CREATE TABLE t (id int PRIMARY KEY); CREATE LINK up TO 'postgres://127.0.0.1/heddle' FOR TABLE t" + options)
	check(err)
	for _, statement := range statements {
		p, err := s.Prepare(t.Context(), statement, nil)
		check(err)
		portal, err := s.Bind("", p, nil)
		check(err)
		_, err = s.Execute(t.Context(), portal, 0, deafClient{})
		check(err)
	}
	check(s.Sync())
	s.Close()
	p := <-posts
	near, far := net.Pipe()
	own, over := newTrunk(t.Context(), p, p.Relation, newWire(near, nil)), make(chan struct{})
	go func() {
		defer close(over)
		_ = own.run() // its life has the cause too
	}()
	t.Cleanup(func() {
		_ = far.Close()
		<-over
		check(db.Close())
	})
	return own, newWire(far, nil)
}

func numbered(number byte, q question) []byte {
	q.Zone = "UTC"
	body, _ := json.Marshal(q)
	return append([]byte{number}, body...)
}

func TestInformantTrustsNoQuestion(t *testing.T) {
	const allowed = " WITH (drill_down = heddle)"
	for _, c := range []struct {
		options string
		question
		want string
	}{
		{"", question{Subject: "t"}, "does not allow"},
		{allowed, question{Subject: "DELETE FROM t"}, "syntax error"},
		{allowed, question{Subject: "TABLE t; DROP TABLE t"}, "syntax error"},
		{allowed, question{Subject: "t", Options: map[string]string{"link": "up"}}, "one link only"},
		{allowed, question{Subject: "SELECT $1::int", Start: true}, "takes 1 parameters"},
		{allowed, question{Subject: "SELECT $1::int", Start: true, Args: [][]byte{{1}}}, "binary"},
		{allowed, question{Subject: "SELECT $1", Params: []form{{OID: 7}}}, "OID 7"},
	} {
		_, far := playFarSide(t, c.options)
		err := far.send(t.Context(), kindQuestion, numbered(1, c.question))
		k, body := kindPulse, []byte(nil)
		for err == nil && k == kindPulse {
			k, body, err = far.receive()
		}
		if k != kindOver || !strings.Contains(string(body), c.want) {
			t.Errorf("%+v: got %d %s %v", c.question, k, body, err)
		}
	}
}

func TestTrunkEndsFloods(t *testing.T) {
	for name, next := range map[string]func(i byte) (kind, []byte){
		"questions":     func(i byte) (kind, []byte) { return kindQuestion, append([]byte{0x80 | i, 1 + i>>7}, '?') },
		"items":         func(byte) (kind, []byte) { return kindItems, []byte{1} },
		"unasked items": func(byte) (kind, []byte) { return kindItems, []byte{2} },
		"batches":       func(byte) (kind, []byte) { return kindBatch, []byte{1} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			own, far := playFarSide(t, "")
			own.mu.Lock()
			own.asked[1] = make(chan message, drillWindow)
			own.mu.Unlock()
			for i := 0; i <= 2*maxDrills; i++ { // and it reads nothing
				if k, body := next(byte(i)); far.send(t.Context(), k, body) != nil {
					break
				}
			}
			if <-own.life.Done(); !sqlerr.Is(context.Cause(own.life), sqlerr.ProtocolViolation) {
				t.Fatal(context.Cause(own.life))
			}
		})
	}
}

// Whatever becomes of the bytes, the items are such as front ends count on.
func TestItemsSurviveDamage(t *testing.T) {
	fields := []value.Field{{Type: value.Int4.Type()}, {Type: value.Text.Type()}}
	row := value.Pack(value.Int(7), value.String("seven"))
	items := []feed.Item{
		{Position: "a.1", Op: feed.Reset}, {Position: "a.1", Op: feed.Insert, Row: row}, {Position: "a.1", Op: feed.Commit},
		{Position: "a.2", Op: feed.Before, Row: row}, {Position: "a.2", Op: feed.Update, Row: value.Pack(value.Int(7), value.Null)},
	}
	w := &itemWriter{fields: fields, zone: time.UTC}
	for _, item := range items {
		w.item(item, func() []int { return []int{0} })
	}
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 20_000 {
		r := &itemReader{decoder: decoder{rest: slices.Clone(w.out)}, fields: fields, shape: new(feed.Shape)}
		for range min(round, 1+round%3) {
			r.rest[random.IntN(len(r.rest))] = byte(random.IntN(1 << (1 + random.IntN(8))))
		}
		var got []feed.Item
		for item, ok := r.next(); ok; item, ok = r.next() {
			if _, err := feed.ParsePosition(item.Position); err != nil ||
				(item.Op == feed.Update) != (len(got) > 0 && got[len(got)-1].Op == feed.Before) ||
				slices.ContainsFunc(r.shape.Key, func(slot int) bool { return slot >= len(fields) }) {
				t.Fatalf("round %d: %v after %v, with key %v", round, item, got, r.shape.Key)
			}
			got = append(got, item)
		}
		if round == 0 && (!slices.Equal(got, items) || !slices.Equal(r.shape.Key, []int{0})) {
			t.Fatal(got, r.shape, r.err)
		}
	}
}
