package govalue

import (
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/types"
)

// Begin returns the statement that starts a transaction at a level.
func Begin(isolation types.Isolation) (string, error) {
	switch isolation {
	case types.ReadCommitted:
		return "BEGIN", nil
	case types.RepeatableRead:
		return "BEGIN ISOLATION LEVEL REPEATABLE READ", nil
	case types.Serializable:
		return "BEGIN ISOLATION LEVEL SERIALIZABLE", nil
	}
	return "", sqlerr.New(sqlerr.InvalidParameterValue, "%d is not a level of isolation", isolation)
}
