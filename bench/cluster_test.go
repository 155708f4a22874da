package bench

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// node is one process of a cluster. Its name is its number.
type node struct {
	command []string
	process *exec.Cmd
	url     string
}

func startCluster(b *testing.B) []*node { return startNodes(b, 3, false) }

func startNodes(b *testing.B, count int, inMemory bool, flags ...string) []*node {
	binary, dir := build(b), b.TempDir()
	secret := filepath.Join(dir, "secret")
	must(b, os.WriteFile(secret, []byte("sixteen bytes or more"), 0o600))
	nodes := make([]*node, count)
	ports := freePorts(b, len(nodes))
	for i := range nodes {
		name := fmt.Sprint(i)
		storage := "--data=" + filepath.Join(dir, name)
		if inMemory {
			storage = "--memory"
		}
		nodes[i] = &node{command: append([]string{
			binary, "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--name", name, storage,
			"--cluster-listen", ports[i], "--join", strings.Join(ports, ","), "--cluster-secret-file", secret,
		}, flags...)}
	}
	start(b, nodes...)
	return nodes
}

func freePorts(b *testing.B, count int) (addresses []string) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(b, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// start returns once the nodes are ready.
func start(b *testing.B, nodes ...*node) {
	var outputs []*bufio.Reader
	for _, n := range nodes {
		process := exec.CommandContext(b.Context(), n.command[0], n.command[1:]...)
		stdout, err := process.StdoutPipe()
		must(b, err)
		must(b, process.Start())
		b.Cleanup(func() { _ = process.Wait() })
		n.process, outputs = process, append(outputs, bufio.NewReader(stdout))
	}
	for i, n := range nodes {
		var address string
		_, err := fmt.Fscanf(outputs[i], "heddle ready sql=%s", &address)
		must(b, err)
		n.url = "postgres://bench@" + address + "/heddle?sslmode=disable"
	}
}

// cast returns the owner, and another node.
func cast(b *testing.B, nodes []*node) (owner, other *node) {
	var i int
	must(b, connect(b, nodes[0].url).QueryRow(b.Context(), "SELECT owner::int FROM heddle.partitions").Scan(&i))
	return nodes[i], nodes[(i+1)%len(nodes)]
}

func createOrders(b *testing.B, url string) {
	_, err := connect(b, url).Exec(b.Context(), "CREATE TABLE orders (n int)")
	must(b, err)
}

// BenchmarkFailover gives the longest time between two acknowledgements of a client of another node, while the owner
// is killed or stopped.
func BenchmarkFailover(b *testing.B) {
	nodes := startCluster(b)
	createOrders(b, nodes[0].url)
	for _, way := range []struct {
		name   string
		signal syscall.Signal
	}{{"kill", syscall.SIGKILL}, {"handover", syscall.SIGTERM}} {
		var gaps []float64
		failures := 0
		for range 7 {
			owner, other := cast(b, nodes)
			conn, ended := connect(b, other.url), make(chan struct{})
			time.AfterFunc(300*time.Millisecond, func() {
				defer close(ended)
				_ = owner.process.Process.Signal(way.signal)
				_ = owner.process.Wait()
			})
			var gap time.Duration
			for last, after := time.Now(), 0; after < 20; {
				if _, err := conn.Exec(b.Context(), "INSERT INTO orders VALUES (1)"); err != nil {
					if failures++; failures > 100 {
						b.Fatal(err)
					}
					continue
				}
				gap, last = max(gap, time.Since(last)), time.Now()
				select {
				case <-ended:
					after++
				default:
				}
			}
			gaps = append(gaps, gap.Seconds()*1000)
			start(b, owner)
		}
		b.ReportMetric(percentile(gaps, 50), way.name+"-median-ms")
		b.ReportMetric(slices.Max(gaps), way.name+"-worst-ms")
		b.ReportMetric(float64(failures), way.name+"-errors")
	}
}

// BenchmarkReplicatedWrites compares durable commits of one row on three nodes and on one, all on this machine.
func BenchmarkReplicatedWrites(b *testing.B) {
	lone := startServer(b, "--data", b.TempDir())
	owner, other := cast(b, startCluster(b))
	createOrders(b, lone.url)
	createOrders(b, owner.url)
	rates := alternate(3, pipelined(b, lone.url), pipelined(b, owner.url), pipelined(b, other.url))
	b.ReportMetric(rates[0], "lone-commits/s")
	b.ReportMetric(rates[1], "owner-commits/s")
	b.ReportMetric(rates[2], "forwarded-commits/s")
	b.ReportMetric(rates[1]/rates[0], "owner/lone")
	b.ReportMetric(rates[2]/rates[0], "forwarded/lone")
}

// pipelined returns what measures the rate of 32 connections, each of which sends 100 transactions without waiting.
func pipelined(b *testing.B, url string) func() float64 {
	const connections, depth, rounds = 32, 100, 4
	var conns []*pgx.Conn
	for range connections {
		conn := connect(b, url)
		_, err := conn.Prepare(b.Context(), "insert", "INSERT INTO orders VALUES (1)")
		must(b, err)
		conns = append(conns, conn)
	}
	send := func(pipeline *pgconn.Pipeline) error {
		for range depth {
			pipeline.SendQueryPrepared("insert", nil, nil, nil)
			pipeline.SendPipelineSync()
		}
		if err := pipeline.Flush(); err != nil {
			return err
		}
		return pipeline.Close()
	}
	return func() float64 {
		var writers sync.WaitGroup
		began := time.Now()
		for _, conn := range conns {
			writers.Go(func() {
				for range rounds {
					if err := send(conn.PgConn().StartPipeline(b.Context())); err != nil {
						b.Error(err)
					}
				}
			})
		}
		writers.Wait()
		return connections * depth * rounds / time.Since(began).Seconds()
	}
}

// BenchmarkIdleNode gives the share of a core that a node takes with no client.
func BenchmarkIdleNode(b *testing.B) {
	const period = 5 * time.Second
	owner, other := cast(b, startCluster(b))
	time.Sleep(time.Second)
	ownerBefore, otherBefore := owner.cpuSeconds(b), other.cpuSeconds(b)
	time.Sleep(period)
	b.ReportMetric(100*(owner.cpuSeconds(b)-ownerBefore)/period.Seconds(), "owner-%core")
	b.ReportMetric(100*(other.cpuSeconds(b)-otherBefore)/period.Seconds(), "other-%core")
}

// cpuSeconds is the time in user and kernel mode, which Linux reports in hundredths.
func (n *node) cpuSeconds(b *testing.B) float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.process.Process.Pid))
	must(b, err)
	fields := strings.Fields(string(stat))
	return (numberAfter(b, fields[13], "") + numberAfter(b, fields[14], "")) / 100
}
