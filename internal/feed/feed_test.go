package feed

import (
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/spill"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

var (
	epoch = time.UnixMicro(0)
	keyed = &Shape{Width: 3, Key: []int{0}}
)

// source is a result that changes at random, and remembers itself at every position.
type source struct {
	random  *rand.Rand
	padding value.Value
	history []map[int64]value.Row // by position
}

func newSource(rowBytes int) *source {
	return &source{rand.New(rand.NewPCG(1, 1)), value.String(strings.Repeat("x", rowBytes)), []map[int64]value.Row{{}}}
}

func (s *source) push(f *Feed, now time.Time) {
	position := len(s.history)
	rows := maps.Clone(s.history[position-1])
	var net table.Net
	for n := 1 + s.random.IntN(3); n > 0 || len(net.Changes()) == 0; n-- {
		id := s.random.Int64N(10)
		if old, ok := rows[id]; ok {
			net.Add(table.Change{Row: old, Weight: -1})
		}
		if delete(rows, id); s.random.IntN(4) > 0 {
			rows[id] = value.Pack(value.Int(id), value.Int(int64(position)), s.padding)
			net.Add(table.Change{Row: rows[id], Weight: 1})
		}
	}
	s.history = append(s.history, rows)
	f.Push(Step{Position: uint64(position), Time: now, Shape: keyed, Changes: net.Changes()})
}

// follower folds items, and checks the result at each marker.
type follower struct {
	t        *testing.T
	source   *source
	rows     map[int64]value.Row
	position uint64
	markers  int
	last     Op
}

func (f *follower) read(r *Reader, now time.Time, limit int) {
	err := r.Read(now, func(item Item) bool {
		if f.last == Before != (item.Op == Update) {
			f.t.Fatalf("%s came after %s", item.Op, f.last)
		}
		f.fold(item)
		f.last, limit = item.Op, limit-1
		return limit != 0
	})
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *follower) fold(item Item) {
	if item.Op == Commit {
		p, err := ParsePosition(item.Position)
		if err != nil || !maps.Equal(f.rows, f.source.history[p.Commit]) {
			f.t.Fatalf("wrong result at %s: %v", item.Position, err)
		}
		f.position, f.markers = p.Commit, f.markers+1
		return
	}
	id, leaves := item.Row.Get(0).Int(), item.Op == Delete || item.Op == Before
	if held := f.rows[id]; leaves && held != item.Row || !leaves && held != "" {
		f.t.Fatalf("%s of key %d does not fit the result", item.Op, id)
	}
	if delete(f.rows, id); !leaves {
		f.rows[id] = item.Row
	}
}

// drop forgets all since the last marker, as a client that loses its connection does.
func (f *follower) drop() { f.rows, f.last = maps.Clone(f.source.history[f.position]), "" }

func TestReadersThatStopAnywhereAndResumeSeeEveryCommit(t *testing.T) {
	options := Options{Markers: true}
	file := spill.In(t.TempDir())
	defer file.Close()
	local, _ := NewLocal(1, 0, options, First{})
	durable := NewDurable(1, 0, file)
	for name, feed := range map[string]*Feed{"local": local, "durable": &durable.Feed} {
		s := newSource(1000)
		f := &follower{t: t, source: s, rows: map[int64]value.Row{}}
		r := feed.Resume(options, 0)
		for range 100 {
			for range s.random.IntN(20) * s.random.IntN(3) {
				s.push(feed, epoch)
			}
			f.read(r, epoch, 1+s.random.IntN(50))
			if s.random.IntN(4) == 0 {
				f.drop()
				r = feed.Resume(options, f.position)
			}
			if name == "durable" && s.random.IntN(4) == 0 {
				if err := durable.Acknowledge(f.position); err != nil {
					t.Fatal(err)
				}
			}
		}
		if f.read(r, epoch, -1); f.markers != len(s.history)-1 {
			t.Errorf("%s: %d markers for %d commits", name, f.markers, len(s.history)-1)
		}
	}
}

func TestSavedQueueLoadsWhole(t *testing.T) {
	s, durable := newSource(1000), NewDurable(1, 0, nil)
	for range 500 {
		s.push(&durable.Feed, epoch)
	}
	if err := durable.Acknowledge(123); err != nil {
		t.Fatal(err)
	}
	acknowledged, segments := durable.Save()
	s.push(&durable.Feed, epoch)
	loaded := NewDurable(1, acknowledged, nil)
	for _, segment := range segments {
		data, err := segment.Records.Bytes()
		if err != nil {
			t.Fatal(err)
		}
		loaded.Load(segment.Last, data)
	}
	f := &follower{t: t, source: s, position: 123}
	f.drop()
	f.read(loaded.Resume(Options{Markers: true}, 123), epoch, -1)
	if f.markers != 500-123 || loaded.Resume(Options{}, 122) != nil {
		t.Errorf("%d markers", f.markers)
	}
}

func TestQueueOfAStuckReaderIsBounded(t *testing.T) {
	s := newSource(10_000)
	feed, r := NewLocal(1, 0, Options{Markers: true}, First{})
	for range 2000 {
		s.push(feed, epoch)
	}
	if bytes := feed.Status().QueueBytes; bytes > maxQueueBytes+30*10_000 {
		t.Errorf("the queue has %d bytes", bytes)
	}
	f := &follower{t: t, source: s, rows: map[int64]value.Row{}}
	if f.read(r, epoch, -1); f.position != 2000 || feed.Status().QueueBytes != 0 {
		t.Errorf("read up to %d, leaving %+v", f.position, feed.Status())
	}
}

func TestHistoryEndsAfterLingering(t *testing.T) {
	s := newSource(1)
	feed, r := NewLocal(1, 0, Options{Markers: true}, First{})
	f := &follower{t: t, source: s, rows: map[int64]value.Row{}}
	for _, now := range []time.Time{epoch, epoch.Add(Linger), epoch.Add(Linger + 1)} {
		s.push(feed, now)
		f.read(r, now, -1)
	}
	if feed.Resume(Options{}, 0) != nil || feed.Resume(Options{}, 4) != nil || feed.Resume(Options{}, 1) == nil {
		t.Error("only the positions from 1 to 3 should resume")
	}
	if err := r.Read(epoch, nil); !sqlerr.Is(err, sqlerr.ObjectInUse) {
		t.Errorf("the old reader got %v", err)
	}
}

func TestIntervalSpacesDeliveriesAndCountsMisses(t *testing.T) {
	s := newSource(1)
	feed, r := NewLocal(1, 0, Options{Markers: true, Interval: time.Second}, First{})
	f := &follower{t: t, source: s, rows: map[int64]value.Row{}}
	now := epoch
	for range 1000 {
		s.push(feed, now)
		f.read(r, now, -1)
		now = now.Add(10 * time.Millisecond)
	}
	if misses := feed.Status().Misses; f.markers != 1+11 || misses != 0 {
		t.Errorf("%d markers and %d misses in ten seconds", f.markers, misses)
	}
	if f.read(r, now.Add(time.Second), -1); f.position != 1000 || feed.Status().Misses != 1 {
		t.Errorf("a late read got to %d, with %+v", f.position, feed.Status())
	}
}
