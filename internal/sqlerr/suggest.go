package sqlerr

import "strings"

// maxSuggestBytes keeps the quadratic comparison away from input that cannot be a name.
const maxSuggestBytes = 128

// Suggest returns e with a hint that names the candidate nearest to the unknown name, if one is near.
// Of equally near candidates it takes the first.
func (e *Error) Suggest(name string, candidates []string) *Error {
	if name == "" || len(name) > maxSuggestBytes {
		return e
	}
	name = strings.ToLower(name)
	best, least := "", min(len(name)/3+2, len(name))
	for _, candidate := range candidates {
		if d := distance(name, strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	if best == "" {
		return e
	}
	return e.WithHint("Did you mean %q?", best)
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range current {
		current[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, current = previous, current, older
		current[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			current[j] = min(replace, previous[j]+1, current[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				current[j] = min(current[j], older[j-2]+1)
			}
		}
	}
	return current[len(b)]
}
