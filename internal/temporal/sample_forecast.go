package temporal

import (
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// endOfTime is as far ahead as a change is looked for.
var endOfTime = time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// forecast finds when some of a Sample's atoms will next change, for the row that is in its env.
type forecast struct {
	env   *expr.Env
	clock expr.ColumnID
	atoms []watchedAtom

	// The last change that it found, and how far ahead that was. The next row's is usually at or near one of the two.
	found, ahead int64
	// During a search, the atoms are as they were at its start until same, and are not from changed on.
	same, changed int64
}

type watchedAtom struct {
	eval   expr.Eval
	value  value.Value // at the start of the search
	failed bool
}

func (f *forecast) watch(atom *expr.Expr) {
	f.atoms = append(f.atoms, watchedAtom{eval: expr.Compile(atom, nil)})
}

// nextChange returns the first time after now at which an atom differs, or limit if there is none before that.
func (f *forecast) nextChange(now, limit int64) int64 {
	f.env.Columns[f.clock] = Timestamp(now)
	for i := range f.atoms {
		v, err := f.atoms[i].eval(f.env)
		f.atoms[i].value, f.atoms[i].failed = v, err != nil
	}
	end := min(limit, endOfTime)
	f.same, f.changed = now, end
	if f.try(end - 1); f.changed == end {
		return limit
	}
	f.try(f.found - 1)
	f.try(f.found)
	guess := min(max(now+f.ahead, f.same), f.changed)
	f.try(guess)
	for step := int64(1); step < f.changed-f.same; step *= gallop {
		f.try(guess - step)
		f.try(guess + step)
	}
	for f.changed-f.same > 1 {
		f.try(f.same + (f.changed-f.same)/2)
	}
	f.found, f.ahead = f.changed, f.changed-now
	return f.changed
}

// gallop is how much farther from its guess a search looks each time.
const gallop = 8

// try narrows the search by looking at one time, unless what would be found there is already known.
func (f *forecast) try(at int64) {
	if at <= f.same || at >= f.changed {
		return
	}
	f.env.Columns[f.clock] = Timestamp(at)
	for _, atom := range f.atoms {
		if v, err := atom.eval(f.env); (err != nil) != atom.failed || err == nil && v != atom.value {
			f.changed = at
			return
		}
	}
	f.same = at
}
