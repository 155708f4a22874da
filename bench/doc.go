// Package bench holds only benchmarks. Each times its own rounds, alternating between the things that it
// compares, and reports their medians and their ratio. Run them on a quiet machine:
//
//	go test ./bench -bench . -benchtime 1x -timeout 3h
//
// The script run does so for the comparisons with peers, and writes their table. The figures are in docs/performance.md.
package bench
