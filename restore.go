package heddle

import (
	"io"
	"os"
	"path/filepath"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Restore makes config.Dir, which must not exist, into the directory of a lone node that holds a backup. It is the command
// heddle restore for a database whose kept queries or indexes call the functions in config.Routines. A failure leaves
// nothing behind.
func Restore(config Config, backup io.Reader) error {
	dir := filepath.Clean(config.Dir)
	if _, err := os.Lstat(dir); err == nil {
		return public(sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s already exists", dir).
			WithHint("A restore overwrites nothing. Name a new directory in Config.Dir."))
	}
	stage, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+".unfinished-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	if err := session.RestoreWith(nativeFunctions(config.Routines), stage, backup); err != nil {
		return public(err)
	}
	return os.Rename(stage, dir)
}
