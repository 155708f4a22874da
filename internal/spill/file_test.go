package spill

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestBlobsReadBackWhileSpaceIsReused(t *testing.T) {
	dir := t.TempDir()
	f := In(dir)
	defer f.Close()
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	var blobs [8]*Blob
	var want [8][]byte
	for n := range 200 {
		i := random.IntN(len(blobs))
		want[i] = make([]byte, random.IntN(4)*blockBytes+random.IntN(3))
		_, _ = source.Read(want[i])
		if blobs[i] = f.Put(want[i]); blobs[i].data != nil {
			t.Fatal("a blob stayed in memory")
		}
		if n%20 == 0 {
			runtime.GC()
		}
		for i, b := range blobs {
			if b == nil {
				continue
			}
			if got, err := b.Bytes(); err != nil || !bytes.Equal(got, want[i]) || b.Len() != len(got) {
				t.Fatalf("blob %d is wrong after %d puts: %v", i, n, err)
			}
		}
	}
	if names, err := os.ReadDir(dir); err != nil || len(names) > 0 {
		t.Errorf("the directory has %v, %v", names, err)
	}
}

func TestFileIsEmptiedWithItsLastBlob(t *testing.T) {
	f := In(t.TempDir())
	defer f.Close()
	var b Blob
	if err := f.write(&b, make([]byte, 3*blockBytes)); err != nil {
		t.Fatal(err)
	}
	f.release(b.blocks)
	if info, err := f.file.Stat(); err != nil || info.Size() != 0 {
		t.Errorf("the file is %+v, %v", info, err)
	}
}

func TestBlobsStayInMemoryWithoutADisk(t *testing.T) {
	closed := In(t.TempDir())
	if err := closed.Close(); err != nil {
		t.Fatal(err)
	}
	for _, f := range []*File{nil, closed, In(filepath.Join(t.TempDir(), "missing"))} {
		if got, err := f.Put([]byte("kept")).Bytes(); err != nil || string(got) != "kept" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestDamageIsReported(t *testing.T) {
	f := In(t.TempDir())
	b := f.Put([]byte("sound"))
	if _, err := f.file.WriteAt([]byte("r"), 0); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Bytes(); !sqlerr.Is(err, sqlerr.DataCorrupted) {
		t.Errorf("a damaged blob gave %v", err)
	}
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Bytes(); !sqlerr.Is(err, sqlerr.IOError) {
		t.Errorf("a closed file gave %v", err)
	}
}
