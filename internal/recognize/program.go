package recognize

import (
	"slices"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// maxStates bounds a pattern with its repetitions written out. Each state lists those that may follow it, so a
	// program takes up to the square of this.
	maxStates = 4000
	// maxPermuted is the most parts whose every order fits in maxStates.
	maxPermuted = 8
)

// Program is the automaton of a pattern. How its states are numbered is a stored format.
type Program struct {
	Variables []string // in the order of their first mention

	states []state
	entry  int
}

// What a state that takes no row has for a variable.
const (
	fork = -1
	end  = -2
)

// state takes a row as its variable and leads to next. A fork takes none, and leads to next or, failing that, to other.
type state struct {
	variable    int
	next, other int

	// These are set for the states that a partial match can rest in.
	moves []int // the states that may take its next row, in order of preference
	final bool  // it is a match
}

// Compile returns the automaton of a pattern.
func Compile(pattern *sql.RowPattern) (*Program, error) {
	p := &Program{states: []state{{variable: end}}}
	p.declare(pattern)
	c := compiler{Program: p}
	if p.entry = c.compile(pattern, 0); c.tooLarge {
		return nil, sqlerr.New(sqlerr.StatementTooComplex, "the row pattern has more than %d states", maxStates).
			WithHint("A{n} takes n states, and A{,n} twice as many. PERMUTE takes up to %d parts.", maxPermuted)
	}
	p.settle(p.entry)
	for _, s := range p.states {
		if s.variable >= 0 {
			p.settle(s.next)
		}
	}
	return p, nil
}

func (p *Program) declare(pattern *sql.RowPattern) {
	if pattern.Kind == sql.RowVariable && len(p.Variables) < maxStates && !slices.Contains(p.Variables, pattern.Variable) {
		p.Variables = append(p.Variables, pattern.Variable)
	}
	for _, part := range pattern.Parts {
		p.declare(part)
	}
}

// settle works out where a partial match can go from a state.
func (p *Program) settle(from int) {
	rest := &p.states[from]
	if rest.moves != nil || rest.final {
		return
	}
	seen := make([]bool, len(p.states))
	var visit func(int)
	visit = func(at int) {
		if seen[at] {
			return
		}
		switch seen[at] = true; p.states[at].variable {
		case end:
			rest.final = true
		case fork:
			visit(p.states[at].next)
			visit(p.states[at].other)
		default:
			rest.moves = append(rest.moves, at)
		}
	}
	visit(from)
}

// compiler builds a program from its end. Each method is given the state that follows a part, and returns its first.
type compiler struct {
	*Program
	tooLarge bool
}

func (c *compiler) add(s state) int {
	c.states = append(c.states, s)
	c.tooLarge = c.tooLarge || len(c.states) > maxStates
	return len(c.states) - 1
}

func (c *compiler) compile(pattern *sql.RowPattern, next int) int {
	if c.tooLarge {
		return next
	}
	switch pattern.Kind {
	case sql.RowVariable:
		return c.add(state{variable: slices.Index(c.Variables, pattern.Variable), next: next})
	case sql.RowSequence:
		for _, part := range slices.Backward(pattern.Parts) {
			next = c.compile(part, next)
		}
		return next
	case sql.RowAlternatives:
		var firsts []int
		for _, part := range pattern.Parts {
			firsts = append(firsts, c.compile(part, next))
		}
		return c.choose(firsts)
	case sql.RowPermutation:
		return c.permute(pattern.Parts, next)
	default:
		return c.repeat(pattern, next)
	}
}

// choose returns a state that leads to each of some others, of which it prefers the earlier.
func (c *compiler) choose(options []int) int {
	rest := options[len(options)-1]
	for _, option := range slices.Backward(options[:len(options)-1]) {
		rest = c.add(state{variable: fork, next: option, other: rest})
	}
	return rest
}

// permute has one state for each set of parts that are yet to come, and not one for each of their orders.
func (c *compiler) permute(parts []*sql.RowPattern, next int) int {
	if c.tooLarge = len(parts) > maxPermuted; c.tooLarge {
		return next
	}
	bySet := []int{next}
	for set := 1; set < 1<<len(parts); set++ {
		var firsts []int
		for i, part := range parts {
			if set&(1<<i) != 0 {
				firsts = append(firsts, c.compile(part, bySet[set&^(1<<i)]))
			}
		}
		bySet = append(bySet, c.choose(firsts))
	}
	return bySet[len(bySet)-1]
}

func (c *compiler) repeat(pattern *sql.RowPattern, next int) int {
	part, first, required := pattern.Parts[0], next, pattern.Least
	optional := func(again int) state {
		if pattern.Reluctant {
			return state{variable: fork, next: next, other: again}
		}
		return state{variable: fork, next: again, other: next}
	}
	if pattern.Most == sql.Unlimited {
		first = c.add(state{})
		body := c.compile(part, first)
		if c.states[first] = optional(body); required > 0 {
			first, required = body, required-1
		}
	}
	for n := pattern.Least; n < pattern.Most && !c.tooLarge; n++ {
		first = c.add(optional(c.compile(part, first)))
	}
	for ; required > 0 && !c.tooLarge; required-- {
		first = c.compile(part, first)
	}
	return first
}
