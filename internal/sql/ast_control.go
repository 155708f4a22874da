package sql

// Statement is a pointer to one of the structs that embed Text.
type Statement interface {
	Position() int
	// SQL returns the statement as it was written, without a semicolon.
	SQL() string
	text() *Text
}

// Text is where a statement begins and how it was written. Nested statements and queries have theirs too.
type Text struct {
	Node
	Source string
}

// SQL returns the statement as it was written, without a semicolon.
func (t *Text) SQL() string { return t.Source }

func (t *Text) text() *Text { return t }

// Option is an item of the options of COPY, EXPLAIN, VACUUM, SUBSCRIBE, FETCH or a definition.
type Option struct {
	Node
	Name string
	// Value is nil if none was written. It is a *Literal (a bare word is a string, an interval literal its text), a
	// *Param, and in COPY also a *Star or a *Row of *ColumnRef.
	Value Expr
}

// Subscribe is SUBSCRIBE, with either a Name or a Query.
type Subscribe struct {
	Text
	Name    QualifiedName
	Query   *Query
	Options []Option
}

// Acknowledge is ACKNOWLEDGE.
type Acknowledge struct {
	Text
	Name QualifiedName
	Upto Expr // a string *Literal or a *Param
}

// Wait is WAIT.
type Wait struct {
	Text
	Options []Option
}

// Wake is WAKE.
type Wake struct {
	Text
	Session string // its digits
}

// AdvanceClock is ADVANCE CLOCK, with either By or To.
type AdvanceClock struct {
	Text
	By, To Expr
}

// Explain is EXPLAIN. A bare ANALYZE or VERBOSE arrives as an option.
type Explain struct {
	Text
	Options   []Option
	Statement Statement
}

// Vacuum is VACUUM or ANALYZE. Bare words such as FULL arrive as options.
type Vacuum struct {
	Text
	AnalyzeOnly bool // the statement is ANALYZE
	Options     []Option
	Tables      []TableRef // the columns listed are in Alias.Columns
}

// Checkpoint is CHECKPOINT.
type Checkpoint struct{ Text }

// AlterSystem is ALTER SYSTEM SET or RESET. The second has no values, and for ALL no name.
type AlterSystem struct {
	Text
	Setting Setting
}

// Backup is BACKUP TO STDOUT.
type Backup struct{ Text }

// Rebalance is REBALANCE [PAUSE | RESUME | PARTITION n [FROM 'node'] TO 'node'].
type Rebalance struct {
	Text
	Verb      string // "pause", "resume", "partition", or empty
	Partition string // its digits
	From      *string
	To        string
}

// LockTable is LOCK.
type LockTable struct {
	Text
	Tables []QualifiedName
	Mode   string // in lower case, such as "share row exclusive"; "access exclusive" if none was written
	NoWait bool
}

// Setting is a run-time parameter with its new value.
type Setting struct {
	Node
	Name   string   // in lower case, perhaps with dots
	Values []string // the items of a list; nil for DEFAULT
}

// Begin is BEGIN or START TRANSACTION.
type Begin struct {
	Text
	Start bool // it was written START TRANSACTION, which is its tag
	// Modes sets transaction_isolation (to "read committed" and so on), transaction_read_only and
	// transaction_deferrable (to "on" or "off").
	Modes []Setting
}

// Commit is COMMIT or END.
type Commit struct {
	Text
	Chain bool
}

// Rollback is ROLLBACK or ABORT.
type Rollback struct {
	Text
	Chain bool
}

// Savepoint is SAVEPOINT.
type Savepoint struct {
	Text
	Name Name
}

// Release is RELEASE SAVEPOINT.
type Release struct {
	Text
	Name Name
}

// RollbackTo is ROLLBACK TO SAVEPOINT.
type RollbackTo struct {
	Text
	Name Name
}

// Set is SET. Its special forms arrive as the parameters that they set: TIME ZONE as timezone (an interval as a number
// of hours), NAMES as client_encoding, SCHEMA as search_path, ROLE as role, SESSION AUTHORIZATION as
// session_authorization, TRANSACTION as the Modes of Begin, and SESSION CHARACTERISTICS as those with the prefix
// "default_".
type Set struct {
	Text
	Local       bool
	Transaction bool // it was written SET TRANSACTION
	Settings    []Setting
}

// Reset is RESET.
type Reset struct {
	Text
	Name string // as in Setting; empty for ALL
}

// Show is SHOW.
type Show struct {
	Text
	Name string // as in Setting; empty for ALL
}

// Discard is DISCARD.
type Discard struct {
	Text
	What string // "ALL", "PLANS", "SEQUENCES" or "TEMP", as in the command tag
}

// Prepare is PREPARE.
type Prepare struct {
	Text
	Name      Name
	Types     []TypeName
	Statement Statement
}

// Execute is EXECUTE.
type Execute struct {
	Text
	Name Name
	Args []Expr
}

// Deallocate is DEALLOCATE.
type Deallocate struct {
	Text
	Name Name // absent for ALL
}

// Declare is DECLARE ... CURSOR.
type Declare struct {
	Text
	Name                           Name
	Binary, Scroll, NoScroll, Hold bool
	Statement                      Statement // a *Query or a *Subscribe
}

// Direction tells how a Fetch reads its count.
type Direction uint8

// The directions. NEXT is Forward 1, PRIOR is Backward 1, FIRST is Absolute 1 and LAST is Absolute -1.
const (
	Forward Direction = iota
	Backward
	Absolute
	Relative
)

// FetchAll is the Count of FETCH ALL.
const FetchAll int64 = 1<<63 - 1

// Fetch is FETCH or MOVE.
type Fetch struct {
	Text
	Move      bool
	Cursor    Name
	Direction Direction
	Count     int64 // may be negative
	Options   []Option
}

// Close is CLOSE.
type Close struct {
	Text
	Cursor Name // absent for ALL
}
