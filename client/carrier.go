package client

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// fetchRows bounds what a subscription holds that its reader has not asked for.
	fetchRows = 4096
	// maxJobs is how many statements are sent before their answers are read.
	maxJobs = 256
	// waitStatement has a timeout in case a WAKE is lost.
	waitStatement = "WAIT WITH (timeout = '5 s')"
)

// carrier is the one connection that has all of a client's subscriptions on a member. Its goroutine runs the statements
// that are queued, and otherwise waits for any cursor to have rows. It fetches only for a reader that is asking, so one
// that is slow holds up no other.
type carrier struct {
	member *member
	life   context.Context // ends when it is lost
	end    context.CancelFunc

	mu       sync.Mutex
	jobs     []*job
	cursors  map[string]*cursor
	declared int    // so far
	sleeper  uint32 // the connection's process id while it waits and nobody has woken it; else 0
}

// job is a statement for a carrier to run.
type job struct {
	sql    string
	args   [][]byte
	oids   []uint32
	result chan *pgconn.Result
}

func newJob(sql string) *job { return &job{sql: sql, result: make(chan *pgconn.Result, 1)} }

// cursor is a subscription on a carrier, whose lock guards it.
type cursor struct {
	*carrier
	name            string
	events, durable bool // known once it has been ready
	ready           bool // it may have rows, and nobody has asked for them
	fetch           *job // that is to run once it is ready
}

var errCarrierLost = sqlerr.New(sqlerr.ConnectionFailure, "the connection that had the subscription was lost")

// carry returns the member's carrier, which it starts if need be.
func (m *member) carry() *carrier {
	m.client.mu.Lock()
	defer m.client.mu.Unlock()
	if m.carrier == nil || m.carrier.life.Err() != nil {
		c := &carrier{member: m, cursors: map[string]*cursor{}}
		c.life, c.end = context.WithCancel(m.era)
		m.carrier = c
		m.client.start(c.run)
	}
	return m.carrier
}

func (c *carrier) run() {
	defer c.end()
	conn, err := c.member.dial(c.life)
	if err != nil {
		c.refuse(err)
		return
	}
	defer conn.close()
	ctx := context.Background() // the end of the member's era closes the connection
	for err = c.wait(ctx, conn, "WAIT WITH (timeout = '0')"); err == nil; {
		if jobs := c.take(conn.PID()); jobs == nil {
			err = c.wait(ctx, conn, waitStatement)
		} else {
			err = runJobs(ctx, conn, jobs)
		}
	}
}

// refuse tells the first jobs why there is no connection.
func (c *carrier) refuse(err error) {
	for _, j := range c.take(0) {
		j.result <- &pgconn.Result{Err: err}
	}
}

// take returns the next jobs. If there are none, whoever adds one must wake the given process.
func (c *carrier) take(process uint32) (jobs []*job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := min(len(c.jobs), maxJobs)
	if count == 0 {
		c.sleeper = process
		return nil
	}
	jobs, c.jobs = c.jobs[:count:count], c.jobs[count:]
	return jobs
}

// queue is called with the lock held.
func (c *carrier) queue(j *job) {
	if c.jobs = append(c.jobs, j); c.sleeper != 0 {
		go c.wake(c.sleeper)
		c.sleeper = 0
	}
}

func (c *carrier) wake(process uint32) {
	_ = c.member.use(c.life, func(conn *connection) error { // the wait ends by itself in time
		return conn.Exec(c.life, fmt.Sprint("WAKE ", process)).Close()
	})
}

func (c *carrier) wait(ctx context.Context, conn *connection, statement string) error {
	result := conn.ExecParams(ctx, statement, nil, nil, nil, nil).Read()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sleeper = 0
	for _, row := range result.Rows {
		if u := c.cursors[string(row[0])]; u != nil {
			u.events, u.durable = string(row[1]) == "t", string(row[2]) == "t"
			if u.ready = u.fetch == nil; !u.ready {
				c.jobs, u.fetch = append(c.jobs, u.fetch), nil
			}
		}
	}
	if err := failure(ctx, result.Err); !sqlerr.Is(err, sqlerr.QueryCanceled) { // as by statement_timeout
		return err
	}
	return nil
}

// runJobs fails only if the connection does.
func runJobs(ctx context.Context, conn *connection, jobs []*job) error {
	pipeline := conn.StartPipeline(ctx)
	for _, j := range jobs {
		pipeline.SendQueryParams(j.sql, j.args, j.oids, nil, nil)
		pipeline.SendPipelineSync()
	}
	if err := pipeline.Flush(); err != nil {
		return err
	}
	for _, j := range jobs {
		answer, err := pipeline.GetResults()
		result := &pgconn.Result{Err: err}
		if rows, ok := answer.(*pgconn.ResultReader); ok {
			result = rows.Read()
		}
		if _, err := pipeline.GetResults(); err != nil { // of its Sync
			return err
		}
		result.Err = failure(ctx, result.Err)
		j.result <- result
	}
	return pipeline.Close()
}

// await returns a job's rows. If ctx ends first, it may be called again.
func (c *carrier) await(ctx context.Context, j *job) ([][][]byte, error) {
	select {
	case result := <-j.result:
		return result.Rows, result.Err
	case <-c.life.Done():
		if len(j.result) > 0 {
			return c.await(ctx, j)
		}
		return nil, errCarrierLost
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// declare opens a cursor for a SUBSCRIBE.
func (c *carrier) declare(ctx context.Context, subscribe string, args [][]byte, oids []uint32) (*cursor, error) {
	c.mu.Lock()
	c.declared++
	u := &cursor{carrier: c, name: "c" + strconv.Itoa(c.declared)}
	j := newJob("DECLARE " + u.name + " CURSOR FOR " + subscribe)
	j.args, j.oids, c.cursors[u.name] = args, oids, u
	c.queue(j)
	c.mu.Unlock()
	if _, err := c.await(ctx, j); err != nil {
		u.close()
		return nil, err
	}
	return u, nil
}

// ask returns the job that gets the cursor's next rows, once it has any.
func (u *cursor) ask() *job {
	j := newJob(fmt.Sprint("FETCH ", fetchRows, " FROM ", u.name))
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.ready {
		u.ready = false
		u.queue(j)
	} else {
		u.fetch = j
	}
	return j
}

// kind may be asked once the cursor has given rows.
func (u *cursor) kind() (events, durable bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.events, u.durable
}

func (u *cursor) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if delete(u.cursors, u.name); u.life.Err() == nil {
		u.queue(newJob("CLOSE " + u.name))
	}
}
