package engine

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// Node is a member of the cluster, as this one last heard.
type Node struct {
	Name, SQLAddress, State, Zone string
	Voter, Owner, Self            bool
}

// PartitionStatus is a row of heddle.partitions. Nodes are given by name.
type PartitionStatus struct {
	Owner            string
	Replicas         []string
	Rows             int64
	State, Placement string
}

// The states of a partition.
const (
	Settled     = "settled"
	Moving      = "moving"
	Unavailable = "unavailable"
)

// The views of the cluster.
const (
	nodesID      catalog.ID = 200
	partitionsID catalog.ID = 202
)

var (
	nodeColumns = []catalog.Column{
		column("name", value.Text), column("sql_addr", value.Text), column("state", value.Text),
		column("voter", value.Bool), column("self", value.Bool), column("zone", value.Text),
	}
	partitionColumns = []catalog.Column{
		column("id", value.Int4), column("owner", value.Text),
		{Name: "replicas", Type: value.Text.Type().ArrayOf()}, column("rows", value.Int8),
		column("state", value.Text), column("placement", value.Text),
	}
)

// OfCluster reports whether a relation is a view of the cluster, and so worth reading however far behind the log is.
func OfCluster(id catalog.ID) bool { return id == nodesID || id == partitionsID || id == statisticsID }

// NodesChanged tells those who watch the cluster, without waiting for the next Sweep.
func (e *Engine) NodesChanged() {
	e.Refresh(nodesID)
	e.Refresh(partitionsID)
}

func (e *Engine) nodes() []Node {
	if e.config.Nodes == nil {
		return nil
	}
	return e.config.Nodes()
}

func textOrNull(text string) value.Value {
	if text == "" {
		return value.Null
	}
	return value.String(text)
}

func (e *Engine) nodeRows() (rows []value.Row) {
	for _, n := range e.nodes() {
		rows = append(rows, value.Pack(
			value.String(n.Name), textOrNull(n.SQLAddress), value.String(n.State), value.Boolean(n.Voter), value.Boolean(n.Self),
			textOrNull(n.Zone)))
	}
	return rows
}

func (e *Engine) partitionRows() (rows []value.Row) {
	first := PartitionStatus{Rows: e.Rows(), State: Unavailable}
	for _, n := range e.nodes() {
		if first.Replicas = append(first.Replicas, n.Name); n.Owner {
			first.Owner, first.State = n.Name, Settled
		}
	}
	partitions := []PartitionStatus{first}
	if e.config.Partitions != nil {
		partitions = append(partitions, e.config.Partitions()...)
	}
	for id, p := range partitions {
		replicas := make([]value.Value, len(p.Replicas))
		for i, name := range p.Replicas {
			replicas[i] = value.String(name)
		}
		rows = append(rows, value.Pack(value.Int(int64(id)), textOrNull(p.Owner), value.List(value.Pack(replicas...)), value.Int(p.Rows),
			value.String(p.State), textOrNull(p.Placement)))
	}
	return rows
}

// Rows counts those of all tables.
func (e *Engine) Rows() (rows int64) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, t := range e.tables {
		if t.relation.Kind == catalog.Table && t.relation.ID < firstIntakeID {
			rows += int64(t.rows.Len())
		}
	}
	return rows
}
