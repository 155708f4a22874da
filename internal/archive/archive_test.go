package archive

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func write(t *testing.T, contents []byte) []byte {
	var file bytes.Buffer
	if n, err := Write(&file, bytes.NewReader(contents)); err != nil || n != int64(file.Len()) {
		t.Fatal(n, err)
	}
	return file.Bytes()
}

func read(file []byte) ([]byte, error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// sealed joins parts, each followed by the sum of those so far.
func sealed(parts ...string) (file []byte) {
	for i, part := range parts {
		sum := crc32.Checksum([]byte(strings.Join(parts[:i+1], "")), crc32.MakeTable(crc32.Castagnoli))
		file = binary.BigEndian.AppendUint32(append(file, part...), sum)
	}
	return file
}

func TestFormat(t *testing.T) {
	want := sealed("HEDDLE BACKUP\n\x00\x00\x00\x01", "\x00\x00\x00\x04wool", "\x00\x00\x00\x00")
	if got := write(t, []byte("wool")); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := read(sealed("HEDDLE BACKUP\n\x00\x00\x00\x02")); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Error(err)
	}
}

func TestRoundTrip(t *testing.T) {
	for _, size := range []int{0, 1, blockBytes, 3*blockBytes + 1} {
		contents := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(contents)
		if got, err := read(write(t, contents)); err != nil || !bytes.Equal(got, contents) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
}

func TestEveryFaultIsFound(t *testing.T) {
	refused := func(file []byte, text string) {
		t.Helper()
		if _, err := read(file); err == nil || sqlerr.From(err).Code != sqlerr.DataCorrupted || !strings.Contains(err.Error(), text) {
			t.Errorf("%.60q: got %v, want %q", file, err, text)
		}
	}
	file := write(t, []byte("warp and weft"))
	for i := range file {
		refused(file[:i], "truncated")
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[i] ^= 1 << bit
			refused(flipped, "backup")
		}
	}
	refused(append(file, 0), "follows its end")
	refused([]byte("CREATE TABLE"), "not a Heddle backup")

	file = write(t, make([]byte, 2*blockBytes))
	head := len(magic) + 2*numberBytes
	refused(slices.Delete(file, head, head+blockBytes+2*numberBytes), "checksum")
}
