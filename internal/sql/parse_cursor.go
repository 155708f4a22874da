package sql

func (p *parser) prepare() Statement {
	if p.is("transaction") && p.ahead.kind == stringToken {
		panic(unsupported(p.here(), "PREPARE TRANSACTION"))
	}
	s := &Prepare{Name: p.name()}
	if p.is("(") {
		s.Types = enclosedList(p, p.typeName)
	}
	p.expect("as")
	s.Statement = p.rowSource()
	return s
}

func (p *parser) execute() Statement {
	s := &Execute{Name: p.name()}
	if p.is("(") {
		s.Args = enclosedList(p, p.expr)
	}
	return s
}

func (p *parser) deallocate() Statement {
	if p.ahead.isLabel() {
		p.accept("prepare")
	}
	return &Deallocate{Name: p.nameOrAll()}
}

func (p *parser) nameOrAll() Name {
	if p.accept("all") {
		return Name{}
	}
	return p.name()
}

func (p *parser) declare() Statement {
	s := &Declare{Name: p.name()}
	for !p.accept("cursor") {
		switch p.expectAny("binary", "scroll", "no", "insensitive", "asensitive") {
		case "binary":
			s.Binary = true
		case "scroll":
			s.Scroll = true
		case "no":
			p.expect("scroll")
			s.NoScroll = true
		}
	}
	s.Hold = !p.acceptPhrase("without", "hold") && p.acceptPhrase("with", "hold")
	if p.expect("for"); p.is("subscribe") {
		s.Statement = p.statement()
	} else {
		s.Statement = p.query()
	}
	return s
}

func (p *parser) fetch(move bool) Statement {
	s := &Fetch{Move: move, Count: 1}
	// A cursor may have the name of a direction.
	if key := p.ahead.key(); p.ahead.kind != endToken && key != ";" && key != "with" {
		p.fetchDirection(s)
	}
	p.acceptAny("from", "in")
	s.Cursor, s.Options = p.name(), p.withOptions()
	return s
}

func (p *parser) fetchDirection(s *Fetch) {
	switch p.acceptAny("next", "prior", "first", "last", "absolute", "relative", "forward", "backward") {
	case "next":
	case "prior":
		s.Direction = Backward
	case "first":
		s.Direction = Absolute
	case "last":
		s.Direction, s.Count = Absolute, -1
	case "absolute":
		s.Direction, s.Count = Absolute, p.integer(32)
	case "relative":
		s.Direction, s.Count = Relative, p.integer(32)
	case "backward":
		s.Direction = Backward
		fallthrough
	default:
		if p.accept("all") {
			s.Count = FetchAll
		} else if p.atNumber() {
			s.Count = p.integer(32)
		}
	}
}
