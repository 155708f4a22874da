package transcript

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/heddledb/heddle/internal/session"
)

// Each folder in testdata/stored has a data directory that an earlier release wrote by running made.txt,
// and a script that reads it. The directories are never rewritten: to pin a new format, add a folder with
// the two scripts and run -update.
func TestEarlierDataDirectoriesOpen(t *testing.T) {
	t.Parallel()
	folders, err := filepath.Glob("testdata/stored/*")
	if err != nil || len(folders) == 0 {
		t.Fatal("no data directories", err)
	}
	for _, folder := range folders {
		archive := filepath.Join(folder, "data.zip")
		if _, err := os.Stat(archive); err != nil && *update {
			dir := t.TempDir()
			t.Run("make", func(t *testing.T) { checkIn(t, dir, filepath.Join(folder, "made.txt")) })
			pack(t, dir, archive)
		}
		t.Run(filepath.Base(folder), func(t *testing.T) {
			data, err := zip.OpenReader(archive)
			must(t, err)
			defer data.Close()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, data))
			checkIn(t, dir, filepath.Join(folder, "read.txt"))
		})
	}
}

func pack(t *testing.T, dir, archive string) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	must(t, w.AddFS(os.DirFS(dir)))
	must(t, w.Close())
	must(t, os.WriteFile(archive, packed.Bytes(), 0o644))
}

func checkIn(t *testing.T, dir, script string) {
	checkTranscript(t, script, false, func(t *testing.T, _ bool) database {
		e := &embedded{t: t, config: session.Config{ManualClock: true}}
		e.config.Storage.Dir = dir
		e.open()
		t.Cleanup(e.close)
		return e
	})
}
