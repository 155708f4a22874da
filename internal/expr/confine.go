package expr

// Confinement says that a test is TRUE only if the key of Subject is in one of some spans, which is what an
// ordered index needs to know. Spans gives a bytea[] of keys in ascending order, two for each of at least one
// span: where it starts, and where it has ended. If it gives NULL, the test is not TRUE.
type Confinement struct {
	Subject, Spans *Expr
}

// Confinements returns what the function that a test calls, or puts an upper bound on, says of its arguments.
func Confinements(test *Expr) []Confinement {
	call, most := test, (*Expr)(nil)
	switch test.Op {
	case OpLess, OpLessOrEqual:
		call, most = test.Args[0], test.Args[1]
	case OpGreater, OpGreaterOrEqual:
		call, most = test.Args[1], test.Args[0]
	}
	if call.Op != OpCall || call.Func.Confine == nil {
		return nil
	}
	return call.Func.Confine(call.Args, most)
}
