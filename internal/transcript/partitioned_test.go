package transcript

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// spreading is a database that partitions each table by its first column, unless a key leaves that out. The answers
// of PostgreSQL then hold for partitioned tables too.
type spreading struct {
	database
	whole []string // the tables that are left as they are
}

var (
	plainTable = regexp.MustCompile(`(?is)^CREATE TABLE (?:IF NOT EXISTS )?([\w.]+) \(\s*(\w+) [^,]*(.*)\)$`)
	otherKey   = regexp.MustCompile(`(?i)UNIQUE|PRIMARY KEY`)
)

// wholeTables are those that a script later gives another key, or whose first column it drops or retypes.
var wholeTables = map[string][]string{
	"constraints.txt": {"members"}, "definitions.txt": {"t", "kept"}, "dependencies.txt": {"lender"}, "own_functions.txt": {"page"},
}

func spread(script string, open func(*testing.T, bool) database) func(*testing.T, bool) database {
	return func(t *testing.T, durable bool) database { return spreading{open(t, durable), wholeTables[script]} }
}

func (s spreading) run(connection, statement string) answer {
	if m := plainTable.FindStringSubmatch(statement); m != nil && !strings.Contains(statement, ";") && !slices.Contains(s.whole, m[1]) {
		if keys := len(otherKey.FindAllString(m[3], -1)); keys == strings.Count(m[3], "KEY ("+m[2])+strings.Count(m[3], "UNIQUE ("+m[2]) {
			statement += " PARTITION BY HASH (" + m[2] + ")"
		}
	}
	return s.database.run(connection, statement)
}
