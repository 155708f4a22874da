package sql

import "github.com/heddledb/heddle/internal/sqlerr"

func (p *parser) atRecognize() bool { return p.isPair("match_recognize", "(") }

// recognized parses the MATCH_RECOGNIZE clause of an item, if one comes next, and any windows on its matches.
func (p *parser) recognized(input FromItem) FromItem {
	if !p.atRecognize() {
		return input
	}
	r := &Recognize{Node: p.here(), Input: input}
	p.expect("match_recognize", "(")
	if p.acceptPhrase("partition", "by") {
		r.PartitionBy = list(p, p.expr)
	}
	r.OrderBy = p.orderBy()
	head := p.since(r.Node).Source
	if !p.accept("measures") {
		panic(p.unexpected().hint("MEASURES must come here, with the columns that a match gives."))
	}
	r.Measures = list(p, p.measure)

	rest := p.here()
	p.rowsPerMatch(r)
	r.Skip = p.afterMatch()
	p.expect("pattern")
	r.Pattern = enclosed(p, p.rowAlternatives)
	p.refuse("subset", "SUBSET in MATCH_RECOGNIZE")
	p.refuse("within", "WITHIN in MATCH_RECOGNIZE")
	if p.accept("interval") {
		r.Interval = p.periodBefore(orLevel)
		r.Terminated = p.acceptPhrase("or", "terminated")
	}
	if p.accept("define") {
		r.Define = list(p, func() RowDefinition { return RowDefinition{p.name(), p.exprAfter("as")} })
	}
	p.expect(")")
	r.Matching, r.Alias = head+" "+p.since(rest).Source, p.alias()
	return p.windowed(r)
}

// periodBefore is period, where an operator that binds no more tightly than floor belongs to what follows.
func (p *parser) periodBefore(floor precedence) Expr {
	if p.atPeriod() {
		return p.period()
	}
	return p.operand(floor, false)
}

func (p *parser) measure() Target {
	if (p.is("running") || p.is("final")) && p.ahead.isFunctionName() {
		panic(unsupported(p.here(), "RUNNING or FINAL").hint("Leave it out: a measure is over the whole match."))
	}
	measure := Target{Expr: p.expr()}
	if p.accept("as") {
		measure.Alias = p.label().Text
	}
	return measure
}

func (p *parser) rowsPerMatch(r *Recognize) {
	if p.isPair("all", "rows") {
		panic(unsupported(p.here(), "ALL ROWS PER MATCH").hint("Gather a match's rows with array_agg in MEASURES."))
	}
	p.acceptPhrase("one", "row", "per", "match")
	r.AllMatches = p.acceptPhrase("all", "matches")
}

func (p *parser) afterMatch() Skip {
	at := p.here()
	if !p.acceptPhrase("after", "match", "skip") || p.acceptPhrase("past", "last", "row") {
		return SkipPastLastRow
	}
	switch p.expect("to"); {
	case p.acceptPhrase("next", "row"):
		return SkipToNextRow
	case p.acceptPhrase("current", "row"):
		return SkipToCurrentRow
	}
	panic(unsupported(at, "AFTER MATCH SKIP TO a variable").hint("Skip PAST LAST ROW, TO NEXT ROW or TO CURRENT ROW."))
}

// isSign reports whether a character of a pattern comes next. The lexer runs such characters together, as in "A+?|B".
func (p *parser) isSign(sign byte) bool {
	return (p.token.kind == symbolToken || p.token.kind == operatorToken) && p.token.text[0] == sign
}

func (p *parser) acceptSign(sign byte) bool {
	switch {
	case !p.isSign(sign):
		return false
	case len(p.token.text) == 1:
		p.advance()
	default:
		p.token.text, p.token.start = p.token.text[1:], p.token.start+1
	}
	return true
}

func (p *parser) rowAlternatives() *RowPattern {
	defer p.leave(p.enter())
	choice := &RowPattern{Node: p.here(), Kind: RowAlternatives}
	for more := true; more; more = p.acceptSign('|') {
		sequence := &RowPattern{Node: p.here(), Kind: RowSequence}
		for sequence.Parts == nil || !p.isSign('|') && !p.is(")") && !p.is(",") {
			sequence.Parts = append(sequence.Parts, p.rowRepetition())
		}
		choice.Parts = append(choice.Parts, sequence.simplified())
	}
	return choice.simplified()
}

func (r *RowPattern) simplified() *RowPattern {
	if len(r.Parts) == 1 {
		return r.Parts[0]
	}
	return r
}

// rowRepetition parses an operand with its quantifiers. As in Esper, braces may follow one of the others.
func (p *parser) rowRepetition() *RowPattern {
	pattern := p.rowOperand()
	repeat := func(least, most int) {
		pattern = &RowPattern{pattern.Node, RowRepetition, "", []*RowPattern{pattern}, least, most, p.acceptSign('?')}
	}
	switch {
	case p.acceptSign('*'):
		repeat(0, Unlimited)
	case p.acceptSign('+'):
		repeat(1, Unlimited)
	case p.acceptSign('?'):
		repeat(0, 1)
	}
	if p.is("{") && p.ahead.key() != "-" {
		repeat(p.rowBounds())
	}
	return pattern
}

func (p *parser) rowBounds() (least, most int) {
	at := p.here()
	if p.advance(); !p.is(",") {
		least = p.rowBound()
	}
	if most = least; p.accept(",") {
		if most = Unlimited; !p.is("}") {
			most = p.rowBound()
		}
	}
	if p.expect("}"); most != Unlimited && most < max(least, 1) {
		panic(failAt(at, sqlerr.InvalidParameterValue,
			"the upper bound of a quantifier must be at least 1, and no less than the lower"))
	}
	return least, most
}

func (p *parser) rowBound() int {
	if p.token.kind != integerToken {
		panic(p.unexpected())
	}
	return int(p.integer(32))
}

func (p *parser) rowOperand() *RowPattern {
	at := p.here()
	switch {
	case p.is("("):
		return enclosed(p, p.rowAlternatives)
	case p.isPair("permute", "("), p.isPair("match_recognize_permute", "("):
		p.advance()
		return (&RowPattern{Node: at, Kind: RowPermutation, Parts: enclosedList(p, p.rowAlternatives)}).simplified()
	case p.isPair("{", "-"):
		panic(unsupported(at, "an exclusion in a row pattern"))
	case p.isSign('^'), p.isSign('$'):
		panic(unsupported(at, "an anchor in a row pattern"))
	}
	return &RowPattern{Node: at, Variable: p.name().Text}
}
