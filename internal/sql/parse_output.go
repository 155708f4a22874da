package sql

// atOutput reports whether an OUTPUT clause comes next. The word after it tells it from an alias.
func (p *parser) atOutput() bool {
	if !p.is("output") {
		return false
	}
	switch p.ahead.key() {
	case "every", "all", "first", "last", "snapshot", "after", "at", "when":
		return true
	}
	return false
}

var outputKinds = map[string]OutputKind{"first": OutputFirst, "last": OutputLast, "snapshot": OutputSnapshot}

// outputRate parses a query's OUTPUT clause, if one comes next.
func (p *parser) outputRate(q *Query) {
	if !p.atOutput() {
		return
	} else if q.Output != nil {
		panic(invalid(p.here(), "multiple OUTPUT clauses not allowed"))
	}
	rate := &OutputRate{Node: p.here()}
	p.advance()
	rate.Kind = outputKinds[p.acceptAny("all", "first", "last", "snapshot")]
	if p.is("after") || p.is("at") || p.is("when") {
		panic(unsupported(p.here(), "OUTPUT with AFTER, AT or WHEN").
			hint("Write OUTPUT EVERY with a length of time or a number of events."))
	}
	p.expect("every")
	rate.Every = p.period()
	rate.Counted = p.acceptAny("events", "event") != ""
	q.Output = rate
}
