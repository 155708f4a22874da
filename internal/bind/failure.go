package bind

import "github.com/heddledb/heddle/internal/sqlerr"

// failure is the panic that carries a user's error to catch.
type failure struct{ err *sqlerr.Error }

// raise returns what to panic with, for an error at a position.
func raise(err error, position int) failure { return failure{sqlerr.From(err).At(position)} }

// fail stops binding with a new error.
func fail(position int, code sqlerr.Code, format string, args ...any) {
	panic(raise(sqlerr.New(code, format, args...), position))
}

// check stops binding if there is an error.
func check(err error, position int) {
	if err != nil {
		panic(raise(err, position))
	}
}

// catch, when deferred, turns a failure into an error.
func catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case failure:
		*err = caught.err
	default:
		panic(caught)
	}
}
