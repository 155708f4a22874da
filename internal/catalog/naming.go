package catalog

import (
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Quoted returns the relation's name in full, for SQL.
func (r *Relation) Quoted() string { return sql.QuoteName(r.Schema, r.Name) }

// Noun is the kind of relation that users know r as.
func (r *Relation) Noun() Kind {
	if r.Variable {
		return Variable
	} else if r.Listener != nil {
		return Listener
	} else if r.Connector != nil && r.Kind == Subscription {
		return Sink
	} else if r.Foreign() {
		return ForeignTable
	} else if r.Roster {
		return Roster
	}
	return r.Kind
}

// Rowless returns the error for reading a connector or a link, which only moves the rows of others. For any other it is nil.
func (r *Relation) Rowless() *sqlerr.Error {
	if r.Connector != nil && !r.Foreign() || r.Link != nil {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is a %s, which has no rows of its own", r.Name, r.Noun())
	}
	return nil
}
