package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// stageName is where a data directory is built, inside the one that it becomes: that may be a mount point, which cannot
// be renamed. While it is there, a server refuses the directory, and so does another restore.
const stageName = "unfinished-restore"

// Restore makes a data directory from a backup. The directory must be missing or empty, and a failure leaves it so.
func Restore(ctx context.Context, name, dir string, status io.Writer) (err error) {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })() // it may be a pipe that has stalled
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := refuseUsed(dir); err != nil {
		return err
	}

	var made created
	defer func() {
		if err != nil {
			made.remove()
		}
	}()
	stage := filepath.Join(dir, stageName)
	if err := made.directory(stage); err != nil {
		return err
	}
	made.whole = append(made.whole, stage)
	read := newProgress(ctx, status, "loaded", info.Size())
	defer read.clear()
	if err := session.Restore(stage, io.TeeReader(file, read)); ctx.Err() != nil {
		return errInterrupted
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := made.unstage(stage); err != nil {
		return err
	}
	read.finish("restored", dir)
	return nil
}

func refuseUsed(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s is not empty: it holds %q", dir, entry.Name()).
				WithHint("A restore overwrites nothing. Name a new or empty directory with --data.")
		}
	}
	return nil
}

// created is what a restore has made, and takes away if it fails.
type created struct {
	directories []string // outermost first; each is removed only if it is empty
	whole       []string // removed with all that they hold
}

// directory makes a directory, which must be new, and any parents that it lacks.
func (c *created) directory(name string) error {
	parent := filepath.Dir(name)
	if _, err := os.Stat(parent); errors.Is(err, os.ErrNotExist) && parent != name {
		if err := c.directory(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(name, 0o700); err != nil {
		return err
	}
	c.directories = append(c.directories, name)
	return syncDirectory(parent)
}

// unstage moves the files up. The one that makes a data directory of them goes last, once the others are there for good.
func (c *created) unstage(stage string) error {
	entries, err := os.ReadDir(stage)
	if err != nil {
		return err
	}
	dir := filepath.Dir(stage)
	move := func(name string) error {
		c.whole = append(c.whole, filepath.Join(dir, name))
		if err := os.Rename(filepath.Join(stage, name), filepath.Join(dir, name)); err != nil {
			return err
		}
		return syncDirectory(dir)
	}
	for _, entry := range entries {
		if entry.Name() != replica.IdentityName {
			if err := move(entry.Name()); err != nil {
				return err
			}
		}
	}
	if err := move(replica.IdentityName); err != nil {
		return err
	}
	return os.Remove(stage)
}

// remove does what it can: the failure that led here is the one to tell of.
func (c *created) remove() {
	for _, name := range slices.Backward(c.whole) {
		_ = os.RemoveAll(name)
	}
	for _, name := range slices.Backward(c.directories) {
		_ = os.Remove(name)
	}
}
