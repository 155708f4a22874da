package link

import (
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
)

// What a lane may have sent that is not settled. It is enough to fill a fast line with a long delay.
const (
	windowBatches = 1024
	windowBytes   = 32 << 20
)

// parcel is a batch as its sender holds it. One without units is not sent, and only moves its outbox on.
type parcel struct {
	*batch
	bytes    int
	outbox   catalog.ID // that it empties up to a position, or 0
	position uint64
	verdicts []verdict
}

func (p *parcel) add(u unit) {
	p.units = append(p.units, u)
	for i := range u.changes {
		p.bytes += u.changes[i].size()
	}
}

// travels reports whether the parcel is for the other end. The creator sees to its own gaps.
func (l *lane) travels(p *parcel) bool {
	return p.flags&answering != 0 || len(p.units) > 0 && (p.flags&gapped == 0 || l.link.Accepted())
}

// flight is the parcels of a lane, from when they are sent until what became of them has been committed.
type flight struct {
	mu       sync.Mutex
	parcels  []*parcel // oldest first
	answered int       // how many of them have had their receipts, or need none
	awaited  []*parcel // those that are to have one
	receipts uint64    // so far
	bytes    int
	emptied  map[catalog.ID]uint64
	changed  chan struct{} // is closed when there are fewer
	news     chan struct{} // rings when more have been answered
}

func newFlight() *flight {
	return &flight{emptied: map[catalog.ID]uint64{}, changed: make(chan struct{}), news: make(chan struct{}, 1)}
}

// dispatch sends parcels as there is room for them. It is for one goroutine at a time.
func (l *lane) dispatch(ctx context.Context, parcels ...*parcel) error {
	f := l.flight
	for _, p := range parcels {
		if err := f.await(ctx, func() bool { return len(f.parcels) < windowBatches && f.bytes < windowBytes }); err != nil {
			return err
		}
		f.mu.Lock()
		if f.parcels, f.bytes = append(f.parcels, p), f.bytes+p.bytes; l.travels(p) {
			f.awaited = append(f.awaited, p)
		}
		f.advance()
		f.mu.Unlock()
		if l.travels(p) {
			if err := l.wire.send(ctx, kindBatch, l.encoder().batch(p.batch)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *flight) await(ctx context.Context, test func() bool) error {
	for {
		f.mu.Lock()
		holds, changed := test(), f.changed
		f.mu.Unlock()
		if holds {
			return nil
		} else if _, err := take(ctx, changed); err != nil {
			return err
		}
	}
}

// drain returns once all that has been sent is settled.
func (f *flight) drain(ctx context.Context) error {
	return f.await(ctx, func() bool { return len(f.parcels) == 0 })
}

// advance counts the parcels that need nothing more from the other end. The caller holds the lock.
func (f *flight) advance() {
	for ; f.answered < len(f.parcels) && (len(f.awaited) == 0 || f.parcels[f.answered] != f.awaited[0]); f.answered++ {
		bell.Ring(f.news)
	}
}

// answer takes the receipt for the oldest batch that has had none.
func (f *flight) answer(d *decoder) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.awaited) == 0 {
		return violation("it has answered a batch that was not sent")
	}
	p := f.awaited[0]
	if p.verdicts, err = d.receipt(len(p.units)); err == nil {
		f.awaited[0], f.awaited, f.receipts = nil, f.awaited[1:], f.receipts+1
		f.advance()
	}
	return err
}

// batch returns the one that has a number among those sent, or nil if it has had its receipt.
func (f *flight) batch(number uint64) *batch {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := number - f.receipts; i < uint64(len(f.awaited)) {
		return f.awaited[i].batch
	}
	return nil
}

// ready returns the parcels that can be settled.
func (f *flight) ready() []*parcel {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.parcels[:f.answered]
}

// release forgets the oldest parcels, which have been settled.
func (f *flight) release(count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.parcels[:count] {
		f.bytes, f.emptied[p.outbox] = f.bytes-p.bytes, p.position
	}
	clear(f.parcels[:count])
	f.parcels, f.answered = f.parcels[count:], f.answered-count
	close(f.changed)
	f.changed = make(chan struct{})
}

// settled returns how far an outbox has been emptied on this connection.
func (f *flight) settled(outbox catalog.ID) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.emptied[outbox]
}
