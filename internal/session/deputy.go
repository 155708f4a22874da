package session

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// deputy runs, in an ordinary session on the owner, the transactions of a session on another node. It remembers nothing
// that its principal does not, but for the transaction under way and some plans. It is that session's Client and
// its txn.Router. On any node, it also makes its principal's calls to the partitions there.
type deputy struct {
	*wire
	session  *Session
	life     context.Context
	requests chan *request
	unwatch  func() bool
	settings *settings
	identity identity
	plans    map[string]*Prepared

	mu        sync.Mutex
	running   uint64 // the number of the request at hand
	cancelled uint64 // likewise, the last that was to be cancelled
	cancel    context.CancelFunc

	reply reply // so far
	bytes int   // in its output
	data  []byte
}

const (
	// maxPlans is more than a connection has hot, yet bounds one that writes values into its SQL.
	maxPlans = 256
	// maxPlanBytes leaves out a text so long that it is surely data, and will not come again.
	maxPlanBytes = 16 << 10
)

func (c *cluster) accept(next func() (net.Conn, error)) {
	for {
		conn, err := next()
		if err != nil {
			return
		}
		c.serving.Go(func() { c.serve(conn) })
	}
}

func (c *cluster) serve(conn net.Conn) {
	life, end := context.WithCancel(c.db.life)
	defer end()
	d := &deputy{
		wire: newWire(conn), session: c.db.tenure.Load().newSession(), life: life, requests: make(chan *request),
		unwatch: func() bool { return false }, settings: builtinSettings(), plans: map[string]*Prepared{},
	}
	d.session.deputy, d.session.txn.Router, d.session.txn.Branches = d, d, nil
	defer func() { d.unwatch() }()
	defer d.hangUp()
	defer d.session.Close()
	c.serving.Go(func() {
		defer end()
		d.listen()
	})
	for {
		select {
		case r := <-d.requests:
			if d.obey(r) != nil {
				return
			}
		case <-life.Done():
			return
		}
	}
}

// listen reads beside the statement that is running, so that it can be cancelled and ends with the tether.
func (d *deputy) listen() {
	for {
		r := new(request)
		if d.decoder.Decode(r) != nil {
			return
		}
		if r.Order == orderCancel {
			d.mu.Lock()
			if d.cancelled = r.Number; d.running == r.Number {
				d.cancel()
			}
			d.mu.Unlock()
			continue
		}
		select {
		case d.requests <- r:
		case <-d.life.Done():
			return
		}
	}
}

// obey fails only if the tether is of no more use.
func (d *deputy) obey(r *request) (err error) {
	s := d.session
	defer s.contain(&err)
	if err := d.learn(r); err != nil {
		d.reply.fail(err)
		d.reply.Done, d.reply.Early = true, s.txn.Early()
		_ = d.Flush() // it is the last word either way
		return err
	}
	switch r.Order {
	case orderRollback:
		s.rollback()
		return nil
	case orderUndo:
		s.restore(r.Shared - 1)
		return nil
	case orderData: // for a COPY that has been cancelled
		return nil
	case orderTell:
		s.router.here().Heed(d.life, r.Asked)
		return nil
	case orderCall:
		ctx, cancel := d.watch(r.Number)
		defer cancel()
		stop := d.reassure()
		d.reply.Answered = s.router.here().Do(ctx, r.Asked)
		stop()
	case orderRun:
		d.reply.fail(d.run(r))
		d.reply.Locks, d.reply.Dirty, d.reply.Drawn = s.txn.HoldsLocks(), s.txn.Dirty(), s.txn.Drawn
		d.reply.Binding = s.txn.Binding()
	case orderCommit:
		if r.Decision != nil {
			s.txn.Record(engine.Step{Pact: r.Decision})
		}
		dirty := s.txn.Dirty()
		if d.reply.fail(s.commit()); dirty && !s.txn.Early() {
			d.reply.Position = s.db.engine.Position()
		}
	case orderBatch:
		d.batch(r)
	case orderLeave:
		s.stopFeeding()
	case orderRecord:
		d.reply.fail(s.record(*r.Step))
		d.reply.Position = s.db.engine.Position()
	default:
		d.reply.fail(sqlerr.Unsupported("order %d from another node", r.Order))
	}
	d.reply.Done, d.reply.Early = true, s.txn.Early()
	return d.Flush()
}

// learn makes the session like its principal's.
func (d *deputy) learn(r *request) (err error) {
	s := d.session
	if p := r.Principal; p != nil {
		s.id, s.user, s.database, s.login = p.ID, p.User, p.Database, p.Login
		d.identity = identity{p.SessionRole, p.Role, p.Assumed}
		d.unwatch()
		d.unwatch = context.AfterFunc(s.db.cluster.while(fact{node: p.Node}), d.hangUp) // or its locks would stay
	}
	if r.Resettled {
		d.settings = builtinSettings()
		for name, text := range r.Settings {
			if d.settings, err = d.settings.with(name, text); err != nil {
				return err
			}
		}
	}
	d.settings = d.settings.as(s.txn.Catalog(), d.identity)
	s.preferences, s.ctx = preferences{d.settings, d.settings}, d.life
	return nil
}

