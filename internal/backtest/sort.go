package backtest

import (
	"cmp"
	"container/heap"
	"errors"
	"io"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// sortBytes is how much of a file is held to put it in order: about 100,000 small events.
const sortBytes = 8 << 20

// sorter puts events in order of time, as far as sortBytes lets it. Those of one time keep their order.
type sorter struct {
	input  *input
	source func() (event, error)
	held   eventHeap
	bytes  int
	ended  bool

	read   int   // events so far
	latest int64 // of the times read
	last   event // that was given
}

func (s *sorter) next() (event, error) {
	for s.bytes < sortBytes && !s.ended {
		e, err := s.source()
		if s.ended = errors.Is(err, io.EOF); s.ended {
			break
		} else if err != nil {
			return e, err
		}
		if e.time < s.last.time {
			return e, s.input.failure(e.line, "", s.tooFar(e))
		} else if e.time < s.latest {
			s.input.reordered.Add(1)
		}
		s.read, s.latest, s.bytes = s.read+1, max(s.latest, e.time), s.bytes+e.size()
		heap.Push(&s.held, &heldEvent{e, s.read})
	}
	if len(s.held) == 0 {
		return event{}, io.EOF
	}
	s.last = heap.Pop(&s.held).(*heldEvent).event
	s.bytes -= s.last.size()
	return s.last, nil
}

func (s *sorter) tooFar(e event) error {
	zone := s.input.options.Zone
	return sqlerr.New(sqlerr.InvalidParameterValue, "the event is too far out of order to be put in its place").
		WithDetail("It is of %s, and line %d, of %s, has been replayed.",
			formatTime(e.time, zone), s.last.line, formatTime(s.last.time, zone)).
		WithHint("Sort the file by time, or give the stream the options time and lateness.")
}

type heldEvent struct {
	event
	number int // a line may have many events
}

type eventHeap []*heldEvent

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)   { *h = append(*h, e.(*heldEvent)) }

func (h eventHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].time, h[j].time), h[i].number-h[j].number) < 0
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
