package link

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// kind is that of a message. The values are part of the protocol.
type kind byte

const (
	kindHello    kind = 1  // JSON; again whenever a variable of the interests changes
	kindWelcome  kind = 2  // JSON
	kindFailure  kind = 3  // JSON; it is the last
	kindAgain    kind = 4  // it is the last, too
	kindPulse    kind = 5  // one byte, which is 1 if all that there is has been sent
	kindBatch    kind = 6  // see codec.go
	kindReceipt  kind = 7  // for the oldest batch that has had none
	kindWant     kind = 8  // changes of a batch that are needed whole
	kindSupply   kind = 9  // those
	kindSurvey   kind = 10 // starts the comparison of a relation
	kindSums     kind = 11
	kindVerdicts kind = 12
	kindMarks    kind = 13
	kindLacks    kind = 14 // ends it, after the rows that the creator lacks
	kindBegin    kind = 15 // all have been compared, and the outboxes may flow
)

// A message goes as chunks. Each is a byte with its kind and flags, a length as a varint, and so many bytes.
const (
	flagMore   = 1 << 7
	flagPacked = 1 << 6 // with Zstandard

	chunkBytes = 256 << 10
	// packedFrom is the size from which compression gains more than its own header.
	packedFrom = 128
	// maxMessageBytes bounds a transaction, which is held whole at both ends.
	maxMessageBytes = 1<<31 - 1
)

// These fail only for bad options.
var (
	packer, _   = zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunkBytes), zstd.WithEncoderLevel(zstd.SpeedFastest))
	unpacker, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(chunkBytes))
)

var errSilent = sqlerr.New(sqlerr.ConnectionFailure, "the other site has been silent for %v", patience)

func violation(format string, args ...any) error {
	return sqlerr.New(sqlerr.ProtocolViolation, "the other site has broken the protocol of links: "+format, args...)
}

// traffic counts the bytes of all a link's connections.
type traffic struct{ sent, received atomic.Int64 }

// wire is a connection that carries messages. One goroutine receives, and any may send.
type wire struct {
	conn     io.ReadWriteCloser
	input    *bufio.Reader
	memory   *memory.Gauge // may be nil
	watchdog *time.Timer
	silent   atomic.Bool

	// These may be replaced until the wire is shared.
	traffic  *traffic
	pacer    *pacer // may be nil
	priority int

	sending sync.Mutex
	spoke   atomic.Bool // since the last pulse was due
}

func newWire(conn io.ReadWriteCloser, gauge *memory.Gauge) *wire {
	w := &wire{conn: conn, memory: gauge, traffic: new(traffic)}
	w.input = bufio.NewReader(w)
	w.watchdog = time.AfterFunc(patience, func() {
		w.silent.Store(true)
		w.close()
	})
	w.watchdog.Stop()
	return w
}

func (w *wire) close() { _ = w.conn.Close() } // whatever it had yet to send is sent again on the next

// Read waits only so long.
func (w *wire) Read(p []byte) (int, error) {
	w.watchdog.Reset(patience)
	defer w.watchdog.Stop()
	n, err := w.conn.Read(p)
	w.traffic.received.Add(int64(n))
	return n, w.lost(err)
}

func (w *wire) lost(err error) error {
	if err == nil {
		return nil
	} else if w.silent.Load() {
		return errSilent
	}
	return sqlerr.New(sqlerr.ConnectionFailure, "the connection to the other site was lost").WithDetail("%v.", err)
}

func (w *wire) send(ctx context.Context, k kind, body []byte) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	for more := true; more; {
		size := min(len(body), w.pacer.chunkBytes())
		head, chunk := byte(k), body[:size]
		if body, more = body[size:], size < len(body); more {
			head |= flagMore
		}
		if size >= packedFrom {
			if packed := packer.EncodeAll(chunk, nil); len(packed) < size {
				head, chunk = head|flagPacked, packed
			}
		}
		chunk = append(binary.AppendUvarint([]byte{head}, uint64(len(chunk))), chunk...)
		if err := w.pacer.wait(ctx, w.priority, len(chunk)); err != nil {
			return err
		}
		n, err := w.conn.Write(chunk)
		if w.traffic.sent.Add(int64(n)); err != nil {
			return w.lost(err)
		}
		w.spoke.Store(true)
	}
	return nil
}

func (w *wire) sendJSON(ctx context.Context, k kind, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return w.send(ctx, k, body)
}

// receive returns the next message, or the error with which the other end has ended the connection.
func (w *wire) receive() (k kind, body []byte, err error) {
	for more := true; more; {
		var head byte
		if head, body, err = w.appendChunk(body); err != nil {
			return 0, nil, err
		}
		k, more = kind(head&^(flagMore|flagPacked)), head&flagMore != 0
	}
	switch k {
	case kindAgain:
		return 0, nil, errAgain
	case kindFailure:
		var f failure
		if err := json.Unmarshal(body, &f); err != nil || len(f.Code) != codeBytes {
			return 0, nil, violation("an error has no code")
		}
		return 0, nil, sqlerr.New(f.Code, "the other site says: %s", f.Message).WithHint("%s", f.Hint)
	default:
		return k, body, nil
	}
}

func (w *wire) appendChunk(body []byte) (head byte, _ []byte, err error) {
	if head, err = w.input.ReadByte(); err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(w.input)
	if err != nil {
		return 0, nil, err
	} else if size > chunkBytes || len(body) > maxMessageBytes-chunkBytes {
		return 0, nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a message from the other site is longer than the limit")
	}
	chunk := make([]byte, size)
	if _, err := io.ReadFull(w.input, chunk); err != nil {
		return 0, nil, err
	}
	if head&flagPacked != 0 {
		if chunk, err = unpacker.DecodeAll(chunk, nil); err != nil {
			return 0, nil, violation("%v", err)
		}
	}
	if body == nil {
		return head, chunk, w.memory.Store(len(chunk))
	}
	return head, append(body, chunk...), w.memory.Store(len(chunk))
}

// receiveJSON reads the next message that is not a pulse, which must be of a kind.
func (w *wire) receiveJSON(want kind, message any) error {
	for {
		switch k, body, err := w.receive(); {
		case err != nil:
			return err
		case k == kindPulse:
		case k != want || json.Unmarshal(body, message) != nil:
			return violation("a message of kind %d came in place of one of kind %d", k, want)
		default:
			return nil
		}
	}
}

// codeBytes is the length of a SQLSTATE.
const codeBytes = 5

// failure is why an end has ended the connection.
type failure struct {
	Code    sqlerr.Code `json:"code"`
	Message string      `json:"message"`
	Hint    string      `json:"hint,omitempty"`
}

// farewellTime is how long an end tries to say why it is going.
const farewellTime = time.Second

// leave tells the other end why the connection is over, and closes it.
func (w *wire) leave(cause error) {
	defer w.close()
	defer time.AfterFunc(farewellTime, w.close).Stop()
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	if errors.Is(cause, errAgain) {
		_ = w.send(ctx, kindAgain, nil) // or else it finds the connection lost
	} else if cause != nil && !errors.Is(cause, context.Canceled) {
		e := sqlerr.From(cause)
		_ = w.sendJSON(ctx, kindFailure, failure{e.Code, e.Message, e.Hint})
	}
}
