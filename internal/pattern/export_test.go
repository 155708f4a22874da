package pattern

import "github.com/heddledb/heddle/internal/temporal"

// Evaluations returns how many expressions a machine has evaluated.
func Evaluations(m temporal.Machine) int { return m.(*machine).evaluations }

// SetLimit stands a smaller number in for maxPartialMatches.
func SetLimit(m temporal.Machine, limit int) { m.(*machine).limit = limit }