func (d *deputy) run(r *request) error {
	s := d.session
	if !s.open {
		s.start()
		s.txn.Isolation = r.Isolation
	}
	s.explicit, s.readOnly, s.txn.Drawn, s.sequence = r.Explicit, r.ReadOnly, r.Drawn, r.Sequence
	s.txn.Spanning = r.Spanning
	s.savepoints = slices.Delete(s.savepoints, r.Shared, len(s.savepoints))
	for len(s.savepoints) < r.Savepoints {
		s.savepoints = append(s.savepoints, savepoint{data: s.txn.Savepoint(), preferences: s.preferences})
	}
	ctx, cancel := d.watch(r.Number)
	defer cancel()
	s.ctx = ctx
	if err := s.takeSeat(); err != nil { // before it plans under definitions that may be old
		return err
	}
	p, err := d.prepare(r)
	if err != nil {
		return err
	}
	portal, err := s.Bind("", p, r.Args.AppendValues(nil))
	if err != nil {
		return err
	}
	before := s.txn.Catalog()
	if d.reply.Outcome, err = s.Execute(ctx, portal, 0, d); err == nil && s.txn.Defining() && s.txn.Catalog() != before {
		d.reply.Definitions, err = json.Marshal(s.txn.Catalog().Contents())
	}
	return err
}

// reassure sends empty replies while a call takes long, as it does behind a lock.
func (d *deputy) reassure() (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(pulsePeriod, func() {
		for d.write(new(reply)) == nil {
			select {
			case <-stopped:
				return
			case <-time.After(pulsePeriod):
			}
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

// watch returns the context of a request.
func (d *deputy) watch(number uint64) (ctx context.Context, cancel context.CancelFunc) {
	d.mu.Lock()
	defer d.mu.Unlock()
	ctx, d.cancel = context.WithCancel(d.life)
	if d.running = number; d.cancelled == number {
		d.cancel()
	}
	return ctx, d.cancel
}

func (d *deputy) prepare(r *request) (p *Prepared, err error) {
	s := d.session
	if clear(s.prepared); r.Named != nil {
		if s.prepared[r.Named.Name], err = d.plan(r.Named.Text, r.Named.Params); err != nil {
			return nil, err
		}
	}
	if p, err = d.plan(r.Text, r.Params); err == nil && !value.SameTypes(s.Fields(p), r.Fields) {
		return nil, errResultChanged
	}
	return p, err
}

func (d *deputy) plan(text string, params []value.Type) (*Prepared, error) {
	s, p := d.session, d.plans[text]
	if p != nil && !s.Stale(p) && slices.Equal(p.Params, params) {
		return p, nil
	}
	statements, err := sql.Parse(text)
	if err != nil {
		return nil, err
	}
	if p, err = s.Prepare(s.ctx, statements[0], params); err != nil {
		return nil, err
	}
	if len(d.plans) >= maxPlans {
		clear(d.plans)
	}
	if len(text) <= maxPlanBytes {
		d.plans[text] = p
	}
	return p, nil
}

// Flush sends the reply so far.
func (d *deputy) Flush() error {
	err := d.write(&d.reply)
	if d.bytes = 0; d.reply.Done {
		d.reply = reply{}
	} else {
		d.reply = reply{Changes: d.reply.Changes}
	}
	return err
}

func (d *deputy) output(row value.Row) error {
	d.reply.Output = append(d.reply.Output, row)
	if d.bytes += len(row) + 1; d.bytes < batchBytes {
		return nil
	}
	return d.Flush()
}

func (d *deputy) Row(row []value.Value) error { return d.output(value.Pack(row...)) }

func (d *deputy) Notice(n *sqlerr.Error) {
	d.reply.Notice = n
	_ = d.Flush() // the last reply fails too
}

func (d *deputy) CopyIn(binary bool, columns int) (io.Reader, error) {
	d.reply.Copy, d.data = &copyStart{true, binary, columns}, nil
	return d, d.Flush()
}

func (d *deputy) CopyOut(binary bool, columns int) (io.Writer, error) {
	d.reply.Copy = &copyStart{false, binary, columns}
	return d, d.Flush()
}

func (d *deputy) Write(line []byte) (int, error) { return len(line), d.output(value.Row(line)) }

// Read asks for the data of COPY as it is needed, so that neither end ever has to wait while it sends.
func (d *deputy) Read(p []byte) (int, error) {
	if len(d.data) == 0 {
		d.reply.Hungry = true
		if err := d.Flush(); err != nil {
			return 0, err
		}
		select {
		case r := <-d.requests:
			if d.data = r.Data; len(d.data) == 0 {
				return 0, io.EOF
			}
		case <-d.session.ctx.Done():
			return 0, context.Cause(d.session.ctx)
		}
	}
	n := copy(p, d.data)
	d.data = d.data[n:]
	return n, nil
}

// Ask has the principal make some calls. That cancels them if need be, and always answers.
func (d *deputy) Ask(_ context.Context, calls []txn.Call) []txn.Answer {
	if d.reply.Asked = calls; d.Flush() == nil {
		select {
		case r := <-d.requests:
			for _, answer := range r.Answered {
				d.session.txn.Spanning = d.session.txn.Spanning || answer.Locks
			}
			return r.Answered
		case <-d.life.Done():
		}
	}
	return slices.Repeat([]txn.Answer{{Moved: true}}, len(calls))
}

// Tell leaves some calls to go with the next reply.
func (d *deputy) Tell(calls []txn.Call) { d.reply.Told = append(d.reply.Told, calls...) }
