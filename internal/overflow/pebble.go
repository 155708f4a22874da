package overflow

import (
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// blockBytes is the least that a read fetches.
	blockBytes = 2 << 10
	// cacheBuffers leaves room for the keys and the indexes of files, without which a read takes several.
	cacheBuffers = 8
	// garbageRatio is the share of the files of values that may be dead before the worst are rewritten.
	garbageRatio = 0.4
	// manifestBytes bounds the list of files, which is in memory.
	manifestBytes = 1 << 20
	openFiles     = 1000
	// retryPause keeps Pebble from trying a failing disk as fast as it can.
	retryPause = 20 * time.Millisecond
)

// options keep values in files of their own, so that compactions move only keys. Keys are written in order and once, but
// deleted in any, so every compaction spans them all.
func (s *Store) options() *pebble.Options {
	options := &pebble.Options{
		FS:                          splitFS{vfs.NewMem(), s.config.FS},
		Logger:                      pebbleLogger{s.config.Logger},
		FormatMajorVersion:          pebble.FormatValueSeparation,
		DisableWAL:                  true,
		MemTableSize:                uint64(s.config.BufferBytes) * 5 / 4,       // with room for keys
		CacheSize:                   cacheBuffers * int64(s.config.BufferBytes), // of which the memtables take their share
		MemTableStopWritesThreshold: math.MaxInt32,
		L0StopWritesThreshold:       math.MaxInt32,
		FlushSplitBytes:             math.MaxInt64 / 2,
		MaxManifestFileSize:         manifestBytes,
		MaxOpenFiles:                openFiles,
		EventListener: &pebble.EventListener{
			BackgroundError: s.failed,
			DataCorruption:  func(pebble.DataCorruptionInfo) {}, // whoever met it gets an error; the default ends the process
		},
	}
	options.Levels[0].BlockSize, options.Levels[0].FilterPolicy = blockBytes, bloom.FilterPolicy(10)
	for level := range options.TargetFileSizes { // one file for each flush, so that there are few to keep open
		options.TargetFileSizes[level] = 2 * int64(s.config.BufferBytes)
	}
	options.Experimental.ReadSamplingMultiplier = -1
	options.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: 1, MaxBlobReferenceDepth: math.MaxInt32, TargetGarbageRatio: garbageRatio,
		}
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	return options
}

// failed hears of a flush or a compaction that has failed.
func (s *Store) failed(err error) {
	s.report("the disk that rows overflow to is failing", err)
	select {
	case s.failures <- err:
	default:
	}
	time.Sleep(retryPause)
}

// pebbleLogger passes on only what Pebble would end the process for. Its other messages are about its routine.
type pebbleLogger struct{ *slog.Logger }

func (pebbleLogger) Infof(string, ...any)  {}
func (pebbleLogger) Errorf(string, ...any) {}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.Error("the store that rows overflow to has failed", "error", fmt.Sprintf(format, args...))
}
