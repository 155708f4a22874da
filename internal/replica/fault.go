package replica

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// fuse holds the first failure. Once it is blown nothing more reaches the disk or the machine, so the directory
// is as a crash at that moment would have left it, and the ordinary recovery applies.
type fuse struct {
	cause  atomic.Pointer[sqlerr.Error]
	logger atomic.Pointer[slog.Logger] // nil while opening, when the caller gets the error instead
	blown  signal
}

// blow records a failure, unless there was one before, and returns the first.
func (f *fuse) blow(err error) error {
	cause := sqlerr.From(err)
	if logger := f.logger.Load(); f.cause.CompareAndSwap(nil, cause) && logger != nil {
		logger.Error("writes are refused until the database is opened again", "error", cause, "detail", cause.Detail)
	}
	f.blown.fire()
	return f.cause.Load()
}

func (f *fuse) err() error {
	if cause := f.cause.Load(); cause != nil {
		return cause
	}
	return nil
}

// contain turns a panic in run into an error.
func contain(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = sqlerr.New(sqlerr.InternalError, "panic: %v", cause).WithDetail("%s", debug.Stack())
		}
	}()
	return run()
}

// diskError gives an error of the file system its SQLSTATE. One that has a SQLSTATE keeps it, and nil stays nil.
func diskError(err error) error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*sqlerr.Error](err); ok {
		return coded
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return sqlerr.New(sqlerr.DiskFull, "the disk is full: %v", err).WithHint("Free some space.")
	}
	return sqlerr.New(sqlerr.IOError, "could not use the data directory: %v", err)
}

// damaged returns the error for stored data that is not what was written.
func damaged(format string, args ...any) error {
	return sqlerr.New(sqlerr.DataCorrupted, format, args...).WithHint("Restore the data directory from a copy.")
}

func unknownVersion(what string, found, known uint32) error {
	return sqlerr.New(sqlerr.FeatureNotSupported, "%s has format version %d, but this Heddle reads version %d",
		what, found, known).WithHint("Use the release of Heddle that wrote it, or a later one.")
}
