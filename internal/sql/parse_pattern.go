package sql

// maxPatternOpening is how many tokens atPattern passes over before it gives up, so that nested parentheses around a
// query are not scanned again at each level.
const maxPatternOpening = 32

// atPattern reports whether a bare pattern begins here. It alone looks further than two tokens ahead.
func (p *parser) atPattern() bool {
	l, first, second := p.lexer, p.token, p.ahead
	shift := func() {
		first = second
		l.scan(&second)
	}
	every := false
	for range maxPatternOpening {
		if key := first.key(); key != "(" && key != "not" && key != "every" {
			break
		}
		every = every || first.key() == "every"
		shift()
	}
	if !first.isName() {
		return first.key() == "[" || every && first.key() == "-"
	}
	switch second.key() {
	case "=":
		shift()
		return second.isName()
	case ":":
		return first.key() == "timer"
	case "(", ")", ";", ".", "and", "or", "until", "where", "while":
		return every
	}
	return second.isArrow() || every && second.kind == endToken
}

func (t *token) isArrow() bool { return t.kind == operatorToken && t.text == "->" }

// barePattern parses a pattern that stands for a query.
func (p *parser) barePattern() *Query {
	start := p.here()
	from := &PatternTable{Node: start, Pattern: p.pattern()}
	body := &Select{Node: start, Targets: []Target{{Expr: &Star{Node: start}}}, From: []FromItem{from}}
	return &Query{Text: p.since(start), Body: body}
}

// patternTable parses PATTERN [...] and its alias.
func (p *parser) patternTable() FromItem {
	table := &PatternTable{Node: p.here()}
	p.expect("pattern", "[")
	table.Pattern = p.pattern()
	p.expect("]")
	table.Alias = p.alias()
	return table
}

func (p *parser) pattern() *Pattern {
	return p.patternChain(PatternSequence, p.acceptArrow, func() *Pattern {
		return p.patternChain(PatternOr, func() bool { return p.accept("or") }, func() *Pattern {
			return p.patternChain(PatternAnd, func() bool { return p.accept("and") }, p.patternUntil)
		})
	})
}

func (p *parser) acceptArrow() bool {
	if p.isPair("-", "[") {
		panic(unsupported(p.here(), "a limit on ->").hint("Write ->, and bound the waiting with timer:within."))
	}
	if !p.token.isArrow() {
		return false
	}
	p.advance()
	return true
}

// patternChain parses operands with a separator between them. A match may pass through them all at once, so each is a
// level.
func (p *parser) patternChain(op PatternOp, separator func() bool, operand func() *Pattern) *Pattern {
	defer p.leave(p.enter())
	chain := &Pattern{Text: Text{Node: p.here()}, Op: op, Operands: []*Pattern{operand()}}
	for separator() {
		p.deepen()
		chain.Operands = append(chain.Operands, operand())
	}
	if len(chain.Operands) == 1 {
		return chain.Operands[0]
	}
	return chain
}

func (p *parser) patternUntil() *Pattern {
	repeat := &Pattern{Text: Text{Node: p.here()}, Op: PatternRepeat}
	bounded := p.is("[")
	if bounded {
		repeat = p.repeatBounds()
	}
	repeat.Operands = []*Pattern{p.patternPrefix()}
	switch {
	case p.accept("until"):
		repeat.Operands = append(repeat.Operands, p.patternPrefix())
	case !bounded:
		return repeat.Operands[0]
	}
	return finishedRepeat(repeat)
}

// repeatBounds parses [n], [n:m], [n:] or [:m].
func (p *parser) repeatBounds() *Pattern {
	start, repeat := p.here(), &Pattern{Op: PatternRepeat}
	p.expect("[")
	if !p.is(":") {
		repeat.Least = p.storedExpr()
	}
	if !p.accept(":") {
		repeat.Most = repeat.Least
	} else if !p.is("]") || repeat.Least.Expr == nil {
		repeat.Most = p.storedExpr()
	}
	p.expect("]")
	repeat.Text = p.since(start)
	return repeat
}

func finishedRepeat(repeat *Pattern) *Pattern {
	if len(repeat.Operands) == 1 && repeat.Least.Source != repeat.Most.Source {
		panic(invalid(repeat.Node, "the repeat %s needs an until to end it", repeat.Source).
			hint("Write [n] for an exact number, or [n:m] A until B. After every or not, put that in parentheses."))
	}
	return repeat
}

// patternPrefix parses an operand of until: what every and not apply to, with them.
func (p *parser) patternPrefix() *Pattern {
	defer p.leave(p.enter())
	start, prefix := p.here(), &Pattern{Op: PatternEvery}
	switch {
	case p.acceptPhrase("every", "-", "distinct"):
		prefix.Args = enclosedList(p, p.patternPeriod)
	case p.accept("every"):
	case p.accept("not"):
		prefix.Op = PatternNot
	case p.is("["):
		repeat := p.repeatBounds()
		repeat.Operands = []*Pattern{p.patternPrefix()}
		return finishedRepeat(repeat)
	default:
		return p.patternGuard(p.patternPrimary())
	}
	prefix.Text = p.since(start)
	prefix.Operands = []*Pattern{p.patternPrefix()}
	return prefix
}

// patternGuard parses the guard that follows an operand, if one does.
func (p *parser) patternGuard(operand *Pattern) *Pattern {
	start, guard := p.here(), &Pattern{Op: PatternWithin, Operands: []*Pattern{operand}}
	switch {
	case p.accept("while"):
		guard.Op, guard.Args = PatternWhile, []StoredExpr{enclosed(p, p.storedExpr)}
	case p.accept("where"):
		if !p.acceptPhrase("timer", ":") {
			panic(p.unexpected().hint("In a pattern, where takes timer:within. A condition goes after its stream's " +
				"name, as in Tick(price > 10), or in SELECT ... FROM PATTERN [...] WHERE."))
		}
		counted := p.expectAny("within", "withinmax") == "withinmax"
		p.expect("(")
		if guard.Args = []StoredExpr{p.patternPeriod()}; counted {
			p.expect(",")
			guard.Most = p.storedExpr()
		}
		p.expect(")")
	default:
		return operand
	}
	guard.Text = p.since(start)
	return guard
}

func (p *parser) patternPrimary() *Pattern {
	if p.is("(") {
		return enclosed(p, p.pattern)
	}
	start, event := p.here(), &Pattern{Op: PatternEvent}
	if p.acceptPhrase("timer", ":") {
		return p.patternTimer(start)
	}
	if p.ahead.key() == "=" {
		event.Tag = p.name()
		if p.advance(); p.isPair("timer", ":") {
			panic(invalid(start, "a timer cannot have a tag"))
		}
	}
	event.Relation = p.qualifiedName()
	if !p.acceptPhrase("(", ")") && p.is("(") {
		event.Args = enclosedList(p, p.storedExpr)
	}
	if p.token.kind == operatorToken && p.token.text == "@" {
		panic(unsupported(p.here(), "an annotation such as @consume in a pattern").hint(consumeHint))
	}
	event.Text = p.since(start)
	return event
}
