package recognize

import "github.com/heddledb/heddle/internal/value"

// rivals merges attempts that cannot differ in their future: those in the same state with the same memory. They come
// in order of preference, so the first of them is the only one that could ever be chosen.
type rivals struct {
	round   int64
	byState []rival            // the first to have come
	others  map[situation]bool // the rest, which only conditions on earlier rows give rise to
}

type rival struct {
	round  int64
	memory value.Row
}

type situation struct {
	state  int
	memory value.Row
}

// maxReusedSituations is the size up to which a map is cleared. Clearing takes as long as the most that it ever held.
const maxReusedSituations = 64

// begin forgets all that have come.
func (r *rivals) begin() {
	if r.round++; len(r.others) > maxReusedSituations {
		r.others = nil
	} else if len(r.others) > 0 {
		clear(r.others)
	}
}

// admit reports whether an attempt is the first of its kind.
func (r *rivals) admit(state int, memory value.Row) bool {
	first := &r.byState[state]
	if first.round != r.round {
		*first = rival{r.round, memory}
		return true
	}
	if first.memory == memory || r.others[situation{state, memory}] {
		return false
	}
	if r.others == nil {
		r.others = map[situation]bool{}
	}
	r.others[situation{state, memory}] = true
	return true
}
