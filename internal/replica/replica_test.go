package replica

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestReopen(t *testing.T) {
	config := Config{Dir: filepath.Join(t.TempDir(), "a", "b"), recordBytes: 500}
	payloads := randomPayloads(1, 120, 1200)
	for round, chunk := range slices.Collect(slices.Chunk(payloads, 30)) {
		r := open(t, config, new(list))
		write(t, r, chunk[:15]...)
		if round%2 == 1 {
			must(t, r.Checkpoint())
		}
		write(t, r, chunk[15:]...)
		must(t, r.Close())
	}
	wantStored(t, config, payloads)
}

func TestAnswersFollowTheirApply(t *testing.T) {
	var machine list
	r := open(t, on(vfs.NewMem()), &machine)
	answered := 0
	for i := range 1000 {
		r.Propose([]byte{byte(i)}, nil, func(err error) {
			if answered++; err != nil || answered != i+1 || len(machine.payloads) != i+1 {
				t.Errorf("proposal %d: answer %d is %v, after %d applies", i, answered, err, len(machine.payloads))
			}
		})
	}
	must(t, r.Close())
	if answered != 1000 {
		t.Errorf("Close returned after %d answers", answered)
	}
	wantError(t, proposeAll(r, nil)[0], sqlerr.AdminShutdown, "closed")
	wantError(t, r.Checkpoint(), sqlerr.AdminShutdown, "closed")
	must(t, r.Close())
}

func TestWaitingProposalsShareARecord(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	r := open(t, on(vfs.NewMem()), &list{before: func(payload []byte) error {
		if len(payload) == 0 {
			close(entered)
			<-release
		}
		return nil
	}})
	start := r.log.last.Load()
	r.Propose(nil, nil, func(error) {})
	<-entered
	for range 100 {
		r.Propose([]byte("waiting"), nil, func(error) {})
	}
	close(release)
	must(t, r.Close())
	if records := r.log.last.Load() - start; records != 2 {
		t.Errorf("%d records, want 2", records)
	}
}

func TestCheckpointDoesNotStopWriters(t *testing.T) {
	config, payloads := on(vfs.NewMem()), randomPayloads(2, 20, 100)
	var r *Replica
	r = open(t, config, &list{writing: func() { proposeAll(r, payloads[10:]...) }})
	write(t, r, payloads[:10]...)
	must(t, r.Checkpoint())
	must(t, r.Close())
	wantStored(t, config, payloads)
}

// sendRecord commits a record behind the proposer's back. It holds up to limit bytes, and the rest is returned.
func sendRecord(t *testing.T, r *Replica, at link, payload []byte, limit int) []byte {
	t.Helper()
	record, rest := appendPiece(startRecord(nil, at), payload, limit)
	must(t, r.raft.ApplyLog(raft.Log{Data: sealRecord(record), Extensions: inFlight}, 0).Error())
	return rest
}

func TestRecordsOutsideTheChainAreSkipped(t *testing.T) {
	config := on(vfs.NewMem())
	r := open(t, config, new(list))
	claim := r.ownership.tenure.Load().last.Claim
	for _, at := range []link{{claim, 1}, {claim, 3}, {claim, 1}, {claim + 1, 2}, {claim, 2}} {
		sendRecord(t, r, at, fmt.Append(nil, at.Claim-claim, at.Sequence), 100)
	}
	wantError(t, proposeAll(r, []byte("out of sequence"))[0], sqlerr.CannotConnectNow, "does not own")
	must(t, r.Close())
	wantStored(t, config, [][]byte{[]byte("0 1"), []byte("0 2")})
}

func TestCheckpointInsideAPayload(t *testing.T) {
	payload := slices.Repeat([]byte("0123456789"), 20)
	for _, finished := range []bool{true, false} {
		config, want := on(vfs.NewMem()), [][]byte{[]byte("next")}
		r := open(t, config, new(list))
		at := r.ownership.tenure.Load().last.next()
		rest := sendRecord(t, r, at, payload, 100)
		must(t, r.Checkpoint())
		if finished {
			sendRecord(t, r, at.next(), rest, 1000)
			want = [][]byte{payload, want[0]}
		}
		must(t, r.Close())
		r = open(t, config, new(list))
		write(t, r, []byte("next"))
		must(t, r.Close())
		wantStored(t, config, want)
	}
}

