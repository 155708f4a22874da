package chaos

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	unknown   = sqlerr.StatementCompletionUnknown
	duplicate = sqlerr.Code("HD001")
)

// expected are the errors that any statement may meet. All but the first mean that nothing was done.
var expected = []sqlerr.Code{unknown, sqlerr.CannotConnectNow, sqlerr.SerializationFailure, sqlerr.DeadlockDetected}

// client is one connection at a time, to any node.
type client struct {
	*cluster
	random   *rand.Rand
	settings map[string]string
	accepts  []sqlerr.Code // besides the expected errors
	copyOut  *bytes.Buffer // takes the data of a COPY

	node    *node
	process *process
	session *session.Session // nil if it could not connect
}

func (c *cluster) newClient() *client {
	return &client{cluster: c, random: rand.New(rand.NewPCG(c.random.Uint64(), 0))}
}

func (c *client) connect(n *node) {
	c.close()
	c.node, c.process = n, n.process.Load()
	c.session, _ = c.process.Connect(c.settings) // run reports it
}

func (c *client) move() { c.connect(pick(c.random, c.nodes)) }

func (c *client) close() {
	if c.session != nil {
		c.session.Close()
		c.session = nil
	}
}

func (c *client) rest() { time.Sleep(between(c.random, time.Millisecond, 150*time.Millisecond)) }

// repeat takes steps until ctx ends. After one that fails, and now and then anyway, it moves to any node.
func (c *client) repeat(ctx context.Context, step func() (ok bool)) {
	defer c.close()
	for c.move(); ctx.Err() == nil; c.rest() {
		if !step() || c.random.IntN(30) == 0 {
			c.move()
		}
	}
}

// answer is what the last statement of a script gave.
type answer struct {
	session.Client
	fields []value.Field
	rows   [][]string
	count  int64
	data   *bytes.Buffer
	code   sqlerr.Code
}

func (a *answer) Row(row []value.Value) error {
	texts := make([]string, len(row))
	for i, v := range row {
		if !v.IsNull() {
			texts[i] = string(value.AppendText(nil, v, a.fields[i].Type, time.UTC))
		}
	}
	a.rows = append(a.rows, texts)
	return nil
}

func (a *answer) CopyOut(bool, int) (io.Writer, error) {
	a.data.Reset()
	return a.data, nil
}

func (*answer) Flush() error         { return nil }
func (*answer) Notice(*sqlerr.Error) {}

func (a *answer) ok() bool { return a.code == "" }

func (a *answer) value() string {
	if len(a.rows) == 0 {
		return ""
	}
	return a.rows[0][0]
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // NULL is 0
	return n
}

// run runs a script as a simple query does. If the node dies meanwhile, the outcome is unknown.
func (c *client) run(format string, args ...any) *answer {
	if c.session == nil || c.process.dead() {
		return &answer{code: sqlerr.CannotConnectNow}
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	a, text := &answer{data: c.copyOut}, fmt.Sprintf(format, args...)
	statements, err := sql.Parse(text)
	for i := 0; i < len(statements) && err == nil; i++ {
		err = c.execute(ctx, statements[i], a)
	}
	if err == nil {
		err = c.session.Sync()
	}
	if c.process.dead() {
		return &answer{code: unknown}
	}
	if err != nil {
		c.session.Abort()
		if a.code = sqlerr.From(err).Code; a.code == sqlerr.ObjectNotInPrerequisiteState && c.process.removed.Load() {
			a.code = sqlerr.CannotConnectNow
		}
		if !slices.Contains(expected, a.code) && !slices.Contains(c.accepts, a.code) {
			c.violate("on %s, %s: %s %v", c.node.name, text, a.code, err)
		}
	}
	return a
}

func (c *client) execute(ctx context.Context, statement sql.Statement, a *answer) error {
	prepared, err := c.session.Prepare(ctx, statement, nil)
	if err != nil {
		return err
	}
	portal, err := c.session.Bind("", prepared, nil)
	if err != nil {
		return err
	}
	a.fields, a.rows = c.session.PortalFields(portal), nil
	outcome, err := c.session.Execute(ctx, portal, 0, a)
	a.count = outcome.Rows
	return err
}

// insist runs a script that may be repeated until it succeeds.
func (c *client) insist(format string, args ...any) (a *answer) {
	c.eventually(format, func() bool {
		if a = c.run(format, args...); !a.ok() {
			c.connect(c.node)
		}
		return a.ok()
	})
	return a
}

func (c *client) eventually(what string, holds func() bool) {
	for start := time.Now(); !holds(); c.rest() {
		if time.Since(start) > patience {
			c.violate("never came about: %s", what)
			return
		}
	}
}
