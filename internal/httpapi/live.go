package httpapi

import (
	"context"
	"errors"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	maxHelloBytes = 8 << 10
	// maxWaiting is how many requests may wait for the session before the socket is no longer read.
	maxWaiting = 256
	// maxSubscriptions is the SQL port's limit on cursors.
	maxSubscriptions = 200_000
	// compressedBytes is the shortest message that gains by compression. Each is compressed alone, since a dictionary would
	// take a megabyte for each connection.
	compressedBytes = 256
)

var (
	errGone = sqlerr.New(sqlerr.ConnectionFailure, "the client has gone")
	errIdle = sqlerr.New(sqlerr.IdleInTransactionSessionTimeout, "terminating connection due to idle-in-transaction timeout")
)

// message is any that a client sends on a WebSocket.
type message struct {
	Type string `json:"type"`
	ID   int64  `json:"id"`
	subject
	Credit   int64  `json:"credit"`
	User     string `json:"user"`
	Password string `json:"password"`
}

// task is a query or a subscription, from its request to its end.
type task struct {
	message
	ctx    context.Context
	cancel context.CancelFunc
	credit atomic.Int64 // how many more changes and commits the client will take, if it has set a limit

	*follower // once a subscription has started; set under the socket's lock

	// These belong to the pump.
	key       []int // that the client was last told
	announced bool
	ended     bool

	queued bool // guarded by the socket's lock
}

// socket serves one WebSocket on three goroutines. One reads messages, one has the session and takes requests in order, and
// one pumps all the subscriptions. So a long statement holds up neither its own cancellation nor any change.
type socket struct {
	server  *server
	ws      *websocket.Conn
	session *session.Session

	life context.Context
	end  context.CancelCauseFunc

	waiting chan *task
	running atomic.Pointer[task] // the query that has the session, if any
	signal  chan struct{}        // wakes the pump

	mu    sync.Mutex
	tasks map[int64]*task
	ready []*task // for the pump to look at
}

func (s *server) live(w http.ResponseWriter, r *http.Request) error {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		w.Header().Set("Upgrade", "websocket")
		return refuse(http.StatusUpgradeRequired, sqlerr.New(sqlerr.ProtocolViolation, "/v1/live is a WebSocket"))
	}
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		InsecureSkipVerify: true, // see checkOrigin
		CompressionMode:    websocket.CompressionNoContextTakeover, CompressionThreshold: compressedBytes,
	})
	if err != nil {
		return nil // it has answered
	}
	k := &socket{server: s, ws: ws, waiting: make(chan *task, maxWaiting), signal: make(chan struct{}, 1), tasks: map[int64]*task{}}
	k.life, k.end = context.WithCancelCause(s.life)
	c := connOf(r)
	context.AfterFunc(k.life, func() { time.AfterFunc(farewellTime, func() { c.Close() }) })
	k.guard(func() error { return k.serve(r) })
	if cause := context.Cause(k.life); !errors.Is(cause, errGone) {
		k.send(append(appendJSON([]byte(`[{"type":"fatal","error":`), reportOf(cause)), "}]"...))
	}
	ws.Close(websocket.StatusGoingAway, "")
	return nil
}

// guard ends the connection when its work does, even by a panic.
func (k *socket) guard(work func() error) {
	defer func() {
		if bug := recover(); bug != nil {
			k.server.Logger.Error("a connection failed on a bug", "panic", bug, "stack", string(debug.Stack()))
			k.end(sqlerr.New(sqlerr.InternalError, "internal error: %v", bug))
		}
	}()
	k.end(work())
}

func (k *socket) serve(r *http.Request) error {
	if err := k.greet(r); err != nil {
		return err
	}
	defer k.session.Close()
	k.session.Attend(session.Caller{Protocol: "websocket", Address: r.RemoteAddr, Cancel: k.cancelQuery, End: k.end})
	k.ws.SetReadLimit(maxStatementBytes)
	k.send([]byte(`[{"type":"welcome","session":` + strconv.Itoa(int(k.session.ID())) + `}]`))

	go k.guard(k.listen) // it ends with the socket, and uses nothing else
	var pump sync.WaitGroup
	pump.Go(func() { k.guard(k.pump) })
	k.guard(k.work)
	pump.Wait()

	k.mu.Lock()
	left := k.tasks
	k.tasks = map[int64]*task{} // listen may still add to it
	k.mu.Unlock()
	for _, t := range left {
		if t.follower != nil {
			t.Close(true)
		}
	}
	return nil
}

