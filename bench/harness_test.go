package bench

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// server is a heddle process, built from this tree.
type server struct {
	url     string
	pid     int
	process *exec.Cmd
}

var binaryPath = flag.String("binary", "", "the heddle to measure; if it is empty, this tree is built")

func build(b *testing.B) (binary string) {
	if *binaryPath != "" {
		return *binaryPath
	}
	binary = filepath.Join(b.TempDir(), "heddle")
	run(b, "go", "build", "-o", binary, "../cmd/heddle")
	return binary
}

func startServer(b *testing.B, flags ...string) server { return launch(b, build(b), flags...) }

func launch(b *testing.B, binary string, flags ...string) server {
	process := exec.Command(binary, append([]string{"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, flags...)...)
	process.Stderr = os.Stderr
	stdout, err := process.StdoutPipe()
	must(b, err)
	must(b, process.Start())
	s := server{pid: process.Process.Pid, process: process}
	b.Cleanup(func() { s.stop(b, syscall.SIGTERM) })
	var address string
	_, err = fmt.Fscanf(bufio.NewReader(stdout), "heddle ready sql=%s", &address)
	must(b, err)
	s.url = "postgres://bench@" + address + "/heddle?sslmode=disable"
	return s
}

// stop returns once the process has ended, which it may have already.
func (s server) stop(b *testing.B, signal os.Signal) {
	if s.process.ProcessState != nil {
		return
	}
	must(b, s.process.Process.Signal(signal))
	if err := s.process.Wait(); signal != syscall.SIGKILL {
		must(b, err)
	}
}

// residentBytes is the server's resident memory, as Linux reports it.
func (s server) residentBytes(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	must(b, err)
	return numberAfter(b, string(status), "VmRSS:") * 1024
}

func connect(b *testing.B, url string) *pgx.Conn {
	conn, err := pgx.Connect(b.Context(), url)
	must(b, err)
	b.Cleanup(func() { _ = conn.Close(context.Background()) }) // it may have been broken off
	return conn
}

func execute(b *testing.B, conn *pgx.Conn, sql string, args ...any) {
	b.Helper()
	_, err := conn.Exec(b.Context(), sql, args...)
	must(b, err)
}

// bytesIn is the size of all the files under a directory. Those that are removed meanwhile do not count.
func bytesIn(b *testing.B, dir string) (bytes float64) {
	must(b, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return fs.ErrNotExist
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			bytes += float64(info.Size())
		}
		return nil
	}))
	return bytes
}

func run(b *testing.B, program string, args ...string) string {
	b.Helper()
	output, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

func numberAfter(b *testing.B, text, label string) (n float64) {
	b.Helper()
	_, rest, _ := strings.Cut(text, label)
	if _, err := fmt.Sscan(rest, &n); err != nil {
		b.Fatalf("no number after %q in:\n%s", label, text)
	}
	return n
}

// alternate measures each side once a round, so that whatever else the machine does falls on all alike.
// It returns their medians.
func alternate(rounds int, sides ...func() float64) []float64 {
	samples := make([][]float64, len(sides))
	for range rounds {
		for i, measure := range sides {
			samples[i] = append(samples[i], measure())
		}
	}
	medians := make([]float64, len(sides))
	for i := range samples {
		medians[i] = percentile(samples[i], 50)
	}
	return medians
}

func percentile(samples []float64, percent int) float64 {
	slices.Sort(samples)
	return samples[len(samples)*percent/100]
}

func liveHeapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
