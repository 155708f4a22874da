package connector_test

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// relay passes connections on to a server of the test's, and can lose the answer to a request.
type relay struct {
	address string
	cue     atomic.Pointer[string] // the next request that has this in it is the last on its connection, and gets no answer
	down    atomic.Bool
	cuts    atomic.Int32
}

func newRelay(t *testing.T, server string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &relay{address: listener.Addr().String()}
	var serving sync.WaitGroup
	t.Cleanup(func() { listener.Close(); serving.Wait() })
	serving.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			var doomed atomic.Bool
			pass := func(from, to net.Conn, allow func([]byte) bool) {
				defer near.Close()
				defer far.Close()
				for buffer := make([]byte, 1<<16); ; {
					n, err := from.Read(buffer)
					if err != nil || r.down.Load() || !allow(buffer[:n]) {
						return
					} else if _, err := to.Write(buffer[:n]); err != nil {
						return
					}
				}
			}
			serving.Go(func() { pass(far, near, func([]byte) bool { return !doomed.Load() }) })
			serving.Go(func() {
				pass(near, far, func(request []byte) bool {
					if cue := r.cue.Load(); cue != nil && bytes.Contains(request, []byte(*cue)) && r.cue.CompareAndSwap(cue, nil) {
						doomed.Store(true)
						r.cuts.Add(1)
					}
					return true
				})
			})
		}
	})
	return r
}
