package expr

import (
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// Eval is a compiled expression. It may keep scratch space, so one goroutine uses it at a time.
type Eval func(*Env) (value.Value, error)

// Env is what an expression is evaluated against.
type Env struct {
	Columns []value.Value // by ColumnID: whoever produces a row sets its columns here
	Params  []value.Value
	Zone    *time.Location
	Host    Host // nil where only Immutable and Zoned functions may be called
}

// Host is the session, as Stable and Volatile functions see it.
type Host interface {
	Node

	TransactionTime() time.Time
	StatementTime() time.Time
	ClockTime() time.Time
	Sleep(time.Duration) error
	Random() uint64

	Parameters() []Parameter
	Setting(name string) (string, error)
	Set(name, setting string, local bool) error
	User() string
	SessionUser() string
	Database() string
	SearchPath() []string // the schemas on it that exist, without pg_catalog
	ProcessID() int32

	// Sequences are named as in SQL text, perhaps quoted or with a schema.
	NextValue(sequence string) (int64, error)
	SetValue(sequence string, n int64, called bool) error
	CurrentValue(sequence string) (int64, error) // of the last sequence used, if the name is empty
	SerialSequence(table, column string) (string, error)
}

// Node is the server that a session is connected to. Its first three methods report whether they found anything to end.
type Node interface {
	CancelClient(pid int64) (bool, error)
	EndClient(pid int64) (bool, error)
	EndSubscription(id int64) (bool, error)
	ArchivedStatistics(wanted func(at time.Time) bool, yield func(at time.Time, name string, figure float64) error) error
}

// Parameter is a setting that every session has.
type Parameter struct {
	Name, Initial string
	Fixed         bool
}
