package kafkasource

import (
	"testing"
	"time"
)

func TestBarrenPartitionIsGivenUp(t *testing.T) {
	p := &partition{fetched: 5, end: 5}
	p.reach(7)
	if p.reach(7); !p.behind() {
		t.Error("it is not waited for")
	}
	p.awaited = time.Now().Add(-2 * maxBarren)
	if p.reach(7); p.behind() {
		t.Error("it is waited for without end")
	}
	if p.reach(8); !p.behind() {
		t.Error("it is not waited for when it has more")
	}
}
