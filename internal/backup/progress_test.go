package backup

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressInALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := newProgress(t.Context(), &log, "loaded", 5000)
		for range 5 {
			time.Sleep(time.Second)
			_, _ = p.Write(make([]byte, 1000))
		}
		p.finish("restored", "data")
		const want = "loaded 2.0 kB of 5.0 kB (40%), 1.0 kB/s\nloaded 4.0 kB of 5.0 kB (80%), 1.0 kB/s\nrestored 5.0 kB to data in 5s\n"
		if log.String() != want {
			t.Errorf("got\n%swant\n%s", &log, want)
		}
	})
}
