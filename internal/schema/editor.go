// Package schema owns the statements that change definitions: CREATE, ALTER, DROP and TRUNCATE. It checks
// each against the catalog and the rows, and makes its change in a transaction, which may yet be undone.
package schema

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// Editor runs one statement.
type Editor struct {
	Context        context.Context
	Txn            *txn.Txn
	Memory         *memory.Gauge
	Path           []string
	Zone           *time.Location
	Notice         func(*sqlerr.Error)
	*catalog.Actor // nil is the administrator
	// Setting checks a run-time parameter, and returns its value as text.
	Setting func(sql.Setting) (string, error)
	// CheckBody finds the faults in a procedure, or in the function of a trigger.
	CheckBody func(*catalog.Relation) error
	// CheckConnector is nil in a database that runs none.
	CheckConnector ConnectorCheck
	// Run plans and runs a statement in the transaction, and returns its count. Supply and yield may be nil.
	Run func(bindWith func(bind.Context) (*plan.Statement, error), supply, yield func([]value.Value) error) (int64, error)
	// StartPartitions has the cluster make the partitions, if it has not yet, and returns how many there are.
	StartPartitions func(context.Context) (int, error)
	// Site returns the name that the database goes by on links.
	Site func() string
	// Describe returns the statements that create some relations as the far side of a link has them. It may be nil.
	Describe func(context.Context, *catalog.Relation, []sql.QualifiedName) ([]sql.Statement, error)
	// Bury leaves a tombstone for each of the rows that a linked table had before it was emptied.
	Bury func(*catalog.Relation, table.Reader) error

	nextID catalog.ID
	parts  bool // see bind.Context
}

// Execute runs a statement and returns its command tag.
func (e *Editor) Execute(statement sql.Statement) (string, error) {
	if err := e.Txn.LockCatalog(e.Context); err != nil {
		return "", err
	}
	e.Actor, e.nextID = e.OrAdministrator(), e.catalog().NextID()
	return e.execute(statement)
}

