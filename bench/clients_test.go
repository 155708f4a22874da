package bench

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// BenchmarkThousandClients has 1,000 connections insert rows of 1 KB into a server in memory, each row in a transaction of
// its own. A connection waits for its answers after every insert, or after every 16. The processor time of each insert
// shows whether the server, the kernel or the load is the limit.
func BenchmarkThousandClients(b *testing.B) {
	const clients, insertsEach, rounds = 1000, 128, 3
	s := startServer(b, "--memory")
	admin := connect(b, s.url)
	_, err := admin.Exec(b.Context(), "CREATE TABLE readings (id bigint PRIMARY KEY, body bytea)")
	must(b, err)
	inserters := make([]*inserter, clients)
	for i := range inserters {
		inserters[i] = newInserter(b, s.url)
	}

	for _, depth := range []int{1, 16} {
		var server, load processorTime
		rate := alternate(rounds, func() float64 {
			_, err := admin.Exec(b.Context(), "TRUNCATE readings")
			must(b, err)
			var running sync.WaitGroup
			var ids atomic.Uint64
			serverBefore, loadBefore, began := processorTimeOf(b, s.pid), processorTimeOf(b, os.Getpid()), time.Now()
			for _, c := range inserters {
				running.Go(func() {
					for range insertsEach / depth {
						if err := c.insert(&ids, depth); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			running.Wait()
			elapsed := time.Since(began)
			server.add(serverBefore, processorTimeOf(b, s.pid))
			load.add(loadBefore, processorTimeOf(b, os.Getpid()))
			var stored int
			if must(b, admin.QueryRow(b.Context(), "SELECT count(*) FROM readings").Scan(&stored)); stored != clients*insertsEach {
				b.Fatalf("the table has %d rows", stored)
			}
			return clients * insertsEach / elapsed.Seconds()
		})[0]
		b.ReportMetric(rate, fmt.Sprintf("depth%d-inserts/s", depth))
		for name, seconds := range map[string]float64{"server": server.user, "kernel": server.kernel + load.kernel, "load": load.user} {
			b.ReportMetric(1e6*seconds/(clients*insertsEach*rounds), fmt.Sprintf("depth%d-%s-µs", depth, name))
		}
	}
}

// inserter writes the protocol's bytes itself, so as to leave the processor to the server.
type inserter struct {
	conn    net.Conn
	replies *bufio.Reader
	out     []byte
	one     []byte // Bind, Execute and Sync
	idAt    int    // in that
}

func newInserter(b *testing.B, url string) *inserter {
	conn, err := pgconn.Connect(b.Context(), url)
	must(b, err)
	_, err = conn.Prepare(b.Context(), "insert", "INSERT INTO readings VALUES ($1, $2)", nil)
	must(b, err)
	raw, err := conn.Hijack()
	must(b, err)
	b.Cleanup(func() { must(b, raw.Conn.Close()) })

	const id = "12345678"
	c := &inserter{conn: raw.Conn, replies: bufio.NewReader(raw.Conn)}
	bind := &pgproto3.Bind{
		PreparedStatement: "insert", ParameterFormatCodes: []int16{pgproto3.BinaryFormat}, Parameters: [][]byte{[]byte(id), make([]byte, 1024)},
	}
	for _, message := range []pgproto3.FrontendMessage{bind, &pgproto3.Execute{}, &pgproto3.Sync{}} {
		c.one, err = message.Encode(c.one)
		must(b, err)
	}
	c.idAt = strings.Index(string(c.one), id)
	return c
}

// insert sends so many at once, and waits for all their answers.
func (c *inserter) insert(ids *atomic.Uint64, n int) error {
	c.out = c.out[:0]
	for range n {
		binary.BigEndian.PutUint64(c.one[c.idAt:], ids.Add(1))
		c.out = append(c.out, c.one...)
	}
	if _, err := c.conn.Write(c.out); err != nil {
		return err
	}
	for n > 0 {
		head, err := c.replies.Peek(5)
		if err != nil {
			return err
		}
		kind, size := head[0], 1+int(binary.BigEndian.Uint32(head[1:]))
		switch kind {
		case 'E':
			text, _ := io.ReadAll(io.LimitReader(c.replies, int64(size))) // as much as there is
			return fmt.Errorf("an insert failed: %q", text)
		case 'Z':
			n--
		}
		if _, err := c.replies.Discard(size); err != nil {
			return err
		}
	}
	return nil
}

// processorTime is in seconds.
type processorTime struct{ user, kernel float64 }

func (t *processorTime) add(from, to processorTime) {
	t.user, t.kernel = t.user+to.user-from.user, t.kernel+to.kernel-from.kernel
}

// processorTimeOf reads what Linux reports of a process, in hundredths.
func processorTimeOf(b *testing.B, pid int) processorTime {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	must(b, err)
	_, rest, _ := strings.Cut(string(stat), ") ")
	seconds := func(field int) float64 {
		hundredths, err := strconv.ParseFloat(strings.Fields(rest)[field], 64)
		must(b, err)
		return hundredths / 100
	}
	return processorTime{user: seconds(11), kernel: seconds(12)}
}
