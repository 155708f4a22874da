package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/docker/go-units"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/stats"
)

type monitorFlags struct {
	LogLevel           string        `default:"info" enum:"debug,info,warn,error" help:"Log from this level up: debug, info, warn or error."`
	StatisticsFile     string        `placeholder:"FILE" help:"Archive statistics here. By default that is in the data directory, if there is one."`
	StatisticsInterval time.Duration `default:"10s" help:"Archive a sample this often; 0 is never."`
	StatisticsSize     fileSize      `default:"16MB" help:"Write over the oldest samples at this size."`
}

// monitor sets up the log and the archive of a database whose directory is settled.
func (f *monitorFlags) monitor(database *heddle.Config) {
	database.LogLevel = new(slog.LevelVar)
	_ = database.LogLevel.UnmarshalText([]byte(f.LogLevel)) // it is one of the enum
	database.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: database.LogLevel}))

	file := f.StatisticsFile
	if file == "" && database.Dir != "" {
		file = filepath.Join(database.Dir, replica.StatisticsName)
	}
	if f.StatisticsInterval != 0 {
		database.Statistics = heddle.StatisticsArchive{File: file, Interval: f.StatisticsInterval, MaxBytes: int64(f.StatisticsSize)}
	}
}

type fileSize int64

func (s *fileSize) UnmarshalText(text []byte) error {
	bytes, err := units.RAMInBytes(string(text))
	if err != nil || bytes <= 0 {
		return fmt.Errorf("%q is not a size, such as 16MB", text)
	}
	*s = fileSize(bytes)
	return nil
}

type statsCommand struct {
	clientFlags
	Archive string        `placeholder:"FILE" help:"Read this archive, and ask no server."`
	Since   time.Duration `help:"Show the archive's samples of this last stretch, such as 1h, rather than the present."`
	Names   []string      `arg:"" optional:"" help:"Statistics, in which * stands for anything. Their past is shown sample by sample."`
}

func (c *statsCommand) Validate() error { return notNegative("--since", c.Since) }

func (c *statsCommand) Run() error {
	ctx, since := context.Background(), time.Time{}
	if c.Since > 0 {
		since = time.Now().Add(-c.Since)
	}
	if c.Archive != "" {
		return stats.Past(stats.InFile(c.Archive, since), c.Names, os.Stdout)
	}
	conn, err := remote.Connect(ctx, c.Server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if c.Since > 0 {
		return stats.Past(stats.OnServer(ctx, conn, since), c.Names, os.Stdout)
	}
	return stats.Present(ctx, conn, c.Names, os.Stdout)
}
