package client

import (
	"context"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	probePeriod = time.Second
	// probePatience is how long a member may be silent before it counts as down.
	probePatience = 2 * time.Second
	// maxStrikes is how many probes must fail before work on a member is given up, which outlasts an election.
	maxStrikes = 3
	// maxIdle bounds the connections that a burst leaves open on each member.
	maxIdle = 32

	probeQuery = `SELECT name, sql_addr, self FROM heddle.nodes; SELECT owner FROM heddle.partitions ORDER BY id`
)

// member is an address, and what is known of the node there. The client's lock guards all but its login.
type member struct {
	client  *Client
	address string
	login   *pgconn.Config
	seed    bool

	name    string
	up      bool
	gone    bool          // it is no longer a member
	average time.Duration // of its probes
	asked   time.Time     // when the probe that is under way began
	shunned time.Time     // until then

	era     context.Context // ends with all its connections
	endEra  context.CancelFunc
	idle    []*connection
	carrier *carrier // may be nil, or lost
}

func (m *member) latency() time.Duration {
	if m.asked.IsZero() {
		return m.average
	}
	return max(m.average, time.Since(m.asked))
}

// meetSeeds returns once any in the URL has answered, and the earlier ones have had a moment to.
func (c *Client) meetSeeds(ctx context.Context) (err error) {
	first := &pgconn.FallbackConfig{Host: c.login.Host, Port: c.login.Port, TLSConfig: c.login.TLSConfig}
	seeds := append([]*pgconn.FallbackConfig{first}, c.login.Fallbacks...)
	outcomes := make(chan error, len(seeds))
	c.mu.Lock()
	count := 0
	for _, seed := range seeds {
		if c.meet(seed.Host, seed.Port, outcomes) {
			count++
		}
	}
	c.mu.Unlock()

	var enough <-chan time.Time
	for range count {
		select {
		case failure := <-outcomes:
			if failure == nil && enough == nil {
				enough = time.After(slowMargin)
			} else if err == nil || unreachable(err) {
				err = failure
			}
		case <-enough:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if enough != nil {
		return nil
	}
	return err
}

// meet starts to probe an address, unless it is known. A seed has a channel for its first outcome. The caller holds the lock.
func (c *Client) meet(host string, port uint16, outcome chan<- error) bool {
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	if slices.ContainsFunc(c.members, func(m *member) bool { return m.address == address }) {
		return false
	}
	m := &member{client: c, address: address, login: loginAt(c.login, host, port), seed: outcome != nil}
	m.era, m.endEra = context.WithCancel(c.life)
	c.members = append(c.members, m)
	return c.start(func() { m.attend(outcome) })
}

// loginAt returns the login for one address, with the ways to encrypt that the first has.
func loginAt(login *pgconn.Config, host string, port uint16) *pgconn.Config {
	own := login.Copy()
	own.Fallbacks = slices.DeleteFunc(own.Fallbacks, func(f *pgconn.FallbackConfig) bool { return f.Host != own.Host || f.Port != own.Port })
	if own.Host, own.Port = host, port; own.TLSConfig != nil {
		own.TLSConfig.ServerName = host
	}
	for _, f := range own.Fallbacks {
		if f.Host, f.Port = host, port; f.TLSConfig != nil {
			f.TLSConfig.ServerName = host
		}
	}
	return own
}

// named returns the member that has a name, or nil. The caller holds the lock.
func (c *Client) named(name string) *member {
	if at := slices.IndexFunc(c.members, func(m *member) bool { return m.name == name }); at >= 0 && name != "" {
		return c.members[at]
	}
	return nil
}

// attend probes the member for as long as it is one.
func (m *member) attend(first chan<- error) {
	c := m.client
	var probe *connection
	for strikes, gone := 0, false; !gone && c.life.Err() == nil; {
		var err error
		if probe, err = m.probe(probe); first != nil {
			first <- err
			first = nil
		}
		c.mu.Lock()
		if strikes++; m.up {
			strikes = 0
		}
		if gone = m.gone; gone || strikes >= maxStrikes && slices.ContainsFunc(c.members, (*member).willing) {
			m.endEra()
			m.era, m.endEra = context.WithCancel(c.life)
		}
		c.mu.Unlock()

		pause, cancel := context.WithTimeout(c.life, probePeriod)
		if probe == nil {
			<-pause.Done()
		} else {
			_ = probe.WaitForNotification(pause) // it returns at once if the server goes
		}
		cancel()
	}
	m.endEra()
}

// probe asks the member about the cluster, on a connection that it makes if need be and returns if that is still good.
func (m *member) probe(conn *connection) (_ *connection, err error) {
	c := m.client
	ctx, cancel := context.WithTimeoutCause(c.life, probePatience, sqlerr.New(sqlerr.ConnectionFailure, "%s does not answer", m.address))
	defer cancel()
	if conn == nil {
		conn, err = m.dial(ctx)
	}
	var results []*pgconn.Result
	if err == nil {
		c.mu.Lock()
		m.asked = time.Now()
		c.mu.Unlock()
		results, err = conn.Exec(ctx, probeQuery).ReadAll()
		err = failure(ctx, err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { m.asked = time.Time{} }()
	if err != nil {
		for _, stale := range append(m.idle, conn) {
			stale.close()
		}
		m.up, m.idle = false, nil
		return nil, err
	}
	m.average += (time.Since(m.asked) - m.average) / 2
	c.learn(m, results[0].Rows, results[1].Rows)
	return conn, nil
}

// learn takes in what a member says of the cluster, unless that knows of no owner. The caller holds the lock.
func (c *Client) learn(from *member, nodes, partitions [][][]byte) {
	if from.up = len(partitions) > 0 && partitions[0][0] != nil; !from.up {
		return
	}
	c.owners = c.owners[:0]
	for _, row := range partitions {
		c.owners = append(c.owners, string(row[0]))
	}
	addresses := map[string]bool{}
	for _, row := range nodes {
		if addresses[string(row[1])] = true; string(row[2]) == "t" {
			from.name = string(row[0])
		}
	}
	for _, row := range nodes {
		host, digits, _ := net.SplitHostPort(string(row[1])) // it has no port if it is not known yet
		if port, err := strconv.ParseUint(digits, 10, 16); err == nil && !c.seeded(string(row[0])) {
			c.meet(host, uint16(port), nil)
		}
	}
	c.members = slices.DeleteFunc(c.members, func(m *member) bool {
		m.gone = !m.seed && (!addresses[m.address] || c.seeded(m.name))
		return m.gone
	})
}

// seeded reports whether a node answers at an address in the URL, which is then better than the one that it gives.
func (c *Client) seeded(name string) bool {
	return slices.ContainsFunc(c.members, func(m *member) bool { return m.seed && m.up && m.name == name })
}

var errLeftOpen = sqlerr.New(sqlerr.ActiveSQLTransaction, "the transaction was rolled back, as it did not end in the call that began it").
	WithHint("End with COMMIT, or use Transact.")

// use lends a connection.
func (m *member) use(ctx context.Context, work func(*connection) error) error {
	conn, err := m.acquire(ctx)
	if err != nil {
		return err
	}
	defer m.release(conn)
	if err = work(conn); err == nil && conn.TxStatus() != 'I' {
		return errLeftOpen
	}
	return err
}

func (m *member) acquire(ctx context.Context) (*connection, error) {
	m.client.mu.Lock()
	for last := len(m.idle) - 1; last >= 0; last-- {
		conn := m.idle[last]
		if m.idle = m.idle[:last]; conn.era.Err() == nil {
			m.client.mu.Unlock()
			return conn, nil
		}
	}
	m.client.mu.Unlock()
	return m.dial(ctx)
}

func (m *member) release(conn *connection) {
	m.client.mu.Lock()
	defer m.client.mu.Unlock()
	if conn.IsClosed() || conn.IsBusy() || conn.TxStatus() != 'I' || len(m.idle) == maxIdle || m.gone {
		conn.close()
	} else {
		m.idle = append(m.idle, conn)
	}
}
