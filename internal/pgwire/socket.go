package pgwire

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// flushBytes is how much output is worth a write of its own.
	flushBytes = 64 << 10
	// keptBufferBytes is the largest buffer that a connection keeps once it is empty.
	keptBufferBytes = 4 * flushBytes
	// readAheadBytes is how much input a watcher holds. Past it, a disconnect shows only when the statement ends.
	readAheadBytes = 1 << 20
	// farewellTime is how long a client gets to take the error that ends its connection.
	farewellTime = time.Second
)

var (
	errDisconnected = sqlerr.New(sqlerr.ConnectionFailure, "connection to client lost")
	errIdle         = sqlerr.New(sqlerr.IdleInTransactionSessionTimeout,
		"terminating connection due to idle-in-transaction timeout")
)

// The states of a socket. Its owner sets the first two, and patrol the others.
const (
	reading int32 = iota // the owner waits for input, and would see a disconnect itself
	working
	slow    // it was working at the last patrol too
	watched // a watcher reads in the owner's place
)

// socket is a client's connection with its output buffer. It writes when it is about to wait for input, so a round
// trip is one read and one write however many messages it has.
//
// One goroutine owns it. While the owner is busy for long, a watcher sends the replies that were held back and reads
// ahead, to learn of a disconnect. Short statements pay two atomic writes for that.
type socket struct {
	conn     net.Conn
	stream   net.Conn             // conn, or TLS over it; changed only while there is no watcher
	patience func() time.Duration // how long the client may stall now; 0 is for ever

	// life ends with the reason why the connection must.
	life context.Context
	end  context.CancelCauseFunc

	out   []byte
	reads uint64 // so far

	writing sync.Mutex
	held    []byte // whole replies that precede out; guarded by writing
	broken  bool   // a write failed, perhaps in the middle of a message; guarded by writing

	patrolsLeft atomic.Int64 // until the client has stalled for too long; 0 unless the owner is waiting for it

	state       atomic.Int32
	ahead       []byte // the watcher's while there is one
	watcherDone chan struct{}
}

func newSocket(ctx context.Context, conn net.Conn, patience func() time.Duration) *socket {
	s := &socket{conn: conn, stream: conn, patience: patience, watcherDone: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancelCause(ctx)
	return s
}

// Read sends all output, and then waits for input.
func (s *socket) Read(p []byte) (n int, err error) {
	if err := s.flush(); err != nil {
		return 0, err
	}
	s.dismissWatcher()
	s.reads++
	defer s.state.Store(working)
	s.beginWait()
	defer s.patrolsLeft.Store(0)
	// The server ends life before it interrupts a read, so one of the two is seen even if the watcher's deadline was just lifted.
	if s.life.Err() != nil {
		return 0, context.Cause(s.life)
	}
	if len(s.ahead) > 0 {
		n = copy(p, s.ahead)
		if s.ahead = s.ahead[n:]; len(s.ahead) == 0 {
			s.ahead = nil
		}
		return n, nil
	}
	if n, err = s.stream.Read(p); err != nil {
		return n, s.fail()
	}
	return n, nil
}

// beginWait limits a wait for the client. The patrols count it, since a deadline would move a timer twice for each.
func (s *socket) beginWait() {
	if patience := s.patience(); patience > 0 {
		s.patrolsLeft.Store(int64((patience-1)/patrolPeriod) + 2) // the first may come at once
	}
}

// fail ends the connection after a failed read or write, and returns the first reason that it had to end.
func (s *socket) fail() error {
	s.end(errDisconnected)
	return context.Cause(s.life)
}

// flush sends all output.
func (s *socket) flush() error {
	s.beginWait()
	defer s.patrolsLeft.Store(0)
	s.writing.Lock()
	defer s.writing.Unlock()
	if len(s.held) > 0 {
		s.held, s.out = append(s.held, s.out...), s.out[:0]
		return s.write(&s.held)
	}
	return s.write(&s.out)
}

// flushIfFull keeps the output small.
func (s *socket) flushIfFull() error {
	if len(s.out) < flushBytes {
		return nil
	}
	return s.flush()
}

// hold marks the output as owed to the client, although more input is at hand. It goes with the later replies if those
// come soon.
func (s *socket) hold() error {
	s.writing.Lock()
	s.held, s.out = append(s.held, s.out...), s.out[:0]
	urgent := len(s.held) >= flushBytes || s.state.Load() == watched
	s.writing.Unlock()
	if urgent {
		return s.flush()
	}
	return nil
}

// write sends a buffer and empties it. The caller holds writing.
func (s *socket) write(buffer *[]byte) error {
	data := *buffer
	if *buffer = data[:0]; cap(data) > keptBufferBytes {
		*buffer = nil
	}
	if s.broken {
		return context.Cause(s.life)
	}
	if len(data) == 0 {
		return nil
	}
	if _, err := s.stream.Write(data); err != nil {
		s.broken = true
		return s.fail()
	}
	return nil
}

// patrol starts a watcher if the owner has not come back for input since the last patrol, and cuts off a client that stalls.
func (s *socket) patrol() {
	left, writing := s.patrolsLeft.Load(), s.state.Load() != reading
	if left > 0 && s.patrolsLeft.CompareAndSwap(left, left-1) && left == 1 {
		s.end(errIdle)
		if s.interruptRead(); writing { // or else the client can still be told why
			_ = s.conn.SetWriteDeadline(longAgo) // this fails only once the connection is closed
		}
	}
	if !s.state.CompareAndSwap(working, slow) && s.state.CompareAndSwap(slow, watched) {
		go s.watch()
	}
}

func (s *socket) watch() {
	defer func() { s.watcherDone <- struct{}{} }()
	s.writing.Lock()
	err := s.write(&s.held)
	s.writing.Unlock()
	for err == nil && len(s.ahead) < readAheadBytes {
		var n int
		s.ahead = slices.Grow(s.ahead, 1)
		n, err = s.stream.Read(s.ahead[len(s.ahead):cap(s.ahead)])
		s.ahead = s.ahead[:len(s.ahead)+n]
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		s.end(errDisconnected)
	}
}

// dismissWatcher gives the input back to the owner.
func (s *socket) dismissWatcher() {
	if s.state.Swap(reading) == watched {
		s.interruptRead()
		<-s.watcherDone
		_ = s.conn.SetReadDeadline(time.Time{}) // if this fails, so does the next read
	}
}

var longAgo = time.Unix(1, 0)

func (s *socket) interruptRead() {
	_ = s.conn.SetReadDeadline(longAgo) // this fails only once the connection is closed
}

// close sends the last output. If the client may still be sending, it then takes that: closing a connection with unread
// input resets it, and the client would never see why.
func (s *socket) close() {
	defer s.conn.Close()
	defer s.end(errDisconnected)
	hangUp := time.AfterFunc(farewellTime, func() { s.conn.Close() })
	defer hangUp.Stop()
	err := s.flush()
	s.dismissWatcher()
	half, ok := s.stream.(interface{ CloseWrite() error })
	if ok && err == nil && half.CloseWrite() == nil && s.life.Err() == nil {
		_, _ = io.Copy(io.Discard, s.conn) // there is nobody left to tell of an error
	}
}

func (s *socket) encrypted() bool {
	_, ok := s.stream.(*tls.Conn)
	return ok
}
