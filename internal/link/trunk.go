package link

import (
	"context"
	"encoding/binary"
	"math"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// A drill-down is a subscription that runs on the other site:
//
//	watcher, on the client's node → relay, on the owner → the link's trunk → informant, on the other site's owner
//
// The trunk is one more connection of the creator's. It carries all of the link's drill-downs, whichever end has asked, so
// it does not matter which can dial, and together they take one lane's turn under a cap. On the trunk each message starts
// with the number that the asker has given the drill-down.
const (
	kindQuestion kind = 30 // JSON; it starts one
	kindMore     kind = 31 // half a window has been read
	kindEnough   kind = 32 // the watcher has gone

	kindOutline kind = 33 // JSON; it is the first of the answer
	kindItems   kind = 34 // see items.go; it also says that the query is not failing
	kindTrouble kind = 35 // JSON; the query is failing, or has left out events
	kindOver    kind = 36 // JSON of a trouble, or nothing; it is the last
)

const (
	// maxDrills bounds those that each end of a link may have open, and so the work that it can give the other.
	maxDrills = 64
	// drillWindow is how many messages of items or trouble may be ahead of a watcher. The rest wait, and are conflated, where
	// the query runs. So nobody on the way ever waits for a watcher.
	drillWindow = 32
	// trunkPriority makes drill-downs give way to all that a link replicates.
	trunkPriority = math.MinInt
)

var errLinkChanged = sqlerr.New(sqlerr.ConnectionFailure, "the link has been changed or dropped")

// trunk is one end of the connection for a link's drill-downs.
type trunk struct {
	post   *session.Post
	record *catalog.Relation // of the link, as it was then
	wire   *wire
	life   context.Context // its cause says why it is over
	end    context.CancelCauseFunc

	jobs    sync.WaitGroup
	serving chan struct{} // has one for each informant that is running

	mu         sync.Mutex
	last       uint64                  // the latest number that this end has given
	asked      map[uint64]chan message // until the other end has said that they are over
	informants map[uint64]*informant
	used       time.Time
}

func newTrunk(ctx context.Context, p *session.Post, r *catalog.Relation, w *wire) *trunk {
	t := &trunk{
		post: p, record: r, wire: w, asked: map[uint64]chan message{}, informants: map[uint64]*informant{}, used: time.Now(),
		serving: make(chan struct{}, 2*maxDrills), // one lasts a moment longer than its asker knows
	}
	t.life, t.end = context.WithCancelCause(ctx)
	return t
}

// run works the trunk until it fails, and then closes it.
func (t *trunk) run() error {
	t.jobs.Go(func() { t.end(t.listen()) })
	t.jobs.Go(func() { t.end(t.pulse()) })
	<-t.life.Done()
	t.wire.leave(context.Cause(t.life))
	t.jobs.Wait()
	return context.Cause(t.life)
}

// send is not for a drill-down to cancel, since half a message would spoil the trunk for the others.
func (t *trunk) send(k kind, number uint64, body []byte) error {
	err := t.wire.send(t.life, k, append(binary.AppendUvarint(nil, number), body...))
	if err != nil {
		t.end(err)
	}
	return err
}

// listen never waits for anything but the other end.
func (t *trunk) listen() error {
	for {
		k, body, err := t.wire.receive()
		if err == nil && k != kindPulse {
			err = t.dispatch(k, body)
		}
		if err != nil {
			return err
		}
	}
}

func (t *trunk) dispatch(k kind, body []byte) error {
	number, size := binary.Uvarint(body)
	if size <= 0 {
		return violation("a drill-down has no number")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	body, t.used = body[size:], time.Now()
	switch in := t.informants[number]; k {
	case kindQuestion:
		if in != nil || len(t.serving) == cap(t.serving) {
			return violation("it has opened too many drill-downs, or one twice")
		}
		t.inform(number, body)
	case kindMore, kindEnough:
		if in != nil { // else it has crossed with kindOver
			in.hear(k)
		}
	case kindOutline, kindItems, kindTrouble, kindOver:
		select {
		case t.asked[number] <- message{k, body}:
		default:
			return violation("it has sent more than was asked for")
		}
		if k == kindOver {
			delete(t.asked, number)
		}
	default:
		return violation("a message of kind %d is out of place", k)
	}
	return nil
}

// inform starts to answer a question. The caller holds the lock.
func (t *trunk) inform(number uint64, question []byte) {
	in := newInformant(t, number)
	t.informants[number] = in
	t.serving <- struct{}{}
	t.jobs.Go(func() {
		in.run(question)
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.informants, number)
		<-t.serving
	})
}

// ask starts a drill-down, and returns where its answer will arrive.
func (t *trunk) ask(question []byte) (number uint64, answer <-chan message, err error) {
	t.mu.Lock()
	if len(t.asked) >= maxDrills {
		t.mu.Unlock()
		return 0, nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "link %q has %d drill-downs open, which is the limit", t.record.Name, maxDrills).
			WithHint("Close some, or have the link carry what many watch.")
	}
	t.last++
	number, queue := t.last, make(chan message, 1+drillWindow+1) // with the outline and the end
	t.asked[number], t.used = queue, time.Now()
	t.mu.Unlock()
	return number, queue, t.send(kindQuestion, number, question)
}

// pulse keeps a quiet trunk alive, unless it has no more use.
func (t *trunk) pulse() error {
	for {
		if err := bell.Sleep(t.life, pulse); err != nil {
			return err
		} else if !t.current() {
			return errLinkChanged
		} else if t.spare() {
			return errAgain
		} else if t.wire.spoke.Swap(false) {
			continue
		} else if err := t.wire.send(t.life, kindPulse, nil); err != nil {
			return err
		}
	}
}

// current reports whether the link is as it was when the trunk was made. The far side's interests may change under it.
func (t *trunk) current() bool {
	r, was := t.post.Engine().Catalog().Relation(t.record.ID), t.record
	return t.life.Err() == nil && r != nil && (r == was || r.Link.Accepted() && r.Link.Terms == was.Link.Terms && r.Owner == was.Owner)
}

// spare reports whether only this end can ask, and has not for a while. It can connect again when it wants to.
func (t *trunk) spare() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.record.Link.Accepted() && !t.record.Link.DrillDown && len(t.asked) == 0 && time.Since(t.used) > patience
}
