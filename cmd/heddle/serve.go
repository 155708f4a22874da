package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/docker/go-units"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/demo"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/server"
)

type serveCommand struct {
	Data           string `placeholder:"DIR" help:"Keep the data in this directory (default ${dataDir})."`
	Memory         bool   `help:"Keep the data in memory only."`
	Listen         string `default:"${sqlAddress}" help:"Speak the PostgreSQL protocol here. Beyond loopback, a role must have a password."`
	HTTP           string `default:"${httpAddress}" help:"Speak HTTP here, under the same rule."`
	Clock          string `default:"wall" enum:"wall,manual" help:"wall, or manual to move time only by ADVANCE CLOCK."`
	Init           string `placeholder:"FILE.sql" help:"Run this file first, in one transaction, unless it was the last one run."`
	MaxMemory      size   `placeholder:"SIZE" help:"Refuse work rather than use more memory than this, such as 512MB."`
	MaxConnections int    `default:"${maxConnections}" help:"Refuse clients beyond this number."`
	Partitions     int    `default:"8" help:"Spread partitioned tables and streams over so many. The first such fixes the number."`
	Site           string `placeholder:"NAME" help:"Go by this name on links to other sites. All nodes of a cluster have the same."`
	monitorFlags
	securityFlags
	clusterFlags
}

func (c *serveCommand) Validate() error {
	switch {
	case c.Memory && c.Data != "":
		return errors.New("--memory cannot go with --data or HEDDLE_DATA")
	case c.MaxConnections < 1:
		return errors.New("--max-connections must be at least 1")
	case c.Partitions < 1 || c.Partitions > catalog.MaxPartitions:
		return fmt.Errorf("--partitions must be from 1 to %d", catalog.MaxPartitions)
	}
	return nil
}

func (c *serveCommand) Run() error {
	cluster, err := c.cluster()
	if err != nil {
		return err
	}
	database := heddle.Config{
		MaxMemoryBytes: int64(c.MaxMemory), MaxConnections: c.MaxConnections, ManualClock: c.Clock == "manual",
		Cluster: cluster, Name: c.Name, Zone: c.Zone, Partitions: c.Partitions, Site: c.Site,
	}
	if !c.Memory {
		database.Dir = cmp.Or(c.Data, defaultDataDir)
	}
	c.monitor(&database)
	config := server.Config{Database: database, SQLAddress: c.Listen, HTTPAddress: c.HTTP, InitFile: c.Init}
	if err := c.secure(&config); err != nil {
		return err
	}
	ctx := untilSignal()
	if database.MaxMemoryBytes > 0 {
		go memory.Pace(ctx, database.MaxMemoryBytes)
	} else { // recovery makes little garbage, so frequent collections would only slow it
		config.Opened = func() { go memory.Pace(ctx, 0) }
	}
	return server.Run(ctx, config, os.Stdout)
}

// size is a number of bytes. As in PostgreSQL, a kilobyte is 1,024 of them.
type size int64

// leastMemory is about what an empty server needs. A smaller limit has surely lost its unit.
const leastMemory = 32 << 20

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := units.RAMInBytes(string(text))
	if err != nil || bytes != 0 && bytes < leastMemory {
		return fmt.Errorf("%q is not a size of %dMB or more, such as 512MB or 4GB", text, leastMemory>>20)
	}
	*s = size(bytes)
	return nil
}

type demoCommand struct {
	Duration time.Duration `help:"Stop after this time, such as 5s, rather than at Ctrl-C."`
	Listen   string        `default:"${sqlAddress}" help:"Speak the PostgreSQL protocol here, or on a free port if this one is taken."`
	HTTP     string        `default:"${httpAddress}" help:"Serve the console here, or on a free port if this one is taken."`
	Nodes    int           `default:"1" enum:"1,3" help:"3 shows a cluster instead, on free ports, with a key that kills the owner."`
}

func (c *demoCommand) Validate() error { return notNegative("--duration", c.Duration) }

func (c *demoCommand) Run() error {
	if c.Nodes > 1 {
		return demo.RunCluster(untilSignal(), c.Nodes, c.Duration, os.Stdin, os.Stdout)
	}
	return demo.Run(untilSignal(), c.Listen, c.HTTP, c.Duration, os.Stdout)
}

func notNegative(flag string, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("%s cannot be negative", flag)
	}
	return nil
}

type versionCommand struct{}

func (versionCommand) Run() error {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(build.Main.Version, version)
	}
	_, err := fmt.Printf("heddle %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
