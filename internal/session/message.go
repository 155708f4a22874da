package session

import (
	"encoding/gob"
	"errors"
	"net"
	"time"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// A session and its deputy speak gob, which passes over fields that it does not know. So a later release may add some.

// batchBytes is about how much of a result, or of the data of COPY, goes in one message.
const batchBytes = 64 << 10

type order uint8

// The orders, whose values are part of the protocol.
const (
	orderRun      order = 1
	orderCommit   order = 2
	orderRecord   order = 3
	orderRollback order = 4 // this and the next two have no reply
	orderUndo     order = 5 // roll back to the last of the shared savepoints
	orderCancel   order = 6
	orderData     order = 7 // answers a reply that is hungry
	orderLeave    order = 8 // the session is closing
	orderBatch    order = 9
	orderCall     order = 10
	orderTell     order = 11 // calls that have no reply
	orderAnswer   order = 12 // answers a reply that has calls
)

// request is a message to a deputy.
type request struct {
	Order  order
	Number uint64 // of an order that has a reply, or of the one to cancel

	Principal *principal        // if it has changed
	Settings  map[string]string // likewise: those that are not as built in
	Resettled bool              // they have

	Explicit, ReadOnly bool
	Spanning           bool
	Isolation          txn.Isolation
	Shared, Savepoints int // how many the deputy is to keep, and how many it is then to have
	Drawn              txn.Drawn
	Sequence           int64

	Text   string
	Params []value.Type
	Fields []value.Field // that the client expects
	Args   value.Row
	Named  *sentStatement // that Text executes

	Calls []sentCall
	Step  *engine.Step
	Data  []byte // of COPY; none at its end

	Decision *engine.Pact // that goes with a commit
	Asked    []txn.Call
	Answered []txn.Answer
}

type sentStatement struct {
	Name, Text string
	Params     []value.Type
}

// sentCall is a Call. It has no text or types if they are those of the one before.
type sentCall struct {
	Text   string
	Params []value.Type
	Args   value.Row
}

// principal is whom a deputy acts for.
type principal struct {
	Node           string
	ID             int32
	User, Database string
	Login          catalog.RoleID

	SessionRole, Role catalog.RoleID // its identity
	Assumed           bool
}

// reply is a message from a deputy. Its parts are to be taken in order.
type reply struct {
	Output []value.Row // after CopyOut, each is a line of data
	Notice *sqlerr.Error
	Copy   *copyStart
	Hungry bool // for the data of COPY

	Told, Asked []txn.Call // for the principal to make, since the branches are its own

	Done        bool // it is the last for its request, and has what follows
	Moved       bool // the deputy's node is not the owner, and has committed nothing
	Outdated    bool
	Failure     *sqlerr.Error
	Outcome     Outcome
	Answers     []Answer // to a batch
	Locks       bool
	Dirty       bool
	Binding     bool
	Answered    []txn.Answer
	Early       bool // some commit has been acknowledged that is not known to be durable
	Drawn       txn.Drawn
	Changes     []settingChange
	Definitions []byte // if the statement has changed them: the contents of the catalog, in JSON
	Position    uint64 // that includes the commit
}

type copyStart struct {
	In, Binary bool
	Columns    int
}

type settingChange struct {
	Name, Text string
	Local      bool
}

func (r *reply) fail(err error) {
	if r.Moved, r.Outdated = errors.Is(err, errMoved), errors.Is(err, txn.ErrOutdated); err != nil {
		r.Failure = sqlerr.From(err)
	}
}

// wire is a connection that carries messages. Any goroutine may send.
type wire struct {
	conn    net.Conn
	decoder *gob.Decoder

	sending baton.Mutex
	encoder *gob.Encoder
}

func newWire(conn net.Conn) *wire {
	return &wire{conn: conn, decoder: gob.NewDecoder(conn), encoder: gob.NewEncoder(conn)}
}

func (w *wire) write(message any) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	return w.encoder.Encode(message)
}

// hangUp does not wait for a peer that has stopped reading.
func (w *wire) hangUp() {
	_ = w.conn.SetDeadline(time.Now())
	_ = w.conn.Close()
}
