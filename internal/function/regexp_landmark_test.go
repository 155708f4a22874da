package function

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestALandmarkChangesNoMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	join := func(most int, pieces ...string) (text string) {
		for range random.IntN(most + 1) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 1000 {
		pattern := join(5, strings.Fields(`a ab é (&|^) (a|éb) . b? a* (ab)+ [^&] \y $ ^ (b(a)) a{2}`)...)
		re, err := compileRegexp(pattern, join(1, "i", "n"))
		if err != nil {
			t.Fatal(pattern, err)
		}
		plain := *re
		plain.landmark = landmark{}
		for range 20 {
			s := join(12, "a", "b", "ab", "A", "é", "&", "\n")
			for offset := range s + " " {
				if got, want := re.find(s, offset), plain.find(s, offset); !slices.Equal(got, want) {
					t.Fatalf("%q in %q from %d is at %v, want %v", pattern, s, offset, got, want)
				}
			}
		}
	}
}
