package session

import (
	"context"
	"errors"
	"maps"
	"net"
	"time"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
)

// tether is a session's connection to a deputy: on the owner, or on a node that has branches of its transactions. Once it has failed it stays so.
type tether struct {
	*wire
	reign   context.Context // of that owner, or the life of that node
	unwatch func() bool
	node    string // this one
	broken  bool
	number  uint64 // of the last request

	// What the deputy was last told, and has last said.
	principal                    principal
	settings                     *settings
	locks, dirty, binding, early bool
}

// lastWord is how long a node that is no longer the owner has to answer what it was asked.
const lastWord = 250 * time.Millisecond

var errOutcomeUnknown = sqlerr.New(sqlerr.StatementCompletionUnknown, "the outcome of the commit is unknown: the owner did not answer").
	WithHint("Look whether the change is there. With heddle.writer it is safe to try again.")

// reach returns a tether to the owner.
func (s *Session) reach() (*tether, error) {
	if s.deputy != nil || s.batched != nil {
		return nil, errMoved
	} else if s.tether != nil && s.tether.sound() {
		return s.tether, nil
	} else if err := s.checkEarly(); err != nil {
		return nil, err
	}
	s.tether.close()
	c := s.db.cluster
	_, before := c.look()
	reign := c.while(fact{before, true})
	conn, err := s.db.replica.DialOwner(s.ctx)
	if errors.Is(err, replica.ErrOwner) {
		return nil, errMoved
	} else if err != nil {
		return nil, err
	}
	s.tether, err = c.newTether(conn, reign)
	return s.tether, err
}

func (c *cluster) newTether(conn net.Conn, reign context.Context) (*tether, error) {
	self, _ := c.look()
	l := &tether{wire: newWire(conn), reign: reign, node: self}
	if !l.sound() { // it cannot be told whom it has reached
		l.hangUp()
		return nil, errMoved
	}
	l.unwatch = context.AfterFunc(reign, func() { time.AfterFunc(lastWord, l.hangUp) })
	return l, nil
}

func (l *tether) sound() bool { return !l.broken && l.reign.Err() == nil }

// dismiss returns once the owner knows that the session has gone, and so is no longer the source of any stream.
func (s *Session) dismiss() {
	if s.tether != nil {
		_ = s.conclude(s.tether, &request{Order: orderLeave}, false) // losing the tether tells it too
		s.tether.close()
	}
}

// close may be called on nil, and more than once.
func (l *tether) close() {
	if l != nil && !l.broken {
		l.broken, l.locks = true, false
		l.unwatch()
		l.hangUp()
	}
}

// send and receive fail with errMoved. A deputy that loses its tether rolls back.
func (l *tether) send(r *request) error {
	if !l.sound() || l.write(r) != nil {
		l.close()
		return errMoved
	}
	return nil
}

func (l *tether) receive() (*reply, error) {
	r := new(reply)
	if l.decoder.Decode(r) != nil {
		l.close()
		return nil, errMoved
	}
	return r, nil
}

// cancel may be called from any goroutine. If it fails, so does receive.
func (l *tether) cancel(r *request) { _ = l.write(&request{Order: orderCancel, Number: r.Number}) }

// verdict returns the error in a last reply.
func (l *tether) verdict(r *reply) error {
	if l.early = r.Early; r.Moved {
		l.close()
		return errMoved
	} else if r.Outdated {
		return txn.ErrOutdated
	} else if r.Failure != nil {
		return r.Failure
	}
	return nil
}

// ask sends a request that has a reply, with what the deputy does not yet know of the session.
func (s *Session) ask(l *tether, r *request) error {
	who := s.settings.identity
	if p := (principal{l.node, s.id, s.user, s.database, s.login, who.login, who.role, who.assumed}); p != l.principal {
		l.principal, r.Principal = p, &p
	}
	if l.settings != s.settings {
		l.settings, r.Settings, r.Resettled = s.settings, maps.Clone(s.settings.texts), true
		maps.DeleteFunc(r.Settings, func(name, text string) bool {
			initial, known := builtinSettings().texts[name]
			return known && text == initial || name == "is_superuser"
		})
	}
	l.number++
	r.Number = l.number
	return l.send(r)
}

// conclude sends a request that commits. A message that could not be written whole cannot have been acted on.
func (s *Session) conclude(l *tether, r *request, dirty bool) error {
	if err := s.ask(l, r); err != nil {
		return err
	}
	last, err := l.receive()
	if err != nil && dirty {
		return errOutcomeUnknown
	} else if err != nil {
		return err
	}
	s.db.acknowledge(0, last.Position)
	return l.verdict(last)
}
