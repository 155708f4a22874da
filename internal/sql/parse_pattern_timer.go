package sql

// The fields of timer:at are minutes, hours, days, months and days of the week, and perhaps seconds.
const (
	leastCalendarFields = 5
	mostCalendarFields  = 6
)

// patternTimer parses what follows "timer:" where an event could stand.
func (p *parser) patternTimer(start Node) *Pattern {
	timer := &Pattern{Op: PatternInterval}
	switch {
	case p.accept("interval"):
		timer.Args = []StoredExpr{enclosed(p, p.patternPeriod)}
	case p.accept("at"):
		p.calendar(timer)
	case p.is("schedule"):
		panic(unsupported(start, "timer:schedule").hint("Use timer:at or timer:interval."))
	default:
		panic(p.unexpected().hint("A pattern waits with timer:interval or timer:at. timer:within follows where."))
	}
	timer.Text = p.since(start)
	return timer
}

// patternPeriod parses a period, or an expression and the unit of time that it counts.
func (p *parser) patternPeriod() StoredExpr {
	return p.stored(func() Expr {
		amount := p.period()
		at, unit := p.here(), periodUnits[p.token.key()]
		if unit == "" {
			return amount
		}
		p.advance()
		interval := TypeName{QualifiedName: QualifiedName{Node: at, Name: "interval"}}
		return &Binary{Node: at, Op: "*", Left: amount, Right: &Cast{at, p.literal(at, StringLiteral, "1 "+unit), interval}}
	})
}

// calendar parses the arguments of timer:at.
func (p *parser) calendar(timer *Pattern) {
	timer.Op = PatternAt
	p.expect("(")
	timer.Fields = []CalendarField{p.calendarField()}
	for len(timer.Fields) < mostCalendarFields && p.accept(",") {
		timer.Fields = append(timer.Fields, p.calendarField())
	}
	if p.accept(",") {
		timer.Zone = p.stringConstant()
	}
	if len(timer.Fields) < leastCalendarFields || !p.accept(")") {
		panic(p.unexpected().hint("Write timer:at(minutes, hours, days, months, weekdays [, seconds [, 'zone']])."))
	}
}

func (p *parser) calendarField() CalendarField {
	field := CalendarField{Node: p.here()}
	if !p.accept("[") {
		field.Ranges = []CalendarRange{p.calendarRange()}
		return field
	}
	field.Ranges = list(p, p.calendarRange)
	p.expect("]")
	return field
}

func (p *parser) calendarRange() (r CalendarRange) {
	at := p.here()
	switch {
	case p.token.kind == operatorToken && p.token.text == "*/":
		p.advance()
		return p.calendarStep()
	case p.acceptPhrase("*", "/"):
		return p.calendarStep()
	case p.accept("*"):
		return CalendarRange{Step: 1}
	case p.accept("last"):
		return CalendarRange{Last: true}
	case p.is("lastweekday"), p.ahead.key() == "weekday", p.ahead.key() == "last":
		panic(unsupported(at, "choosing the nearest or last weekday in timer:at"))
	}
	r.From = int(p.integer(32))
	if r.To = r.From; p.accept(":") {
		r.To = int(p.integer(32))
	}
	return r
}

func (p *parser) calendarStep() CalendarRange {
	at, step := p.here(), int(p.integer(32))
	if step < 1 {
		panic(invalid(at, "the step after */ must be at least 1"))
	}
	return CalendarRange{Step: step}
}
