package sql

// Insert is INSERT.
type Insert struct {
	Text
	With                             *With
	Table                            TableRef
	Columns                          []ColumnTarget
	OverridingSystem, OverridingUser bool
	Query                            *Query // nil for DEFAULT VALUES
	OnConflict                       *OnConflict
	Returning                        []Target
}

// ColumnTarget is a column that is assigned, or with Indexes a part of it.
type ColumnTarget struct {
	Name    Name
	Indexes []Index
}

// OnConflict is ON CONFLICT.
type OnConflict struct {
	Node
	Keys       []IndexKey
	KeysWhere  Expr
	Constraint Name
	Set        []Assignment // nil for DO NOTHING
	Where      Expr
}

// Assignment is an item of SET. "(a, b) = (1, 2)" arrives as two.
type Assignment struct {
	Columns []ColumnTarget // one, unless Value is a *Subquery that gives a column for each
	Value   Expr
}

// Update is UPDATE.
type Update struct {
	Text
	With      *With
	Table     TableRef
	Set       []Assignment
	From      []FromItem
	Where     Expr
	Returning []Target
}

// Delete is DELETE.
type Delete struct {
	Text
	With      *With
	Table     TableRef
	Using     []FromItem
	Where     Expr
	Returning []Target
}

// Truncate is TRUNCATE.
type Truncate struct {
	Text
	Tables                   []QualifiedName
	RestartIdentity, Cascade bool
}

// Copy is COPY FROM STDIN or COPY TO STDOUT.
type Copy struct {
	Text
	From      bool
	Table     QualifiedName
	Columns   []Name
	Statement Statement // in place of Table: a *Query, *Insert, *Update, *Delete or *Subscribe
	Options   []Option  // the old syntax arrives as the new: CSV as (format csv)
	Where     Expr
}
