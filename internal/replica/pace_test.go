package replica

import (
	"io"
	"testing"
	"time"
)

func TestACheckpointRestsOnlyWhileTheLogIsInUseAndShort(t *testing.T) {
	for name, c := range map[string]struct {
		entries, bytes int64
		replay, worked time.Duration
		rest           time.Duration
	}{
		"idle":          {0, 0, 0, paceSlice, 0},
		"in use":        {1, 100, time.Millisecond, paceSlice, restPerWork * paceSlice},
		"stalled":       {1, 100, time.Millisecond, time.Second, longestRest},
		"long":          {1, 600, time.Millisecond, paceSlice, 0},
		"slow to apply": {1, 100, time.Second, paceSlice, 0},
	} {
		a := newApplier(nil, nil, nil, 1000)
		w := a.pace(io.Discard)
		a.applied.Add(uint64(c.entries))
		a.logBytes.Add(c.bytes)
		a.logNanos.Add(int64(c.replay))
		if rest := w.rest(w.resumed.Add(c.worked)); rest != c.rest {
			t.Errorf("%s: it rests for %v, not %v", name, rest, c.rest)
		}
	}
}
