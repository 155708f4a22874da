package sql

// CreateTable is CREATE TABLE, with either Columns or a Query.
type CreateTable struct {
	Text
	Name         QualifiedName
	IfNotExists  bool
	Columns      []ColumnDefinition
	Constraints  []Constraint  // those written on columns too, in the order of the text
	Partitioning *Partitioning // may be nil
	Options      []Option

	Query       *Query
	ColumnNames []Name // for the Query's columns
	NoData      bool
}

// Partitioning is PARTITION BY HASH.
type Partitioning struct {
	Columns      []Name
	ColocateWith QualifiedName // may be empty
}

// ColumnDefinition is a column of CREATE TABLE or ADD COLUMN. At most one of Default, Generated and Identity is set.
type ColumnDefinition struct {
	Name      Name
	Type      TypeName // may be smallserial, serial, bigserial, serial2, serial4 or serial8
	Collation QualifiedName
	NotNull   bool
	Default   StoredExpr
	Generated StoredExpr
	Identity  *Identity
}

// Identity is GENERATED ... AS IDENTITY.
type Identity struct {
	Node
	Always  bool
	Options SequenceOptions
}

// ConstraintKind tells what a Constraint demands.
type ConstraintKind uint8

// The kinds of Constraint.
const (
	PrimaryKey ConstraintKind = iota
	Unique
	Check
)

// Constraint is PRIMARY KEY, UNIQUE or CHECK.
type Constraint struct {
	Node
	Kind             ConstraintKind
	Name             string // empty if none was written
	Columns          []Name // the key; for a CHECK, the column that it was written on, if any
	Include          []Name
	NullsNotDistinct bool
	Check            StoredExpr
	Options          []Option
}

// CreateIndex is CREATE INDEX.
type CreateIndex struct {
	Text
	Name                              Name // may be absent
	Table                             QualifiedName
	Unique, Concurrently, IfNotExists bool
	Method                            Name // may be absent
	Keys                              []IndexKey
	Include                           []Name
	NullsNotDistinct                  bool
	Options                           []Option
	Where                             StoredExpr
}

// IndexKey is a key of an index. A plain column is a *ColumnRef.
type IndexKey struct {
	StoredExpr
	Collation     QualifiedName
	OperatorClass QualifiedName
	Descending    bool
	NullsFirst    bool // with the default applied: NULL is greatest
}

// CreateView is CREATE [MATERIALIZED] VIEW.
type CreateView struct {
	Text
	Name                                 QualifiedName
	Materialized, OrReplace, IfNotExists bool
	Columns                              []Name
	Options                              []Option
	Query                                *Query
}

// RefreshView is REFRESH MATERIALIZED VIEW.
type RefreshView struct {
	Text
	Name QualifiedName
}

// CreateSubscription is CREATE SUBSCRIPTION.
type CreateSubscription struct {
	Text
	Name                   QualifiedName
	OrReplace, IfNotExists bool
	Query                  *Query
	Options                []Option
}

// CreateSchema is CREATE SCHEMA.
type CreateSchema struct {
	Text
	Name        Name // may be absent, if there is an Owner
	Owner       RoleName
	IfNotExists bool
}

// CreateSequence is CREATE SEQUENCE.
type CreateSequence struct {
	Text
	Name        QualifiedName
	IfNotExists bool
	Options     SequenceOptions
}

// AlterSequence is ALTER SEQUENCE with options.
type AlterSequence struct {
	Text
	Name     QualifiedName
	IfExists bool
	Options  SequenceOptions
}

// SequenceOptions holds what was written of a sequence; the rest is nil or false.
type SequenceOptions struct {
	Type                              *TypeName
	Increment, Min, Max, Start, Cache *int64
	NoMin, NoMax                      bool
	Cycle, NoCycle                    bool
	Restart                           bool
	RestartWith                       *int64
	OwnedBy                           *ColumnRef // with an empty Table for OWNED BY NONE
}

// ObjectKind is a kind of object in the catalog, spelled as in a command tag.
type ObjectKind string

// The kinds of object.
const (
	TableObject            ObjectKind = "TABLE"
	IndexObject            ObjectKind = "INDEX"
	ViewObject             ObjectKind = "VIEW"
	MaterializedViewObject ObjectKind = "MATERIALIZED VIEW"
	SequenceObject         ObjectKind = "SEQUENCE"
	SchemaObject           ObjectKind = "SCHEMA"
	SubscriptionObject     ObjectKind = "SUBSCRIPTION"
	VariableObject         ObjectKind = "VARIABLE"
	StreamObject           ObjectKind = "STREAM"
	RuleObject             ObjectKind = "RULE"
)

// Drop is DROP.
type Drop struct {
	Text
	Kind              ObjectKind
	Names             []QualifiedName
	IfExists, Cascade bool
}

// Rename is ALTER ... RENAME TO, for every kind of object.
type Rename struct {
	Text
	Kind     ObjectKind
	Name     QualifiedName
	IfExists bool
	To       Name
}

// AlterTable is ALTER TABLE, except for renaming the table.
type AlterTable struct {
	Text
	Name     QualifiedName
	IfExists bool
	Actions  []AlterAction
}

// AlterAction is one change of an AlterTable.
type AlterAction interface{ isAlterAction() }

// AddColumn is ADD COLUMN.
type AddColumn struct {
	Column      ColumnDefinition
	Constraints []Constraint
	IfNotExists bool
}

// DropColumn is DROP COLUMN.
type DropColumn struct {
	Column            Name
	IfExists, Cascade bool
}

// RenameColumn is RENAME COLUMN.
type RenameColumn struct{ Column, To Name }

// AddConstraint is ADD with a table constraint.
type AddConstraint struct{ Constraint Constraint }

// DropConstraint is DROP CONSTRAINT.
type DropConstraint struct {
	Constraint        Name
	IfExists, Cascade bool
}

// RenameConstraint is RENAME CONSTRAINT.
type RenameConstraint struct{ Constraint, To Name }

// SetDefault is ALTER COLUMN ... SET DEFAULT or, with an absent Default, DROP DEFAULT.
type SetDefault struct {
	Column  Name
	Default StoredExpr
}

// SetNotNull is ALTER COLUMN ... SET NOT NULL or DROP NOT NULL.
type SetNotNull struct {
	Column  Name
	NotNull bool
}

// SetType is ALTER COLUMN ... TYPE.
type SetType struct {
	Column    Name
	Type      TypeName
	Collation QualifiedName
	Using     StoredExpr
}

// ResetOptions is RESET (name, ...).
type ResetOptions struct{ Options []Option }

func (*ResetOptions) isAlterAction()     {}
func (*AddColumn) isAlterAction()        {}
func (*DropColumn) isAlterAction()       {}
func (*RenameColumn) isAlterAction()     {}
func (*AddConstraint) isAlterAction()    {}
func (*DropConstraint) isAlterAction()   {}
func (*RenameConstraint) isAlterAction() {}
func (*SetDefault) isAlterAction()       {}
func (*SetNotNull) isAlterAction()       {}
func (*SetType) isAlterAction()          {}
