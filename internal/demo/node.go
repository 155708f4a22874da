package demo

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle/internal/bell"
)

// downTime is how long a node that was killed stays so.
const downTime = 3 * time.Second

// node is a "heddle serve" process, which is started again whenever it is killed.
type node struct {
	name    string
	args    []string
	address atomic.Pointer[string] // for SQL; nil unless it is ready
	kill    chan struct{}
}

// newNodes returns the founders of a cluster, on free loopback ports, with their files in dir.
func newNodes(count int, dir string) (nodes []*node, err error) {
	secret := filepath.Join(dir, "secret")
	if err := os.WriteFile(secret, []byte(rand.Text()), 0o600); err != nil {
		return nil, err
	}
	var ports []string
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().String())
	}
	for i, port := range ports {
		name := fmt.Sprint("n", i+1)
		nodes = append(nodes, &node{name: name, kill: make(chan struct{}, 1), args: []string{
			"serve", "--name", name, "--data", filepath.Join(dir, name), "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0",
			"--cluster-listen", port, "--join", strings.Join(ports, ","), "--cluster-secret-file", secret,
		}})
	}
	return nodes, nil
}

func (n *node) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := n.live(ctx); err != nil {
			return err
		}
		bell.Pause(ctx, downTime)
	}
	return nil
}

// live runs one process, until it is to be killed.
func (n *node) live(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var log strings.Builder
	process := exec.Command(self, n.args...)
	process.Env = slices.DeleteFunc(os.Environ(), func(s string) bool { return strings.HasPrefix(s, "HEDDLE_") })
	process.Stderr = &log
	stdout, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		var address string
		if _, err := fmt.Fscanf(bufio.NewReader(stdout), "heddle ready sql=%s", &address); err == nil {
			n.address.Store(&address)
		}
		ended <- process.Wait()
	}()
	defer n.address.Store(nil)
	select {
	case err := <-ended:
		if state := process.ProcessState; err != nil && state != nil && state.Exited() {
			return fmt.Errorf("node %s failed: %s", n.name, strings.TrimSpace(log.String()))
		}
		return nil // somebody else has stopped it
	case <-n.kill:
	case <-ctx.Done():
	}
	_ = process.Process.Kill() // it may just have ended
	<-ended                    // it says only that the process was killed
	return nil
}

// visit connects to the node and does some work there. It returns false if the node is not ready or the work fails.
func (n *node) visit(ctx context.Context, work func(*pgx.Conn) error) bool {
	address := n.address.Load()
	if address == nil {
		return false
	}
	conn, err := pgx.Connect(ctx, "postgres://demo@"+*address+"/heddle?sslmode=disable")
	if err != nil {
		return false
	}
	defer conn.Close(ctx)
	return work(conn) == nil
}