// greet logs the client in. A page cannot set a header, so the first message may have the password instead.
func (k *socket) greet(r *http.Request) error {
	ctx, cancel := context.WithTimeout(context.Background(), strangerTime)
	defer cancel()
	k.ws.SetReadLimit(maxHelloBytes)
	hello, err := k.receive(ctx)
	if err != nil {
		return err
	} else if hello.Type != "hello" {
		return sqlerr.New(sqlerr.ProtocolViolation, "the first message must be of type hello")
	}
	if hello.User == "" {
		hello.User, hello.Password, _ = r.BasicAuth()
	}
	k.session, err = k.server.login(k.life, connOf(r), hello.User, hello.Password)
	return err
}

func (k *socket) receive(ctx context.Context) (m message, _ error) {
	_, text, err := k.ws.Read(ctx)
	if err != nil {
		return m, errGone
	}
	if len(text) > readStep {
		if err := k.server.db.Memory().Store(len(text)); err != nil {
			return m, err
		}
	}
	err = decode(text, &m)
	return m, err
}

// send writes an array of messages. If it cannot, the connection is over.
func (k *socket) send(text []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), transferTime)
	defer cancel()
	if k.ws.Write(ctx, websocket.MessageText, text) != nil {
		k.end(errGone)
	}
}

func (k *socket) listen() error {
	for {
		m, err := k.receive(context.Background())
		if err != nil {
			return err
		}
		k.mu.Lock()
		t := k.tasks[m.ID]
		k.mu.Unlock()
		switch {
		case m.Type != "query" && m.Type != "subscribe" && m.Type != "cancel" && m.Type != "credit":
			return sqlerr.New(sqlerr.ProtocolViolation, "there is no message of type %q", m.Type)
		case m.Type == "cancel" && t != nil:
			t.cancel()
			k.wake(t)
		case m.Type == "credit" && t != nil:
			t.credit.Add(m.Credit)
			k.wake(t)
		case m.Type == "cancel", m.Type == "credit": // it has ended meanwhile
		case t != nil:
			return sqlerr.New(sqlerr.ProtocolViolation, "id %d is in use", m.ID)
		default:
			k.enqueue(m)
		}
	}
}

func (k *socket) enqueue(m message) {
	t := &task{message: m}
	t.ctx, t.cancel = context.WithCancel(k.life)
	t.credit.Store(m.Credit)
	k.mu.Lock()
	k.tasks[m.ID] = t
	k.mu.Unlock()
	select {
	case k.waiting <- t:
	case <-k.life.Done():
	}
}

// forget frees a task's id, and must come before the client hears of its end.
func (k *socket) forget(t *task) {
	t.cancel()
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.tasks, t.ID)
}

func (k *socket) work() error {
	for k.life.Err() == nil {
		var idle <-chan time.Time
		if timeout := k.session.IdleTimeout(); timeout > 0 {
			idle = time.After(timeout)
		}
		select {
		case t := <-k.waiting:
			k.perform(t)
		case <-idle:
			return errIdle
		case <-k.life.Done():
		}
	}
	return nil
}

func (k *socket) perform(t *task) {
	var result *result
	err := context.Cause(t.ctx)
	if err == nil && t.Type == "query" {
		k.running.Store(t)
		result, err = k.server.run(t.ctx, k.session, t.call)
		k.running.Store(nil)
	} else if err == nil {
		if err = k.subscribe(t); err == nil {
			return
		}
	}
	out := []byte("[")
	if err != nil {
		k.session.Abort()
		out = appendFailure(out, t, orCause(t.ctx, err))
	} else {
		out = result.appendMembers(appendHead(out, "result", t))
	}
	if k.session.Status() != session.Idle {
		out = append(out, `,"transaction":true`...)
	}
	k.forget(t)
	k.send(append(out, "}]"...))
}

func (k *socket) cancelQuery() {
	if t := k.running.Load(); t != nil {
		t.cancel()
	}
}

// subscribe starts a subscription and hands it to the pump.
func (k *socket) subscribe(t *task) error {
	k.mu.Lock()
	full := len(k.tasks)-len(k.waiting) > maxSubscriptions
	k.mu.Unlock()
	if full {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a connection may have at most %d subscriptions", maxSubscriptions)
	}
	f, err := follow(t.ctx, k.session, t.subject)
	if err != nil {
		return err
	}
	k.mu.Lock()
	t.follower = f
	k.mu.Unlock()
	k.wake(t)
	return nil
}

// appendHead begins a message about a task, up to where its next member goes.
func appendHead(dst []byte, kind string, t *task) []byte {
	dst = append(append(append(dst, `{"type":"`...), kind...), `","id":`...)
	return append(strconv.AppendInt(dst, t.ID, 10), ',')
}

// appendFailure leaves its message open.
func appendFailure(dst []byte, t *task, err error) []byte {
	return appendJSON(append(appendHead(dst, "error", t), `"error":`...), reportOf(err))
}
