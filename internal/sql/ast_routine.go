package sql

// The kinds of routine. The last stands for any of the others.
const (
	FunctionObject  ObjectKind = "FUNCTION"
	AggregateObject ObjectKind = "AGGREGATE"
	ProcedureObject ObjectKind = "PROCEDURE"
	RoutineObject   ObjectKind = "ROUTINE"
)

// LanguageObject is only ever granted.
const LanguageObject ObjectKind = "LANGUAGE"

// IsRoutine reports whether objects of the kind are named by a Signature.
func (k ObjectKind) IsRoutine() bool {
	return k == FunctionObject || k == AggregateObject || k == ProcedureObject || k == RoutineObject
}

// Signature names a routine.
type Signature struct {
	Name   QualifiedName
	Listed bool // the parameters were written, though there may be none
	Params []Parameter
}

// Parameter is one of a routine's. Only its Type is always there.
type Parameter struct {
	Name    Name
	Type    TypeName
	Default StoredExpr
}

// CreateRoutine is CREATE FUNCTION, CREATE AGGREGATE or CREATE PROCEDURE. What was not written is absent.
type CreateRoutine struct {
	Text
	Kind                   ObjectKind
	OrReplace, IfNotExists bool
	Signature

	Returns    *TypeName // may be named trigger
	Language   Name
	Volatility string // "immutable", "stable" or "volatile"
	Strict     bool
	Body       *Literal // RETURN x arrives as the body SELECT x
	Options    []Option

	State *TypeName                // of an aggregate
	Start *Literal                 // its first state
	Steps map[string]QualifiedName // its functions, by "add", "remove", "merge" and "final"
}

// AlterRoutine is ALTER FUNCTION or the like, with either RenameTo or Owner.
type AlterRoutine struct {
	Text
	Kind ObjectKind
	Signature
	RenameTo Name
	Owner    *RoleName
}

// DropRoutine is DROP FUNCTION or the like.
type DropRoutine struct {
	Text
	Kind              ObjectKind
	Routines          []Signature
	IfExists, Cascade bool
}