func (e *Editor) execute(statement sql.Statement) (string, error) {
	switch s := statement.(type) {
	case *sql.CreateSchema:
		return "CREATE SCHEMA", e.createSchema(s)
	case *sql.CreateTable:
		if s.Query != nil {
			return e.createTableAs(s)
		}
		return "CREATE TABLE", e.createTable(s)
	case *sql.CreateVariable:
		return "CREATE VARIABLE", e.createVariable(s)
	case *sql.CreateRoutine:
		return "CREATE " + string(s.Kind), e.createRoutine(s)
	case *sql.AlterRoutine:
		return "ALTER " + string(s.Kind), e.alterRoutine(s)
	case *sql.DropRoutine:
		return "DROP " + string(s.Kind), e.dropRoutines(s)
	case *sql.CreateTrigger:
		return "CREATE TRIGGER", e.createTrigger(s)
	case *sql.DropTrigger:
		return "DROP TRIGGER", e.dropTrigger(s)
	case *sql.CreateListener:
		return "CREATE LISTENER", e.createListener(s)
	case *sql.CreateConnector:
		return "CREATE " + string(s.Kind), e.createConnector(s)
	case *sql.AlterConnector:
		return "ALTER " + string(s.Kind), e.alterConnector(s)
	case *sql.CreateLink:
		return "CREATE LINK", e.createLink(s)
	case *Proposal:
		return "", e.accept(s)
	case *Withdrawal:
		return "", e.withdraw(s)
	case *sql.CreateIndex:
		return "CREATE INDEX", e.createIndex(s)
	case *sql.CreateSequence:
		return "CREATE SEQUENCE", e.createSequence(s)
	case *sql.CreateView:
		if s.Materialized {
			return "CREATE MATERIALIZED VIEW", e.createView(s, catalog.MaterializedView)
		}
		return "CREATE VIEW", e.createView(s, catalog.View)
	case *sql.CreateSubscription:
		return "CREATE SUBSCRIPTION", e.createSubscription(s)
	case *sql.CreateRule:
		return "CREATE RULE", e.createRule(s)
	case *sql.CreateStream:
		if s.Query != nil {
			return "CREATE STREAM", e.createDerivedStream(s)
		}
		return "CREATE STREAM", e.createStream(s)
	case *sql.RefreshView: // it is always current
		_, err := e.find(s.Name, catalog.MaterializedView, false)
		return "REFRESH MATERIALIZED VIEW", err
	case *sql.AlterTable:
		return "ALTER TABLE", e.alterTable(s)
	case *sql.AlterStream:
		return "ALTER STREAM", e.alterStream(s)
	case *sql.AlterSequence:
		return "ALTER SEQUENCE", e.alterSequence(s)
	case *sql.Rename:
		return "ALTER " + string(s.Kind), e.rename(s)
	case *sql.Drop:
		return "DROP " + string(s.Kind), e.drop(s)
	case *sql.CreateRole:
		return "CREATE ROLE", e.createRole(s)
	case *sql.AlterRole:
		return "ALTER ROLE", e.alterRole(s)
	case *sql.DropRole:
		return "DROP ROLE", e.dropRoles(s)
	case *sql.Grant:
		return choose(s.Revoke, "REVOKE", "GRANT"), e.grant(s)
	case *sql.GrantRole:
		return choose(s.Revoke, "REVOKE ROLE", "GRANT ROLE"),
			e.changeMembers(s.Groups, s.Members, s.Admin, choose(s.Revoke, e.leave, e.join))
	case *sql.ChangeOwner:
		return "ALTER " + string(s.Kind), e.changeOwner(s)
	case *sql.Disown:
		return choose(s.To != nil, "REASSIGN OWNED", "DROP OWNED"), e.disown(s)
	case *sql.Policy:
		return choose(s.Alter, "ALTER POLICY", "CREATE POLICY"), e.definePolicy(s)
	case *sql.DropPolicy:
		return "DROP POLICY", e.dropPolicy(s)
	case *sql.Comment:
		return "COMMENT", e.comment(s)
	case *sql.Truncate:
		return "TRUNCATE TABLE", e.truncate(s)
	}
	return "", sqlerr.Unsupported("this kind of statement")
}

func choose[T any](test bool, then, otherwise T) T {
	if test {
		return then
	}
	return otherwise
}

func (e *Editor) catalog() *catalog.Catalog { return e.Txn.Catalog() }

// shaper returns the context for making a definition. Privileges are checked when that is bound to be run.
func (e *Editor) shaper() bind.Context {
	return bind.Context{
		Catalog: e.catalog(), Path: e.Path, Zone: e.Zone, NoParams: true, Actor: e.Actor, Scrutiny: bind.Unchecked, Parts: e.parts,
	}
}

// keeper returns the context for a query that is stored, which reads a stream's events and not its history.
func (e *Editor) keeper() bind.Context {
	c := e.shaper()
	c.Kept = true
	return c
}

func (e *Editor) newID() catalog.ID {
	e.nextID++
	return e.nextID - 1
}

func (e *Editor) apply(change *catalog.Change) error {
	change.NextID = e.nextID
	return e.Txn.Define(e.Context, change)
}

func (e *Editor) put(relations ...*catalog.Relation) error {
	return e.apply(&catalog.Change{Put: relations})
}

// excuse returns err, or if it is excused by IF [NOT] EXISTS makes it a notice.
func (e *Editor) excuse(excused bool, err *sqlerr.Error) error {
	if !excused {
		return err
	}
	e.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%s, skipping", err.Message))
	return nil
}

// find is lookup for a relation that the current role must own.
func (e *Editor) find(name sql.QualifiedName, kind catalog.Kind, ifExists bool) (*catalog.Relation, error) {
	r, err := e.lookup(name, kind, ifExists)
	if r == nil {
		return nil, err
	}
	if err := e.checkOwner(r); err != nil {
		return nil, err
	}
	return r, nil
}

