package sql

// Hook is what a trigger and a listener have in common: which writes to a relation call which function.
type Hook struct {
	After    bool
	Commands []Name // "insert", "update" or "delete"
	Of       []Name // UPDATE OF
	Table    QualifiedName
	When     StoredExpr
	Function QualifiedName
	Args     []string
}

// CreateTrigger is CREATE TRIGGER.
type CreateTrigger struct {
	Text
	OrReplace, IfNotExists bool
	Name                   Name
	Hook
}

// DropTrigger is DROP TRIGGER.
type DropTrigger struct {
	Text
	IfExists bool
	Name     Name
	Table    QualifiedName
}

// CreateListener is CREATE LISTENER.
type CreateListener struct {
	Text
	OrReplace, IfNotExists bool
	Name                   QualifiedName
	Options                []Option
	Hook
}

// CallProcedure is CALL.
type CallProcedure struct {
	Text
	Call   *Call
	On     *Placement    // nil to call it once, where the statement runs
	Reduce QualifiedName // the aggregate over the results of a Placement, if it has a name
}

// Placement is the partitions that a procedure is called on. Without a Table those are all. With one they hold its
// Keys or, if that is nil, its rows that pass Where.
type Placement struct {
	Node
	Table *TableRef
	Keys  *Query
	Where Expr // may be nil
}
