// Heddle is a database that pushes a query's changes as its data changes. This command is its server, its shell
// and its demonstration. It holds flags and wiring only.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/heddledb/heddle/internal/pgwire"
	"github.com/heddledb/heddle/internal/server"
	"github.com/heddledb/heddle/internal/terminal"
)

const (
	defaultSQLAddress  = "127.0.0.1:30303"
	defaultHTTPAddress = "127.0.0.1:30380"
	defaultDataDir     = "./heddle-data"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run a server."`
	SQL     sqlCommand     `cmd:"" help:"Run SQL on a server: typed, or from -c, -f or standard input."`
	Watch   watchCommand   `cmd:"" help:"Follow a query: a live table on a terminal, JSON Lines in a pipe."`
	Run     runCommand     `cmd:"" help:"Replay files of events through rules, with no server, and print the matches."`
	Stats   statsCommand   `cmd:"" help:"Print a server's statistics: the present ones, or the past from its archive."`
	Backup  backupCommand  `cmd:"" help:"Copy all that a running server holds, as of one instant, to a file."`
	Restore restoreCommand `cmd:"" help:"Make a new data directory from a backup."`
	Remove  removeCommand  `cmd:"" help:"Take a node out of its cluster."`
	Recover recoverCommand `cmd:"" help:"Make one survivor the whole cluster, after a majority is lost for good."`
	Demo    demoCommand    `cmd:"" help:"Show 100 live queries over 1,000 trades a second."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(new(commands),
		kong.Name("heddle"),
		kong.Description("A database that speaks PostgreSQL's protocol and pushes a query's changes as the data changes."),
		kong.DefaultEnvars("HEDDLE"),
		kong.Vars{
			"sqlAddress": defaultSQLAddress, "httpAddress": defaultHTTPAddress, "dataDir": defaultDataDir,
			"maxConnections": fmt.Sprint(pgwire.DefaultMaxConnections),
		},
	)
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "heddle: error:", terminal.EscapeLines(server.Explain(err)))
		os.Exit(1)
	}
}

// untilSignal returns a context that SIGINT or SIGTERM ends. A second signal ends the process at once.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}
