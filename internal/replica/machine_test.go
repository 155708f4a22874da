package replica

import (
	"bytes"
	"encoding/gob"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testDir = "/var/data"

// list is a machine whose state is the payloads that it was given.
type list struct {
	payloads [][]byte
	before   func(payload []byte) error // if set, it is asked before each apply
	writing  func()                     // if set, it is called while a checkpoint is written
}

func (l *list) Apply(payload []byte) error {
	if l.before != nil {
		if err := l.before(payload); err != nil {
			return err
		}
	}
	l.payloads = append(l.payloads, slices.Clone(payload))
	return nil
}

func (l *list) Checkpoint() (io.WriterTo, error) { return new(*l), nil }
func (l *list) Restore(r io.Reader) error        { return gob.NewDecoder(r).Decode(&l.payloads) }

func (l *list) WriteTo(w io.Writer) (int64, error) {
	if l.writing != nil {
		l.writing()
	}
	return 0, gob.NewEncoder(w).Encode(l.payloads)
}

// holds reports whether the machine has a prefix of the proposed payloads that includes the acknowledged ones.
func (l *list) holds(proposed [][]byte, acknowledged int) bool {
	n := len(l.payloads)
	return acknowledged <= n && n <= len(proposed) && slices.EqualFunc(l.payloads, proposed[:n], bytes.Equal)
}

// forgetful is a machine with no state.
type forgetful struct{}

func (forgetful) Apply([]byte) error               { return nil }
func (forgetful) Checkpoint() (io.WriterTo, error) { return new(bytes.Buffer), nil }
func (forgetful) Restore(io.Reader) error          { return nil }

func on(fs vfs.FS) Config { return Config{Dir: testDir, FS: fs} }

func open(t testing.TB, config Config, machine Machine) *Replica {
	t.Helper()
	r, err := Open(config, machine)
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

// wantStored opens a directory and checks that it holds exactly the payloads.
func wantStored(t *testing.T, config Config, payloads [][]byte) {
	t.Helper()
	var machine list
	must(t, open(t, config, &machine).Close())
	if !machine.holds(payloads, len(payloads)) {
		t.Fatalf("recovered %d payloads that are not the %d written", len(machine.payloads), len(payloads))
	}
}

// proposeAll proposes the payloads at once, and returns their answers in the order in which they came.
func proposeAll(r *Replica, payloads ...[]byte) (answers []error) {
	var all sync.WaitGroup
	all.Add(len(payloads))
	for _, payload := range payloads {
		r.Propose(payload, nil, func(err error) {
			answers = append(answers, err)
			all.Done()
		})
	}
	all.Wait()
	return answers
}

func write(t testing.TB, r *Replica, payloads ...[]byte) {
	t.Helper()
	for _, err := range proposeAll(r, payloads...) {
		must(t, err)
	}
}

func randomPayloads(seed uint64, count, maxBytes int) [][]byte {
	source := rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)})
	payloads := make([][]byte, count)
	for i := range payloads {
		payloads[i] = make([]byte, rand.New(source).IntN(maxBytes+1))
		_, _ = source.Read(payloads[i])
	}
	return payloads
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code sqlerr.Code, text string) {
	t.Helper()
	if !sqlerr.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %s with %q", err, code, text)
	}
}
