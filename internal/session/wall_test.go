package session

import (
	"testing"
	"time"
)

func TestWallClockRidesOutSteps(t *testing.T) {
	const second = int64(time.Second / time.Microsecond)
	system, steady, stalls := 1000*second, int64(0), 0
	read := func() (int64, int64) { return system, steady }
	w := newWallClock(read, 0, func() { stalls++ })
	pass := func(seconds int) (now int64) {
		for range seconds {
			system, steady = system+second, steady+second
			now = w.now()
		}
		return now
	}
	expect := func(what string, got, wantSeconds int64, wantStalls int) {
		t.Helper()
		if got != wantSeconds*second || stalls != wantStalls {
			t.Errorf("%s: at %d after %d stalls, want %d s and %d", what, got, stalls, wantSeconds, wantStalls)
		}
	}

	expect("undisturbed", pass(10), 1010, 0)
	system -= 10 * second
	expect("set back", w.now(), 1010, 0)
	expect("halfway to meeting", pass(100), 1105, 0)
	expect("having met", pass(150), 1250, 0)
	system += 3600 * second
	expect("set forward", pass(1), 4851, 1)
	system, steady = system+60*second, steady+60*second
	expect("suspended", pass(1), 4912, 2)

	w = newWallClock(read, 9000*second, func() { stalls++ })
	expect("started behind the log", pass(20), 9019, 2)
}
