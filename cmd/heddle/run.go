package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/heddledb/heddle/internal/backtest"
	"github.com/heddledb/heddle/internal/ingest"
)

type runCommand struct {
	Script  string    `arg:"" placeholder:"RULES.sql" help:"The streams, tables and rules."`
	Input   []setting `short:"i" sep:"none" placeholder:"NAME=FILE" help:"Read a stream or table from CSV, JSON or XML; - is standard input. May be repeated."`
	Time    []setting `sep:"none" placeholder:"NAME=COLUMN" help:"Replay a stream by this column."`
	Until   string    `placeholder:"TIME" help:"End at this time, or this long after the last event, such as 15m."`
	Only    []string  `placeholder:"RULE" help:"Print the matches of these rules alone."`
	Dates   string    `group:"Reading files" enum:",day-first,month-first" default:"" placeholder:"ORDER" help:"How 01/02/2026 is meant: day-first or month-first."`
	Decimal string    `group:"Reading files" enum:",point,comma" default:"" placeholder:"MARK" help:"The decimal mark: point or comma."`
	Epoch   string    `group:"Reading files" enum:",s,ms,us,ns" default:"" placeholder:"UNIT" help:"The unit of times that count from 1970: s, ms, us or ns."`
	Element []setting `group:"Reading files" sep:"none" placeholder:"NAME=ELEMENT" help:"The XML element of each record, if not every child of the root is one."`

	AllowMissing bool `group:"Reading files" help:"Read columns that a file lacks as NULL."`
}

// interruptedStatus is what a shell reports for a program that Ctrl-C has ended.
const interruptedStatus = 130

func (c *runCommand) Run() error {
	signal.Ignore(syscall.SIGPIPE)
	err := backtest.Run(untilSignal(), backtest.Config{
		Script: c.Script, Inputs: settings(c.Input), Times: settings(c.Time), Elements: settings(c.Element),
		Until: c.Until, Only: c.Only, Stdin: os.Stdin, Matches: os.Stdout, Status: os.Stderr,
		Reading: ingest.Options{
			Dates: ingest.DateOrders[c.Dates], Decimal: ingest.DecimalMarks[c.Decimal], Epoch: ingest.EpochUnits[c.Epoch],
			AllowMissing: c.AllowMissing,
		},
	})
	if errors.Is(err, context.Canceled) {
		os.Exit(interruptedStatus)
	} else if errors.Is(err, syscall.EPIPE) { // the reader has all that it wants
		return nil
	}
	return err
}

// setting is NAME=VALUE.
type setting backtest.Setting

func (s *setting) UnmarshalText(text []byte) error {
	if s.Name, s.Value, _ = strings.Cut(string(text), "="); s.Name == "" || s.Value == "" {
		return fmt.Errorf("%q must be the name of a stream or table, then =, then a value", text)
	}
	return nil
}

func settings(flags []setting) (list []backtest.Setting) {
	for _, s := range flags {
		list = append(list, backtest.Setting(s))
	}
	return list
}
