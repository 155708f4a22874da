package sql

import "slices"

// ListenerObject is the kind of a listener.
const ListenerObject ObjectKind = "LISTENER"

func (p *parser) createTrigger(replace bool) Statement {
	s := &CreateTrigger{OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.name()}
	p.refuse("instead", "an INSTEAD OF trigger")
	s.After = p.expectAny("before", "after") == "after"
	p.hookedWrites(&s.Hook)
	if at := p.here(); !p.eachRow() {
		panic(unsupported(at, "a trigger for each statement").hint("Write FOR EACH ROW."))
	}
	p.hookAction(&s.Hook)
	return s
}

func (p *parser) createListener(replace bool) Statement {
	s := &CreateListener{OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.qualifiedName(), Options: p.withOptions()}
	if p.is("before") {
		panic(p.unexpected().hint("A listener is called after a commit. Use CREATE TRIGGER to act before a write."))
	}
	p.expect("after")
	s.After = true
	p.hookedWrites(&s.Hook)
	p.eachRow()
	p.hookAction(&s.Hook)
	if p.isPair("with", "(") {
		panic(p.unexpected().hint("Put WITH (...) before AFTER."))
	}
	return s
}

func (p *parser) hookedWrites(h *Hook) {
	for more := true; more; more = p.accept("or") {
		p.refuse("truncate", "a trigger on TRUNCATE")
		command := Name{Node: p.here()}
		command.Text = p.expectAny("insert", "update", "delete")
		if slices.ContainsFunc(h.Commands, func(earlier Name) bool { return earlier.Text == command.Text }) {
			panic(invalid(command.Node, "duplicate trigger events specified"))
		}
		if h.Commands = append(h.Commands, command); command.Text == "update" && p.accept("of") {
			h.Of = list(p, p.name)
		}
	}
	p.expect("on")
	h.Table = p.qualifiedName()
	p.refuse("referencing", "REFERENCING")
}

// eachRow parses FOR EACH ROW, if that comes next.
func (p *parser) eachRow() bool {
	if !p.accept("for") {
		return false
	}
	p.accept("each")
	if p.is("statement") {
		panic(unsupported(p.here(), "a trigger for each statement").hint("Write FOR EACH ROW."))
	}
	p.expect("row")
	return true
}

func (p *parser) hookAction(h *Hook) {
	if p.accept("when") {
		h.When = enclosed(p, p.storedExpr)
	}
	p.expect("execute")
	p.expectAny("function", "procedure")
	h.Function = p.qualify(p.label())
	if p.expect("("); !p.is(")") {
		h.Args = list(p, func() string { return p.plainValue().Text })
	}
	p.expect(")")
}

func (p *parser) dropTrigger() Statement {
	s := &DropTrigger{IfExists: p.ifExists(), Name: p.name()}
	p.expect("on")
	s.Table = p.qualifiedName()
	p.cascade() // nothing depends on a trigger
	return s
}

func (p *parser) callProcedure() Statement {
	s := &CallProcedure{Call: p.call(p.qualify(p.label()))}
	if c := s.Call; c.Star || c.Distinct || c.Variadic || c.OrderBy != nil || c.Filter != nil || c.Over != nil {
		panic(invalid(c.Node, "a procedure is called with a plain list of arguments"))
	}
	if !p.is("on") {
		return s
	}
	s.On = p.placement()
	if p.accept("reduce") {
		s.Reduce = p.qualify(p.label())
	}
	return s
}

func (p *parser) placement() *Placement {
	on := &Placement{Node: p.here()}
	if p.expect("on"); p.acceptPhrase("all", "partitions") {
		return on
	}
	if on.Table = (&TableRef{QualifiedName: p.qualifiedName()}); p.is("as") {
		on.Table.Alias = p.bareAlias()
	}
	switch at := p.here(); {
	case p.accept("key"):
		on.Keys = &Query{Text: Text{Node: at}, Body: &Values{at, [][]Expr{enclosedList(p, p.expr)}}}
	case p.accept("keys"):
		on.Keys = enclosed(p, p.keys)
	default:
		on.Where = p.optionalExpr("where")
	}
	return on
}

// keys parses a query, or a list of keys as the VALUES that it stands for.
func (p *parser) keys() *Query {
	if startsQuery(p.token.key()) {
		return p.query()
	}
	values := &Values{Node: p.here()}
	for _, key := range list(p, p.expr) {
		parts := []Expr{key}
		if row, ok := key.(*Row); ok {
			parts = row.Fields
		}
		values.Rows = append(values.Rows, parts)
	}
	return &Query{Text: Text{Node: values.Node}, Body: values}
}
