package transcript

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/session"
)

var release = flag.String("release", "", "store what this build writes in testdata/stored, under this version")

// In testdata/stored/scripts, NAME.made.txt leaves work unfinished and NAME.txt carries on with it. Each release has a folder
// with a copy of NAME.txt, and in NAME.zip what that release wrote: a data directory, its backup, and a far side's directory.
// Once a release is out, its zips are never written again.

func TestStoredByThisBuild(t *testing.T) {
	t.Parallel()
	eachFile(t, "scripts/*", ".made.txt", func(t *testing.T, base string) {
		dir := t.TempDir()
		t.Run("made", func(t *testing.T) {
			var sites *twoSites
			checkTranscript(t, base+".made.txt", false, func(t *testing.T, _ bool) database {
				sites = openTwoSites(t, dir)
				return sites
			})
			must(t, os.WriteFile(filepath.Join(dir, "backup"), sites.backup().Bytes(), 0o600))
		})
		var packed bytes.Buffer
		w := zip.NewWriter(&packed)
		must(t, w.AddFS(os.DirFS(dir)))
		must(t, w.Close())
		if carryOn(t, base+".txt", packed.Bytes()); *release != "" && !t.Failed() {
			script, err := os.ReadFile(base + ".txt")
			must(t, err)
			into := filepath.Join("testdata/stored", *release, filepath.Base(base))
			must(t, os.MkdirAll(filepath.Dir(into), 0o755))
			must(t, os.WriteFile(into+".txt", script, 0o644))
			must(t, os.WriteFile(into+".zip", packed.Bytes(), 0o644))
		}
	})
}

func TestStoredByEachRelease(t *testing.T) {
	t.Parallel()
	eachFile(t, "v*/*", ".zip", func(t *testing.T, base string) {
		packed, err := os.ReadFile(base + ".zip")
		must(t, err)
		carryOn(t, base+".txt", packed)
	})
}

func eachFile(t *testing.T, pattern, suffix string, test func(t *testing.T, base string)) {
	const root = "testdata/stored/"
	paths, err := filepath.Glob(root + pattern + suffix)
	if err != nil || len(paths) == 0 {
		t.Fatal("there is no", pattern+suffix, err)
	}
	for _, path := range paths {
		base := strings.TrimSuffix(path, suffix)
		t.Run(strings.TrimPrefix(base, root), func(t *testing.T) {
			t.Parallel()
			test(t, base)
		})
	}
}

// carryOn runs a script on a copy of a stored directory, and again on one that is restored from its backup.
func carryOn(t *testing.T, script string, packed []byte) {
	files, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	must(t, err)
	for _, from := range []string{"directory", "backup"} {
		t.Run(from, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, files))
			if from == "backup" {
				backup, err := files.Open("backup")
				must(t, err)
				must(t, os.RemoveAll(filepath.Join(dir, "near")))
				must(t, session.Restore(filepath.Join(dir, "near"), backup))
			}
			checkTranscript(t, script, false, func(t *testing.T, _ bool) database { return openTwoSites(t, dir) })
		})
	}
}
