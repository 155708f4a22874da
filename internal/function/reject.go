package function

import (
	"regexp"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var (
	sqlState = regexp.MustCompile(`^[0-9A-Z]{5}$`)
	// These say that all is well, or speak of the server and make clients and rules try again.
	reservedState = regexp.MustCompile(`^(0[0128]|40|5[3578]|HD)`)
)

// Rejection returns the error with which a routine refuses to go on.
func Rejection(message, code string) error {
	if !sqlState.MatchString(code) || reservedState.MatchString(code) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "reject() cannot give the SQLSTATE %.20q", code).
			WithHint("It has five digits or capitals, and is not of class 00, 01, 02, 08, 40, 53, 55, 57, 58 or HD.")
	}
	return sqlerr.New(sqlerr.Code(code), "%s", message)
}

// reject fails even for NULL, so that a message which is put together from a row's columns lets no row through.
func reject(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	texts := []string{"rejected", string(sqlerr.RaiseException)}
	for i, arg := range args {
		if !arg.IsNull() {
			texts[i] = arg.Str()
		}
	}
	return value.Null, Rejection(texts[0], texts[1])
}