// lookup returns a user's relation of the given kind, or of any if that is empty. It returns nil if there is
// none and that is excused.
func (e *Editor) lookup(name sql.QualifiedName, kind catalog.Kind, ifExists bool) (*catalog.Relation, error) {
	if ifExists && e.catalog().Lookup(e.Path, name.Schema, name.Name) == nil {
		return nil, e.excuse(true, catalog.Undefined(name.Schema, name.Name))
	}
	r, err := e.catalog().Find(e.Path, name.Schema, name.Name)
	switch {
	case err != nil:
		return nil, err.At(name.Pos)
	case r.BuiltIn(), r.Roster:
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system %s", r.Name,
			strings.TrimPrefix(string(r.Kind), "system "))
	case kind != "" && r.Noun() != kind:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", r.Name, kind).WithHint("It is a %s.", r.Noun())
	}
	if err := e.rights().CheckSchema(catalog.Usage, r.Schema); err != nil {
		return nil, err
	}
	return r, nil
}

// home returns the schema that a new relation goes in.
func (e *Editor) home(name sql.QualifiedName) (string, error) {
	schema := name.Schema
	if schema == "" {
		i := slices.IndexFunc(e.Path, e.catalog().HasSchema)
		if i < 0 {
			return "", sqlerr.New(sqlerr.InvalidSchemaName, "no schema has been selected to create in").At(name.Pos)
		}
		schema = e.Path[i]
	}
	if !e.catalog().HasSchema(schema) {
		return "", e.noSchema(schema).At(name.Pos)
	}
	return schema, cmp.Or(checkUserSchema(schema), e.rights().CheckSchema(catalog.Create, schema))
}

func (e *Editor) noSchema(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", name).Suggest(name, e.catalog().Schemas())
}

func checkUserSchema(name string) error {
	if catalog.IsSystemSchema(name) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: %q is a system schema", name)
	}
	return nil
}

// newRelation returns a relation with nothing in it yet, or nil if the name is taken and that is excused.
func (e *Editor) newRelation(name sql.QualifiedName, kind catalog.Kind, ifNotExists bool) (*catalog.Relation, error) {
	schema, err := e.home(name)
	if err != nil {
		return nil, err
	}
	if e.catalog().Lookup(nil, schema, name.Name) != nil {
		return nil, e.excuse(ifNotExists, nameTaken(name.Name))
	}
	return &catalog.Relation{ID: e.newID(), Schema: schema, Name: name.Name, Kind: kind, Access: catalog.Access{Owner: e.Role}}, nil
}

func nameTaken(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
}

// freeName makes up a name from its words, as PostgreSQL does, adding a number if need be.
func freeName(taken func(string) bool, suffix string, words ...string) string {
	stem := strings.Join(words, "_")
	for n := 0; ; n++ {
		end := "_" + suffix
		if n > 0 {
			end += strconv.Itoa(n)
		}
		if name := strings.ToValidUTF8(stem[:min(len(stem), sql.MaxNameBytes-len(end))], "") + end; !taken(name) {
			return name
		}
	}
}

func (e *Editor) createSchema(s *sql.CreateSchema) error {
	owner, err := e.findRole(s.Owner)
	if err != nil {
		return err
	}
	name := cmp.Or(s.Name.Text, owner.Name)
	if err := e.checkSchemaName(name); err != nil {
		return e.excuse(s.IfNotExists && err.Code == sqlerr.DuplicateSchema, err)
	}
	return e.apply(&catalog.Change{
		CreateSchemas: []string{name}, SchemaAccess: map[string]catalog.Access{name: {Owner: owner.ID}},
	})
}

func (e *Editor) checkSchemaName(name string) *sqlerr.Error {
	switch {
	case !e.rights().Superuser:
		return denied("must be superuser to create or rename a schema").
			WithHint("A superuser can give a role its own: CREATE SCHEMA name AUTHORIZATION role.")
	case strings.HasPrefix(name, "pg_") || name == catalog.StandardSchema:
		return sqlerr.New(sqlerr.ReservedName, "unacceptable schema name %q", name).
			WithDetail("It is reserved for the system.")
	case e.catalog().HasSchema(name):
		return sqlerr.New(sqlerr.DuplicateSchema, "schema %q already exists", name)
	}
	return nil
}
