package engine

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// Node is a member of the cluster, as this one last heard.
type Node struct {
	Name, SQLAddress, State string
	Voter, Owner, Self      bool
}

// The views of the cluster.
const (
	nodesID      catalog.ID = 200
	partitionsID catalog.ID = 202
)

var (
	nodeColumns = []catalog.Column{
		column("name", value.Text), column("sql_addr", value.Text), column("state", value.Text),
		column("voter", value.Bool), column("self", value.Bool),
	}
	partitionColumns = []catalog.Column{
		column("id", value.Int4), column("owner", value.Text),
		{Name: "replicas", Type: value.Text.Type().ArrayOf()}, column("rows", value.Int8),
	}
)

// OfCluster reports whether a relation is a view of the cluster, and so worth reading however far behind the log is.
func OfCluster(id catalog.ID) bool { return id == nodesID || id == partitionsID }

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
			value.String(n.Name), textOrNull(n.SQLAddress), value.String(n.State), value.Boolean(n.Voter), value.Boolean(n.Self)))
	}
	return rows
}

func (e *Engine) partitionRows() []value.Row {
	owner, replicas, rows := value.Null, []value.Value(nil), 0
	for _, n := range e.nodes() {
		if replicas = append(replicas, value.String(n.Name)); n.Owner {
			owner = value.String(n.Name)
		}
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, t := range e.tables {
		if t.relation.Kind == catalog.Table {
			rows += t.rows.Len()
		}
	}
	return []value.Row{value.Pack(value.Int(0), owner, value.List(value.Pack(replicas...)), value.Int(int64(rows)))}
}
