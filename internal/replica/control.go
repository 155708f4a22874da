package replica

import (
	"context"
	"encoding/json"
	"errors"
	"net"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// The services of the cluster port, each with the number of its partition.
const (
	raftService    = "raft/0"
	controlService = "control/0"
	sessionService = "session/0"
)

// Two nodes work together if they have a protocol and a format in common. The format covers records, checkpoints and
// the payloads in them. A release that adds a version must go on using the one before while any member lacks it.
var (
	protocols = peer.Versions{Oldest: 1, Newest: 1}
	formats   = peer.Versions{Oldest: 1, Newest: 1}
)

// A request is one line of JSON on the control service, and has one field set. Only the owner answers any but Status.
type request struct {
	Status  bool    `json:",omitempty"`
	Confirm bool    `json:",omitempty"`
	Report  *report `json:",omitempty"`
	Remove  string  `json:",omitempty"`
}

type reply struct {
	Status *status                 `json:",omitempty"`
	Index  uint64                  `json:",omitempty"`
	States map[raft.ServerID]State `json:",omitempty"`
	Error  *sqlerr.Error           `json:",omitempty"`
}

// errUnreachable marks a failure to reach a node, as opposed to its answer.
var errUnreachable = errors.New("unreachable")

type unreachable struct{ error }

func (unreachable) Is(target error) bool { return target == errUnreachable }
func (u unreachable) Unwrap() error      { return u.error }

func dial(ctx context.Context, port port, to card, service string) (net.Conn, error) {
	conn, err := port.Dial(ctx, to.Address, string(to.ID), service)
	if err != nil {
		return nil, unreachable{err}
	}
	return conn, nil
}

func (c *cluster) dial(ctx context.Context, to card, service string) (net.Conn, error) {
	return dial(ctx, c.port, to, service)
}

// line keeps a connection to the node that was called last. It takes one call at a time.
type line struct {
	to      card
	conn    net.Conn
	decoder *json.Decoder
}

func (l *line) call(ctx context.Context, port port, to card, question request) (answer reply, err error) {
	if l.to != to {
		l.hangUp()
	}
	if l.conn == nil {
		if l.conn, err = dial(ctx, port, to, controlService); err != nil {
			return answer, err
		}
		l.to, l.decoder = to, json.NewDecoder(l.conn)
	}
	conn := l.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = json.NewEncoder(conn).Encode(question); err == nil {
		err = l.decoder.Decode(&answer)
	}
	if !stop() || err != nil {
		l.hangUp()
	}
	if err != nil {
		return answer, unreachable{sqlerr.New(sqlerr.ConnectionFailure, "the node at %s does not answer: %v", to.Address, err)}
	} else if answer.Error != nil {
		return answer, answer.Error
	}
	return answer, nil
}

func (l *line) hangUp() {
	if l.conn != nil {
		_ = l.conn.Close()
		l.conn = nil
	}
}

// ask puts a request to a node, which may be this one.
func (c *cluster) ask(ctx context.Context, l *line, to card, question request) (reply, error) {
	if to.ID == c.self.ID {
		return c.answer(ctx, question)
	}
	return l.call(ctx, c.port, to, question)
}

func (c *cluster) serveControl(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		c.running.Go(func() {
			defer conn.Close()
			for decoder, encoder := json.NewDecoder(conn), json.NewEncoder(conn); ; {
				var question request
				if decoder.Decode(&question) != nil {
					return
				}
				answer, err := c.answer(c.life, question)
				if err != nil {
					answer.Error = sqlerr.From(err)
				}
				if encoder.Encode(answer) != nil {
					return
				}
			}
		})
	}
}

func (c *cluster) answer(ctx context.Context, question request) (answer reply, err error) {
	if question.Status {
		return reply{Status: c.status()}, nil
	}
	t, err := c.awaitTenure(ctx)
	switch {
	case err != nil:
	case question.Confirm:
		answer.Index, err = c.vouch(ctx, t)
	case question.Report != nil:
		answer.States, err = c.consider(ctx, t, *question.Report)
		answer.Index = c.replica.applier.applied.Load()
	case question.Remove != "":
		err = c.remove(ctx, t, question.Remove)
	default:
		err = sqlerr.Unsupported("this request from another node")
	}
	return answer, err
}

// awaitTenure gives a node that has just been elected the time to claim the log.
func (c *cluster) awaitTenure(ctx context.Context) (*tenure, error) {
	o := &c.replica.ownership
	if !o.held() {
		if reign := c.currentReign(); reign.owner == c.self.ID {
			ctx, release := either(ctx, reign.life)
			defer release()
			_ = o.changed.until(ctx, o.held)
		}
	}
	if t := o.tenure.Load(); t != nil {
		return t, nil
	}
	return nil, errNotOwner
}
