// Package backup owns "heddle backup" and "heddle restore": their files, which appear whole or not at all, and what
// they tell of their progress.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/archive"
	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/script"
)

var errInterrupted = errors.New("interrupted, and nothing was kept")

// Take writes a backup of a server to a file, which it replaces only once the new one is checked and synced.
func Take(ctx context.Context, conn *pgconn.PgConn, name string, status io.Writer) error {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; for a pipe, use heddle sql -c 'BACKUP TO STDOUT'", name)
	}
	file, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".*.partial") // only its owner may read it
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()

	received := newProgress(ctx, status, "received", 0)
	defer received.clear()
	_, err = conn.CopyTo(ctx, io.MultiWriter(file, received), "BACKUP TO STDOUT")
	if ctx.Err() != nil {
		return errInterrupted
	} else if _, ofFile := errors.AsType[*os.PathError](err); ofFile {
		return err
	} else if err != nil {
		return remote.Failure(script.Statement{}, err)
	}
	checked := newProgress(ctx, status, "checked", received.bytes)
	defer checked.clear()
	err = check(io.TeeReader(io.NewSectionReader(file, 0, received.bytes), checked))
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return err
	}
	if err := syncDirectory(filepath.Dir(name)); err != nil {
		return err
	}
	checked.clear()
	received.finish("backed up", name)
	return nil
}

func check(backup io.Reader) error {
	contents, err := archive.NewReader(backup)
	if err == nil {
		_, err = io.Copy(io.Discard, contents)
	}
	return err
}

func syncDirectory(name string) error {
	dir, err := vfs.Default.OpenDir(name) // whose Sync does nothing on Windows, which has none for directories
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}
