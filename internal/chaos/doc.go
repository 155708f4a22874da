// Package chaos holds only tests. They run clients against three nodes whose network, disks and clocks fail, and check
// what the clients saw against docs/guarantees.md.
//
// Time is simulated: it moves only when every goroutine waits, so a timeout costs nothing and a busy machine changes
// nothing. A seed fixes the faults and each client's choices, but not Go's scheduling or Raft's timeouts, so a failure
// may take several runs to come again.
//
//	go test ./internal/chaos -run Faults -seeds 500 -timeout 1h   # a soak
//	go test ./internal/chaos -run 'Faults/^17$' -seeds 17 -count 20
package chaos
