package sql

import "fmt"

// The kinds of connector.
const (
	SourceObject       ObjectKind = "SOURCE"
	SinkObject         ObjectKind = "SINK"
	ForeignTableObject ObjectKind = "FOREIGN TABLE"
)

// CreateConnector is CREATE SOURCE, which may have Targets, CREATE SINK, which has a Query, or CREATE FOREIGN TABLE.
type CreateConnector struct {
	Text
	Kind                   ObjectKind
	Name                   QualifiedName
	OrReplace, IfNotExists bool
	System                 Name // at the far end, such as kafka
	Targets                []QualifiedName
	Query                  *Query
	Table                  *CreateTable // the name and the columns of a foreign table
	Options                []Option
}

// AlterConnector is ALTER SOURCE, SINK or FOREIGN TABLE, with SET (...) or RESET (...).
type AlterConnector struct {
	Text
	Kind       ObjectKind
	Name       QualifiedName
	IfExists   bool
	Set, Reset []Option
}

func (p *parser) createConnector(kind ObjectKind, replace bool) Statement {
	s := &CreateConnector{Kind: kind, OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	if p.expect("from"); kind == SourceObject {
		if s.System = p.system(); p.accept("into") {
			s.Targets = list(p, p.qualifiedName)
		}
	} else {
		s.Query = p.sinkQuery()
		p.expect("into")
		s.System = p.system()
	}
	if p.accept("with") {
		s.Options = p.optionList()
	}
	return s
}

func (p *parser) createForeignTable() Statement {
	table := &CreateTable{IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	p.expect("(")
	p.tableElements(table)
	if p.expect(")"); p.is("server") {
		panic(invalid(p.here(), "a foreign table is FROM postgres, http or go WITH (options), and has no SERVER"))
	}
	p.expect("from")
	s := &CreateConnector{Kind: ForeignTableObject, Name: table.Name, Table: table, System: p.system()}
	if p.accept("with") {
		s.Options = p.optionList()
	}
	return s
}

// sinkQuery parses a query in parentheses, or the name of a relation as the query for all of it.
func (p *parser) sinkQuery() *Query {
	if p.is("(") {
		return enclosed(p, p.query)
	}
	start := p.here()
	p.qualifiedName()
	all, err := ParseQuery(fmt.Sprintf("%*s%s", start.Pos-1, "TABLE ", p.since(start).Source)) // the name keeps its place
	if err != nil {
		panic(invalid(start, "a sink is from a table, a view, a stream, or a query in parentheses"))
	}
	return all
}

// system parses a connector's kind. From there on, no error in the statement quotes its text.
func (p *parser) system() Name {
	p.secret = "Name the kind, such as postgres, and give the rest as WITH (name = 'text', ...)."
	return p.label()
}

func (p *parser) alterConnector(kind ObjectKind, name QualifiedName, ifExists bool) Statement {
	s := &AlterConnector{Kind: kind, Name: name, IfExists: ifExists}
	if p.secret = "Write SET (name = 'text', ...) or RESET (name, ...)."; p.expectAny("set", "reset") == "set" {
		s.Set = p.optionList()
	} else {
		s.Reset = p.optionList()
	}
	return s
}
