package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// peerFlags say how to reach the nodes of a cluster.
type peerFlags struct {
	Join              []string `group:"Cluster" placeholder:"HOST:PORT" help:"The --cluster-listen addresses of the first members."`
	ClusterSecretFile string   `group:"Cluster" placeholder:"FILE" help:"The file with the secret that all nodes share."`
}

// secret leaves out the space around it, so that it does not matter how each copy of the file ends.
func (f *peerFlags) secret() ([]byte, error) {
	if f.ClusterSecretFile == "" {
		return nil, errors.New("a cluster needs --cluster-secret-file; make one with: head -c 32 /dev/urandom | base64")
	}
	file, err := os.Open(f.ClusterSecretFile)
	if err != nil {
		return nil, fmt.Errorf("--cluster-secret-file: %w", errors.Unwrap(err)) // the name may be the secret itself
	}
	defer file.Close()
	secret, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if err != nil {
		return nil, fmt.Errorf("--cluster-secret-file: %w", err)
	} else if len(secret) > maxSecretBytes {
		return nil, fmt.Errorf("--cluster-secret-file: the file is longer than %d bytes", maxSecretBytes)
	}
	return bytes.TrimSpace(secret), nil
}

type clusterFlags struct {
	Name             string `group:"Cluster" help:"This node's name (default: its cluster address)."`
	ClusterListen    string `group:"Cluster" placeholder:"HOST:PORT" help:"Be a node of a cluster, and talk to the others here."`
	ClusterAdvertise string `group:"Cluster" placeholder:"HOST:PORT" help:"Where the others reach that port, if not at --cluster-listen."`
	peerFlags
	Copies    int           `group:"Cluster" default:"3" help:"How many nodes vote in each partition. A commit waits for most of those."`
	Zone      string        `group:"Cluster" help:"What this node may fail together with, such as a rack. Copies avoid sharing one."`
	LostAfter time.Duration `group:"Cluster" default:"20s" help:"Copy a node's partitions to others once it has been down so long."`
}

// cluster returns nil for a lone server.
func (f *clusterFlags) cluster() (*heddle.Cluster, error) {
	switch {
	case f.Copies < 1:
		return nil, errors.New("--copies must be at least 1")
	case f.LostAfter <= 0:
		return nil, errors.New("--lost-after must be more than 0")
	case f.ClusterListen == "" && (len(f.Join) > 0 || f.ClusterSecretFile != "" || f.ClusterAdvertise != ""):
		return nil, errors.New("a node of a cluster needs --cluster-listen")
	case f.ClusterListen == "":
		return nil, nil
	}
	secret, err := f.secret()
	return &heddle.Cluster{
		Listen: f.ClusterListen, Advertise: f.ClusterAdvertise, Join: f.Join, Secret: secret, Copies: f.Copies, LostAfter: f.LostAfter,
	}, err
}

type removeCommand struct {
	Node string `arg:"" help:"The node's name, as in heddle.nodes."`
	peerFlags
}

func (c *removeCommand) Validate() error {
	if len(c.Join) == 0 {
		return errors.New("--join must give the cluster address of a running node")
	}
	return nil
}

func (c *removeCommand) Run() error {
	secret, err := c.secret()
	if err == nil {
		err = replica.Cluster{Join: c.Join, Secret: secret}.Remove(untilSignal(), c.Node)
	}
	if err == nil {
		_, err = fmt.Println("removed", c.Node)
	}
	return err
}

type recoverCommand struct {
	Data  string `default:"${dataDir}" placeholder:"DIR" help:"The data directory of the survivor, which must be stopped."`
	Force bool   `env:"-" help:"Accept that commits which only the other nodes have are lost."`
}

func (c *recoverCommand) Validate() error {
	if !c.Force {
		return errors.New("recovery loses the commits that this node lacks; stop the other nodes for good, and add --force")
	}
	return nil
}

func (c *recoverCommand) Run() error {
	lost, err := session.Recover(replica.Config{Dir: c.Data})
	if err != nil {
		return err
	}
	fmt.Printf("%s is now the only member of its cluster.\n", c.Data)
	if len(lost.Partitions) > 0 {
		fmt.Printf("It had no copy of these partitions, which are now empty: %s\n", strings.Trim(fmt.Sprint(lost.Partitions), "[]"))
	}
	if len(lost.Nodes) > 0 {
		fmt.Printf("To join it again, these must start with empty directories: %s\n", strings.Join(lost.Nodes, ", "))
	}
	return nil
}
