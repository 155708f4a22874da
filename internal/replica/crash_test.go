package replica

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// onWrite returns a file system that asks inject before each change.
func onWrite(fs vfs.FS, inject func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsRead {
			return nil
		}
		return inject(op)
	}))
}

// workload opens a directory, writes payloads of which some span records, takes checkpoints and closes it.
// It reports each answer, in order.
func workload(fs vfs.FS, payloads [][]byte, answer func(error)) error {
	r, err := Open(Config{Dir: testDir, FS: fs, recordBytes: 40 << 10, CheckpointBytes: 300 << 10}, new(list))
	if err != nil {
		return err
	}
	for i, batch := range slices.Collect(slices.Chunk(payloads, 3)) {
		for _, err := range proposeAll(r, batch...) {
			answer(err)
		}
		if i%4 == 1 {
			_ = r.Checkpoint()
		}
	}
	_ = r.Close()
	return nil
}

// TestPowerLoss cuts the power at a random write, keeping a random part of what was not synced, and goes on from
// what is left, so that recovery is cut short too.
func TestPowerLoss(t *testing.T) {
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		fs := vfs.NewCrashableMem()
		var stored [][]byte
		for round := range uint64(4) {
			payloads := randomPayloads(seed*4+round, 18, 60<<10)
			var writes, acknowledged atomic.Int64
			var left *vfs.MemFS
			var promised int
			cut := func() {
				promised = len(stored) + int(acknowledged.Load())
				left = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(3) * 50, RNG: random})
			}
			cutAt := 1 + random.Int64N(350)
			must(t, workload(onWrite(fs, func(errorfs.Op) error {
				if writes.Add(1) == cutAt {
					cut()
				}
				return nil
			}), payloads, func(err error) {
				must(t, err)
				acknowledged.Add(1)
			}))
			if left == nil {
				cut()
			}

			var machine list
			r, err := Open(on(left.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: random})), &machine)
			if err != nil || r.Close() != nil || !machine.holds(append(stored, payloads...), promised) {
				t.Fatalf("seed %d, round %d: %d payloads of %d promised: %v", seed, round, len(machine.payloads), promised, err)
			}
			fs, stored = left, machine.payloads
		}
	}
}

// TestFailingDisk makes one write fail, or all from it on, at points all over a replica's life.
func TestFailingDisk(t *testing.T) {
	payloads := randomPayloads(7, 24, 60<<10)
	for failAt := int64(1); failAt < 450; failAt += 5 {
		errno, code := syscall.ENOSPC, sqlerr.DiskFull
		if failAt%2 == 0 {
			errno, code = syscall.EIO, sqlerr.IOError
		}
		t.Run(fmt.Sprint(failAt), func(t *testing.T) {
			fs := vfs.NewMem()
			must(t, workload(fs, payloads[:6], func(err error) { must(t, err) }))
			var writes atomic.Int64
			acknowledged, unknown, refused := 6, 0, 0
			err := workload(onWrite(fs, func(op errorfs.Op) error {
				n := writes.Add(1)
				if op.Kind != errorfs.OpLock && (n == failAt || n > failAt && errno == syscall.ENOSPC) {
					return errno
				}
				return nil
			}), payloads[6:], func(err error) {
				switch {
				case err == nil && unknown+refused == 0:
					acknowledged++
				case sqlerr.Is(err, sqlerr.StatementCompletionUnknown) && refused == 0:
					wantError(t, err, sqlerr.StatementCompletionUnknown, errno.Error())
					unknown++
				default:
					wantError(t, err, code, errno.Error())
					refused++
				}
			})
			if err != nil {
				wantError(t, err, code, errno.Error())
			}
			var machine list
			open(t, on(fs), &machine)
			if !machine.holds(payloads[:acknowledged+unknown], acknowledged) {
				t.Errorf("%d payloads, with %d acknowledged and %d unknown", len(machine.payloads), acknowledged, unknown)
			}
			wantNoLitter(t, fs)
		})
	}
}

func wantNoLitter(t *testing.T, fs vfs.FS) {
	t.Helper()
	names, err := fs.List(testDir)
	must(t, err)
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, temporarySuffix) }) {
		t.Errorf("litter among %v", names)
	}
}

func TestFailedCheckpointStopsNothing(t *testing.T) {
	for _, kind := range []errorfs.OpKind{errorfs.OpCreate, errorfs.OpFileWrite, errorfs.OpFileSyncData, errorfs.OpRename} {
		fs, payloads := vfs.NewMem(), randomPayloads(8, 30, 20<<10)
		var full atomic.Bool
		r := open(t, on(onWrite(fs, func(op errorfs.Op) error {
			if full.Load() && op.Kind == kind && strings.Contains(op.Path, checkpointName(0)) {
				return syscall.ENOSPC
			}
			return nil
		})), new(list))
		write(t, r, payloads[:10]...)
		must(t, r.Checkpoint())
		write(t, r, payloads[10:20]...)
		full.Store(true)
		wantError(t, r.Checkpoint(), sqlerr.DiskFull, "full")
		wantNoLitter(t, fs)
		write(t, r, payloads[20:]...)
		must(t, r.Close())
		wantStored(t, on(fs), payloads)
	}
}

func TestAdmitKeepsAReserve(t *testing.T) {
	fs := vfs.NewMem()
	free := func(bytes uint64) { fs.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: bytes, TotalBytes: 1 << 30}) }
	r := open(t, on(fs), new(list))
	free(reserveBytes + 1000)
	wantError(t, r.Admit(1001), sqlerr.DiskFull, testDir)
	must(t, r.Admit(1000))
	write(t, r, make([]byte, 2000))
	wantError(t, r.Checkpoint(), sqlerr.DiskFull, testDir)
	wantNoLitter(t, fs)

	free(1 << 29)
	must(t, r.Admit(1<<20))
	write(t, r, make([]byte, 1<<20))
	must(t, r.Checkpoint())
}
