package monitor

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The defaults keep five days.
const (
	DefaultInterval = 10 * time.Second
	DefaultMaxBytes = 16 << 20
)

const (
	// leastInterval keeps the walk over all subscriptions, and the sync, to a small share of the time.
	leastInterval = 100 * time.Millisecond
	// leastBytes has room for the header and a hundred samples or so.
	leastBytes = 64 << 10
)

// ArchiveConfig says where samples are kept, how often they are taken, and how large the file may grow.
type ArchiveConfig struct {
	File     string        // empty for no archive
	Interval time.Duration // 0 is DefaultInterval
	MaxBytes int64         // 0 is DefaultMaxBytes
}

// Check fails if a setting is out of its range.
func (c ArchiveConfig) Check() error {
	if c.Interval != 0 && c.Interval < leastInterval {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the interval between samples of statistics must be at least %v", leastInterval)
	}
	if c.MaxBytes != 0 && c.MaxBytes < leastBytes {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the size of the archive of statistics must be at least %d KB", leastBytes>>10)
	}
	return nil
}

// Archive writes samples over the oldest in a file, for one goroutine at a time.
type Archive struct {
	ArchiveConfig
	ring *ring // nil until there is a sound file
}

// OpenArchive goes on with a file, if there is one. It refuses any that holds something else. It writes nothing, so that a
// node starts on a full disk.
func OpenArchive(config ArchiveConfig) (*Archive, error) {
	config.Interval, config.MaxBytes = cmp.Or(config.Interval, DefaultInterval), cmp.Or(config.MaxBytes, DefaultMaxBytes)
	r, err := openRing(config.File, os.O_RDWR)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(config.File))
	}
	if err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
		return nil, fileError(err)
	}
	return &Archive{config, r}, nil
}

// fileError gives an error of the system its SQLSTATE.
func fileError(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return sqlerr.New(sqlerr.IOError, "cannot use the archive of statistics: %v", cause)
	}
	return err
}

// Append returns once a sample is durable.
func (a *Archive) Append(s Sample) error {
	if wanted := newRing(s.Names, a.MaxBytes); a.ring == nil || a.ring.slots != wanted.slots || !slices.Equal(a.ring.names, s.Names) {
		if err := a.replace(wanted); err != nil {
			return err
		}
	}
	return cmp.Or(a.ring.write(s.Time, s.Values), a.ring.file.Sync())
}

// replace makes the file anew, with as much of the old one as fits: the size has been set otherwise, or a release has
// other statistics.
func (a *Archive) replace(r *ring) (err error) {
	temporary := a.File + ".tmp"
	if r.file, err = os.Create(temporary); err != nil {
		return err
	}
	if _, err = r.file.Write(r.header()); err == nil && a.ring != nil {
		values := make([]float64, len(r.names))
		err = a.ring.each(func(old Sample) error {
			for i, name := range r.names {
				values[i] = old.Value(name)
			}
			return r.write(old.Time, values)
		})
	}
	if err := cmp.Or(err, r.file.Sync(), r.file.Close()); err != nil {
		return errors.Join(err, os.Remove(temporary))
	}
	// Windows renames no file that is open, nor over one. Whichever file is there afterwards is gone on with.
	err = cmp.Or(a.Close(), os.Rename(temporary, a.File))
	reopened, failure := openRing(a.File, os.O_RDWR)
	a.ring = reopened
	return cmp.Or(err, failure)
}

// Close releases the file.
func (a *Archive) Close() error {
	if a.ring == nil {
		return nil
	}
	return a.ring.file.Close()
}

// Value returns that of a statistic, or NaN.
func (s Sample) Value(name string) float64 {
	if i := slices.Index(s.Names, name); i >= 0 {
		return s.Values[i]
	}
	return math.NaN()
}

// ReadArchive passes yield the samples in a file, oldest first, whether or not a node is writing it. It reuses their values.
func ReadArchive(path string, yield func(Sample) error) error {
	r, err := openRing(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer r.file.Close()
	return r.each(yield)
}
