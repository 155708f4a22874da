package function

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// esperFunctions has, for functions and operators of Esper's that Heddle lacks, what to write instead.
var esperFunctions = [][2]string{
	{"prev prior", "Use lag(x, n) OVER (ORDER BY time) on a window, or PATTERN [every a=stream -> b=stream]."},
	{"first last firstever lastever nth prevtail maxby minby maxbyever minbyever",
		"Use ORDER BY with LIMIT 1, (array_agg(x ORDER BY key))[n], or the window #firstevent or #lastevent."},
	{"sorted prevwindow", "Use array_agg(x ORDER BY key)."},
	{"countever prevcount", "Use count(*), on the stream alone or on its window."},
	{"rate", "Divide count(*) over #time(n sec) by n."},
	{"leaving", "Use CREATE STREAM name WITH (on = 'leave') AS SELECT ..."},
	{"transpose", "Spread a row into columns with (x).*."},
	{"==", "Compare with =."},
}

// adviseEsper gives the error for a name that is not found a better hint, if the name is Esper's.
func adviseEsper(err *sqlerr.Error, name string) *sqlerr.Error {
	for _, f := range esperFunctions {
		if slices.Contains(strings.Fields(f[0]), name) {
			return err.WithHint("%s", f[1])
		}
	}
	return err
}
