package sql

// CreateStream is CREATE STREAM, with either Columns or a Query.
type CreateStream struct {
	Text
	Name                   QualifiedName
	OrReplace, IfNotExists bool
	Columns                []ColumnDefinition
	Constraints            []Constraint
	Partitioning           *Partitioning // may be nil
	Options                []Option

	Query       *Query
	ColumnNames []Name // for the Query's columns
}

// AlterStream is ALTER STREAM, except for renaming the stream.
type AlterStream struct {
	Text
	Name     QualifiedName
	IfExists bool
	Actions  []AlterAction // each an *AddColumn, a *RenameColumn or a *SetOptions
}

// SetOptions is SET (name = value, ...).
type SetOptions struct{ Options []Option }

func (*SetOptions) isAlterAction() {}

// CreateRule is CREATE RULE.
type CreateRule struct {
	Text
	Name                   QualifiedName
	OrReplace, IfNotExists bool
	Options                []Option
	Insert                 *Insert // it has a Query, and no RETURNING
}
