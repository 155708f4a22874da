package main

import (
	"context"
	"errors"
	"os"

	"github.com/heddledb/heddle/internal/backup"
	"github.com/heddledb/heddle/internal/remote"
)

type backupCommand struct {
	clientFlags
	File string `arg:"" help:"The file to write. One that exists is replaced once the new one is whole."`
}

func (c *backupCommand) Run() error {
	conn, err := remote.Connect(context.Background(), c.Server)
	if err != nil {
		return err
	}
	defer conn.Close(context.Background())
	return backup.Take(untilSignal(), conn, c.File, os.Stderr)
}

type restoreCommand struct {
	Data string `default:"${dataDir}" placeholder:"DIR" help:"Make this directory, which must be new or empty (default ${dataDir})."`
	File string `arg:"" help:"The backup to read."`
}

func (c *restoreCommand) Validate() error {
	if c.Data == "" {
		return errors.New("--data cannot be empty")
	}
	return nil
}

func (c *restoreCommand) Run() error { return backup.Restore(untilSignal(), c.File, c.Data, os.Stderr) }
