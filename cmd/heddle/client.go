package main

import (
	"context"
	"os"
	"time"

	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/shell"
	"github.com/heddledb/heddle/internal/terminal"
	"github.com/heddledb/heddle/internal/watch"
)

type clientFlags struct {
	Server string `short:"s" default:"${sqlAddress}" help:"Connect to this HOST:PORT, postgres:// URL or libpq string. PGUSER, PGPASSWORD and PGSSLMODE apply."`
}

type sqlCommand struct {
	clientFlags
	Command []string `short:"c" xor:"source" sep:"none" placeholder:"SQL" help:"Run these statements. May be repeated."`
	File    string   `short:"f" xor:"source" placeholder:"FILE" help:"Run the statements in this file; - is standard input."`
}

func (c *sqlCommand) Run() error {
	source, name := os.Stdin, "stdin"
	if c.File != "" && c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		source, name = file, c.File
	}
	conn, err := remote.Connect(context.Background(), c.Server)
	if err != nil {
		return err
	}
	defer conn.Close(context.Background())
	sh := shell.New(conn, os.Stdout, os.Stderr)
	switch {
	case len(c.Command) > 0:
		return sh.Commands(c.Command, os.Stdin)
	case terminal.Is(source) && terminal.Is(os.Stdout):
		return sh.Interact(source, os.Stdout)
	}
	return sh.Script(source, name)
}

type watchCommand struct {
	clientFlags
	Interval time.Duration `help:"Take the net change at most this often, such as 500ms, rather than every commit."`
	Query    string        `arg:"" help:"A query, or the name of a table or view."`
}

func (c *watchCommand) Validate() error { return notNegative("--interval", c.Interval) }

func (c *watchCommand) Run() error {
	query, err := watch.Parse(c.Query)
	if err != nil {
		return err
	}
	conn, err := remote.Connect(context.Background(), c.Server)
	if err != nil {
		return err
	}
	defer conn.Close(context.Background())
	return watch.Run(untilSignal(), conn, query, c.Interval, os.Stdout)
}
