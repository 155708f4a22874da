// Package feed owns the way from a kept query to its reader: the queue, conflation, positions, and the
// pairing of old and new rows. It never blocks a writer, starts no goroutine, and is told the time.
package feed

import (
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Position is a place in one feed, between commits.
type Position struct {
	Feed   uint64
	Commit uint64
}

// String returns the position as users see it.
func (p Position) String() string {
	b := strconv.AppendUint(make([]byte, 0, 32), p.Feed, 36)
	return string(strconv.AppendUint(append(b, '.'), p.Commit, 10))
}

// ParsePosition undoes String.
func ParsePosition(text string) (Position, error) {
	before, after, _ := strings.Cut(text, ".")
	feed, feedErr := strconv.ParseUint(before, 36, 64)
	commit, commitErr := strconv.ParseUint(after, 10, 64)
	if feedErr != nil || commitErr != nil {
		return Position{}, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a position", text).
			WithHint("Pass the _pos of a commit row, which a subscription sends when it has markers = true.")
	}
	return Position{feed, commit}, nil
}
