package pgwire

import (
	"encoding/binary"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/session"
)

// The messages that follow a Bind of the unnamed portal, in a transaction of one statement.
const (
	describeUnnamed = "D\x00\x00\x00\x06P\x00"
	executeAndSync  = "E\x00\x00\x00\x09\x00\x00\x00\x00\x00" + "S\x00\x00\x00\x04"
)

// lone is such a transaction, as it stands in the input.
type lone struct {
	bind      []byte
	described bool
	size      int
}

// cutLone returns the transaction that some input starts with, if it is all there.
func cutLone(input []byte) (l lone, found bool) {
	const head = 1 + lengthBytes
	if len(input) <= head || input[0] != 'B' || input[head] != 0 {
		return lone{}, false
	}
	end := 1 + int64(binary.BigEndian.Uint32(input[1:]))
	if end <= head || end > int64(len(input)) {
		return lone{}, false
	}
	l = lone{bind: input[head:end], size: int(end)}
	skip := func(messages string) bool {
		rest := input[l.size:]
		if len(rest) < len(messages) || string(rest[:len(messages)]) != messages {
			return false
		}
		l.size += len(messages)
		return true
	}
	l.described = skip(describeUnnamed)
	found = skip(executeAndSync)
	return l, found
}

// batch runs as one session.Batch the transactions that the input at hand starts with, if there are several. Whatever is
// wrong with one is left for its messages to report. It reports whether it has used up all that it could, so that another
// may follow.
func (c *connection) batch() (bool, error) {
	input, _ := c.input.Peek(c.input.Buffered()) // that much is there
	first, found := cutLone(input)
	if !found || first.size == len(input) || c.skipping || c.socket.life.Err() != nil {
		return false, nil
	}
	var lones []lone
	var calls []session.Call
	for l := first; found; l, found = cutLone(input) {
		call, ok := c.call(l)
		if !ok {
			break
		}
		lones, calls, input = append(lones, l), append(calls, call), input[l.size:]
	}
	if len(calls) < 2 {
		return false, nil
	}
	answers := c.session.Batch(c.ctx, calls)
	if len(answers) == 0 {
		return false, nil
	}
	crowded := c.input.Buffered() == c.input.Size()
	for i, answer := range answers {
		_, _ = c.input.Discard(lones[i].size) // likewise
		c.source = calls[i].Prepared.Source
		c.sendAnswer(answer, lones[i].described)
	}
	if answers[len(answers)-1].Failure != nil {
		c.renewContext()
	}
	if crowded {
		c.input.widen()
	}
	return len(answers) == len(calls), c.deliver()
}

func (c *connection) call(l lone) (call session.Call, ok bool) {
	var message pgproto3.Bind
	err := message.Decode(l.bind)
	if err == nil {
		call.Prepared, err = c.session.Prepared(message.PreparedStatement)
	}
	if err != nil || !c.session.Batches(call.Prepared) {
		return call, false
	}
	call.Args, err = c.arguments(&message, call.Prepared.Params)
	return call, err == nil
}

func (c *connection) sendAnswer(answer session.Answer, described bool) {
	if c.send(&pgproto3.BindComplete{}); described {
		c.sendFields(nil, nil)
	}
	for _, notice := range answer.Notices {
		c.Notice(notice)
	}
	if answer.Failure != nil {
		c.sendError("ERROR", answer.Failure)
	} else {
		c.sendOutcome(answer.Outcome)
	}
	c.sendStatus()
}
