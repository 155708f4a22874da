package replica

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// image is the content of each file of a data directory, by its path.
type image map[string][]byte

func files(t *testing.T, fs vfs.FS) image {
	t.Helper()
	found := image{}
	for _, dir := range []string{testDir, path.Join(testDir, logName)} {
		names, _ := fs.List(dir)
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == logName }) {
			file, err := fs.Open(path.Join(dir, name))
			must(t, err)
			found[path.Join(dir, name)], err = io.ReadAll(file)
			must(t, err)
			must(t, file.Close())
		}
	}
	return found
}

// with returns a file system that holds the image with one file replaced, or removed if content is nil.
func (m image) with(t *testing.T, changed string, content []byte) vfs.FS {
	t.Helper()
	fs := vfs.NewMem()
	for name, data := range m {
		if name == changed {
			if data = content; content == nil {
				continue
			}
		}
		must(t, fs.MkdirAll(path.Dir(name), 0o700))
		file, err := fs.Create(name, vfs.WriteCategoryUnspecified)
		must(t, err)
		_, err = file.Write(slices.Clone(data))
		must(t, err)
		must(t, file.Close())
	}
	return fs
}

// populate returns a directory whose payloads lie in a checkpoint, tables and a write-ahead file, as a crash and
// as Close would leave it.
func populate(t *testing.T, payloads [][]byte) (crashed, closed image) {
	fs, third := vfs.NewCrashableMem(), len(payloads)/3
	r := open(t, on(fs), new(list))
	write(t, r, payloads[:third]...)
	must(t, r.Checkpoint())
	write(t, r, payloads[third:2*third]...)
	must(t, r.Close())
	r = open(t, on(fs), new(list))
	for _, payload := range payloads[2*third:] {
		write(t, r, payload)
	}
	crashed = files(t, fs.CrashClone(vfs.CrashCloneCfg{}))
	must(t, r.Close())
	return crashed, files(t, fs)
}

// wantWholeOrRefused checks that a directory either has all the payloads or is refused and left as it was.
func wantWholeOrRefused(t *testing.T, what string, fs vfs.FS, payloads [][]byte) (refused error) {
	t.Helper()
	var machine list
	before := files(t, fs)
	r, err := Open(on(fs), &machine)
	if err == nil {
		must(t, r.Close())
		if !machine.holds(payloads, len(payloads)) {
			t.Errorf("%s: opened with %d of %d payloads", what, len(machine.payloads), len(payloads))
		}
		return nil
	}
	if !sqlerr.Is(err, sqlerr.DataCorrupted) || !strings.Contains(err.Error(), testDir) {
		t.Errorf("%s: %v", what, err)
	}
	after := files(t, fs)
	for name, content := range before {
		if now, ok := after[name]; !ok || !bytes.Equal(now, content) {
			t.Errorf("%s: refusing changed %s", what, name)
		}
	}
	return err
}

func TestMissingFile(t *testing.T) {
	payloads := randomPayloads(3, 30, 300)
	crashed, closed := populate(t, payloads)
	for _, m := range []image{crashed, closed} {
		for name := range m {
			err := wantWholeOrRefused(t, "without "+name, m.with(t, name, nil), payloads)
			if base := path.Base(name); base == checkpointName(0) || base == identityName {
				wantError(t, err, sqlerr.DataCorrupted, name)
			}
		}
	}
}

func TestDamageAfterClose(t *testing.T) {
	payloads := randomPayloads(4, 30, 300)
	_, closed := populate(t, payloads)
	random := rand.New(rand.NewPCG(4, 4))
	for _, name := range slices.Sorted(maps.Keys(closed)) {
		content := closed[name]
		used := len(bytes.TrimRight(content, "\x00"))
		for range min(used, 15) {
			at := random.IntN(used)
			flipped := slices.Clone(content)
			flipped[at] ^= 1 << random.IntN(8)
			for _, damage := range [][]byte{flipped, content[:at]} {
				err := wantWholeOrRefused(t, name, closed.with(t, name, damage), payloads)
				if path.Dir(name) == testDir {
					wantError(t, err, sqlerr.DataCorrupted, name)
				}
			}
		}
	}
}

func TestDamageInsideTheLogAfterACrash(t *testing.T) {
	payloads := randomPayloads(5, 90, 5000)
	crashed, _ := populate(t, payloads)
	for name, content := range crashed {
		if at := bytes.Index(content, payloads[65]); at >= 0 {
			content[at] ^= 1
			wantError(t, wantWholeOrRefused(t, name, crashed.with(t, name, content), payloads), sqlerr.DataCorrupted, "log")
			return
		}
	}
	t.Fatal("the payload is in no file")
}

func TestUnknownVersions(t *testing.T) {
	_, closed := populate(t, randomPayloads(6, 3, 10))
	for _, base := range []string{identityName, checkpointName(0)} {
		name := path.Join(testDir, base)
		content := slices.Clone(closed[name][:len(closed[name])-4])
		content[3] = 9
		content = binary.BigEndian.AppendUint32(content, crc32.Checksum(content, castagnoli))
		_, err := Open(on(closed.with(t, name, content)), new(list))
		wantError(t, err, sqlerr.FeatureNotSupported, name+" has format version 9")
	}

	config := on(vfs.NewMem())
	r, record := open(t, config, new(list)), startRecord(nil, link{})
	record[4] = 9
	must(t, r.raft.Apply(sealRecord(record), 0).Error())
	_ = r.Close()
	_, err := Open(config, new(list))
	wantError(t, err, sqlerr.FeatureNotSupported, "record of the log has format version 9")
}

func TestRecordFormat(t *testing.T) {
	record, rest := appendPiece(startRecord(nil, link{Claim: 0xc1, Sequence: 2}), []byte("abcde"), recordHeaderBytes+4)
	const want = "01" + "00000000000000c1" + "0000000000000002" + "05" + "616263"
	if got := hex.EncodeToString(sealRecord(record)[4:]); got != want || string(rest) != "de" {
		t.Errorf("record %s with %q left, want %s", got, rest, want)
	}
	record[len(record)-1]++
	_, _, err := parseRecord(record)
	wantError(t, err, sqlerr.DataCorrupted, "checksum")
}
