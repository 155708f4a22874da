package sql

import "strings"

func (p *parser) signature() Signature {
	if !p.token.isName() && !p.token.isFunctionName() {
		panic(p.unexpected())
	}
	s := Signature{Name: p.qualify(p.label()), Listed: p.accept("(")}
	if s.Listed {
		if !p.accept("*") && !p.is(")") {
			s.Params = list(p, p.parameter)
		}
		p.refuse("order", "an ordered-set aggregate of your own")
		p.expect(")")
	}
	return s
}

func (p *parser) parameter() (param Parameter) {
	p.parameterMode()
	named := p.ahead.isFunctionName() || keywordTypes[p.ahead.key()] != "" || p.ahead.key() == "in"
	if named && p.token.isFunctionName() && !p.atKeywordType() {
		param.Name = p.label()
		p.parameterMode()
	}
	if param.Type = p.typeName(); p.acceptAny("default", "=") != "" {
		param.Default = p.storedExpr()
	}
	return param
}

func (p *parser) parameterMode() {
	p.accept("in")
	p.refuse("out", "an OUT parameter")
	p.refuse("inout", "an INOUT parameter")
	p.refuse("variadic", "a VARIADIC parameter")
}

func (p *parser) createRoutine(kind ObjectKind, replace bool) Statement {
	s := &CreateRoutine{Kind: kind, OrReplace: replace, IfNotExists: p.ifNotExists(), Signature: p.signature()}
	if !s.Listed {
		panic(p.unexpected())
	}
	seen := map[string]bool{}
	once := func(clause func(*CreateRoutine) string) string {
		at, name := p.here(), clause(s)
		if seen[name] {
			panic(invalid(at, "conflicting or redundant options"))
		}
		seen[name] = true
		return name
	}
	if kind == AggregateObject {
		s.Steps = map[string]QualifiedName{}
		enclosedList(p, func() string { return once(p.aggregateOption) })
		s.Options = p.withOptions()
		return s
	}
	for !p.atStatementEnd() {
		once(p.routineClause)
	}
	return s
}

// routineClause parses one clause into s, and returns a name that it shares with those that it excludes.
func (p *parser) routineClause(s *CreateRoutine) string {
	at := p.here()
	for word, feature := range map[string]string{
		"begin": "BEGIN ATOMIC", "set": "SET on a routine", "window": "a window function of your own",
		"leakproof": "LEAKPROOF", "support": "SUPPORT", "transform": "TRANSFORM",
	} {
		p.refuse(word, feature)
	}
	switch {
	case p.acceptPhrase("returns", "null", "on", "null", "input"), p.accept("strict"):
		s.Strict = true
		return "strict"
	case p.acceptPhrase("called", "on", "null", "input"):
		return "strict"
	case p.accept("returns"):
		p.refuse("table", "RETURNS TABLE")
		p.refuse("setof", "RETURNS SETOF")
		s.Returns = new(p.typeName())
		return "returns"
	case p.accept("language"):
		if p.token.kind == stringToken {
			s.Language = Name{p.here(), strings.ToLower(p.next())}
		} else {
			s.Language = p.label()
		}
		return "language"
	case p.accept("as"):
		s.Body = p.stringConstant()
		return "body"
	case p.accept("return"):
		if s.Body = p.literal(at, StringLiteral, "SELECT "+p.storedExpr().Source); s.Language.Text == "" {
			s.Language = Name{at, "sql"}
		} else if s.Language.Text != "sql" {
			panic(invalid(at, "RETURN is only for LANGUAGE sql"))
		}
		return "body"
	case p.is("immutable"), p.is("stable"), p.is("volatile"):
		s.Volatility = p.next()
		return "volatility"
	case p.acceptPhrase("security", "definer"):
		panic(unsupported(at, "SECURITY DEFINER"))
	case p.acceptPhrase("security", "invoker"), p.acceptPhrase("not", "leakproof"):
		return p.since(at).Source
	case p.accept("parallel"): // this and the cost are advice that the planner has no use for
		p.expectAny("safe", "restricted", "unsafe")
		return "parallel"
	case p.is("with"):
		s.Options = p.withOptions()
		return "with"
	case p.accept("cost"):
		p.signedNumber()
		return "cost"
	}
	panic(p.unexpected())
}

// aggregateOptions has Heddle's name for each of PostgreSQL's options that it shares.
var aggregateOptions = map[string]string{
	"stype": "state", "initcond": "initial", "sfunc": "add", "minvfunc": "remove", "combinefunc": "merge", "finalfunc": "final",
}

// aggregateOption is routineClause for an aggregate.
func (p *parser) aggregateOption(s *CreateRoutine) string {
	word := p.label()
	name := word.Text
	if own := aggregateOptions[name]; own != "" {
		name = own
	}
	switch name {
	case "state":
		p.expect("=")
		s.State = new(p.typeName())
	case "initial":
		if p.expect("="); p.atNumber() {
			s.Start = p.signedNumber()
		} else {
			s.Start = p.stringConstant()
		}
	case "add", "remove", "merge", "final":
		p.expect("=")
		s.Steps[name] = p.qualify(p.label())
	case "parallel":
		p.expect("=")
		p.expectAny("safe", "restricted", "unsafe")
	default:
		panic(unsupported(word.Node, "the aggregate option "+strings.ToUpper(name)).
			hint("The options are STATE, INITIAL, ADD, REMOVE, MERGE and FINAL."))
	}
	return name
}

func (p *parser) alterRoutine(kind ObjectKind) Statement {
	s := &AlterRoutine{Kind: kind, Signature: p.signature()}
	switch {
	case p.acceptPhrase("rename", "to"):
		s.RenameTo = p.name()
	case p.acceptPhrase("owner", "to"):
		s.Owner = new(p.roleName())
	case p.atStatementEnd():
		panic(p.unexpected())
	default:
		panic(unsupported(p.here(), "ALTER "+string(kind)+" ... "+strings.ToUpper(p.token.text)).hint("Use CREATE OR REPLACE."))
	}
	return s
}
