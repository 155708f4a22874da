package chaos

import (
	"context"
	"fmt"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

type change struct {
	op  string
	row []string
}

// subscriber follows a source from node to node, each time resuming after the last whole commit that it has.
type subscriber struct {
	*client
	source   string
	take     func(commit []change)
	batch    int // the most rows that it fetches at a time
	position string
	partial  []change
	declared *session.Session // that has the cursor
}

func newSubscriber(c *client, source string, take func([]change)) *subscriber {
	c.accepts = []sqlerr.Code{sqlerr.ObjectInUse} // an attempt that it gave up may yet take over
	return &subscriber{client: c, source: source, take: take, batch: 40}
}

func (s *subscriber) follow(ctx context.Context) { s.repeat(ctx, s.fetch) }

func (s *subscriber) fetch() (ok bool) {
	if s.declared != s.session {
		after := ""
		if s.position != "" {
			after = fmt.Sprintf(", after = '%s'", s.position)
		}
		if !s.run("DECLARE c CURSOR FOR SUBSCRIBE %s WITH (markers = true%s)", s.source, after).ok() {
			return false
		}
		s.declared, s.partial = s.session, nil
	}
	a := s.run("FETCH %d FROM c WITH (timeout = '200 ms')", 1+s.random.IntN(s.batch))
	for _, row := range a.rows {
		if row[1] != "commit" {
			s.partial = append(s.partial, change{row[1], row[2:]})
			continue
		}
		s.take(s.partial)
		s.position, s.partial = row[0], nil
	}
	return a.ok()
}

// drain reads until the subscriber has all that it should, and then a little more, which must change nothing.
func (s *subscriber) drain(complete func() bool) {
	defer s.close()
	s.move()
	s.eventually(s.source+" gives everything", func() bool {
		if !s.fetch() {
			s.move()
		}
		return complete() && s.fetch() && complete()
	})
}