func TestMachineFailureStopsTheReplica(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error": func() error { return errors.New("a bug") },
		"panic": func() error { panic("a bug") },
	} {
		t.Run(name, func(t *testing.T) {
			config := on(vfs.NewMem())
			picky := func(payload []byte) error {
				if string(payload) == "bad" {
					return fail()
				}
				return nil
			}
			r := open(t, config, &list{before: picky})
			answers := proposeAll(r, []byte("good"), []byte("bad"))
			must(t, answers[0])
			wantError(t, answers[1], sqlerr.StatementCompletionUnknown, "a bug")
			for _, err := range []error{proposeAll(r, nil)[0], r.Err(), r.Admit(1), r.Checkpoint(), r.Close()} {
				wantError(t, err, sqlerr.InternalError, "a bug")
			}
			_, err := Open(config, &list{before: picky})
			wantError(t, err, sqlerr.InternalError, "a bug")
			wantStored(t, config, [][]byte{[]byte("good"), []byte("bad")})
		})
	}
}

func TestDiskUseLevelsOff(t *testing.T) {
	fs := vfs.NewMem()
	r := open(t, Config{Dir: testDir, FS: fs, CheckpointBytes: 1 << 20}, forgetful{})
	for range 400 {
		write(t, r, make([]byte, 100<<10))
	}
	if first, _ := r.log.FirstIndex(); first == 1 {
		t.Error("the log was never trimmed unasked")
	}
	must(t, r.Checkpoint())
	must(t, r.Close())
	total := 0
	for _, content := range files(t, fs) {
		total += len(content)
	}
	if total > 6*memtableBytes {
		t.Errorf("%d bytes on disk for an empty state", total)
	}
}

func TestCheckpointsGrowApart(t *testing.T) {
	var count atomic.Int32
	r := open(t, Config{Dir: testDir, FS: vfs.NewMem(), CheckpointBytes: 1000}, &list{writing: func() { count.Add(1) }})
	for range 1000 {
		write(t, r, make([]byte, 1000))
	}
	if n := count.Load(); n > 25 {
		t.Errorf("%d checkpoints for a state that doubled 10 times", n)
	}
}

func TestLogStoreAnswersAsRaftExpects(t *testing.T) {
	r := open(t, on(vfs.NewMem()), forgetful{})
	must(t, r.Checkpoint())
	for _, index := range []uint64{0, 1, 1000} {
		if err := r.log.GetLog(index, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
			t.Errorf("entry %d: %v", index, err)
		}
	}
	if _, err := r.log.GetUint64([]byte("absent")); err == nil || err.Error() != "not found" {
		t.Errorf("absent variable: %v", err)
	}
}

func TestDirectoryInUse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	r := open(t, Config{Dir: dir}, forgetful{})
	must(t, os.Symlink(dir, dir+"-link"))
	for _, name := range []string{dir, dir + "/", dir + "-link"} {
		_, err := Open(Config{Dir: name}, forgetful{})
		wantError(t, err, sqlerr.ObjectInUse, "in use")
	}
	write(t, r, []byte("still mine"))
}

func TestForeignDirectory(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.txt")
	must(t, os.WriteFile(notes, nil, 0o600))
	_, err := Open(Config{Dir: dir}, forgetful{})
	wantError(t, err, sqlerr.ObjectNotInPrerequisiteState, "notes.txt")
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the directory now holds %v", left)
	}
	_, err = Open(Config{Dir: notes}, forgetful{})
	wantError(t, err, sqlerr.IOError, "not a directory")
}

// BenchmarkCommit has clients that each wait for one commit of a small transaction before they make the next.
func BenchmarkCommit(b *testing.B) {
	for _, clients := range []int{1, 8, 64} {
		b.Run(fmt.Sprint(clients, "-clients"), func(b *testing.B) {
			r, payload := open(b, Config{Dir: b.TempDir()}, forgetful{}), make([]byte, 400)
			var started atomic.Int64
			var all sync.WaitGroup
			b.ReportAllocs()
			b.ResetTimer()
			for range clients {
				all.Go(func() {
					answer := make(chan error, 1)
					done := func(err error) { answer <- err }
					for started.Add(1) <= int64(b.N) {
						if r.Propose(payload, nil, done); <-answer != nil {
							b.Error(r.Err())
						}
					}
				})
			}
			all.Wait()
		})
	}
}
