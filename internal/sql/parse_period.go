package sql

import "strings"

// periodUnits maps Esper's words for units of time to PostgreSQL's.
var periodUnits = map[string]string{
	"usec": "microseconds", "microsecond": "microseconds", "microseconds": "microseconds",
	"msec": "milliseconds", "ms": "milliseconds", "millisecond": "milliseconds", "milliseconds": "milliseconds",
	"sec": "seconds", "second": "seconds", "seconds": "seconds",
	"min": "minutes", "minute": "minutes", "minutes": "minutes",
	"hour": "hours", "hours": "hours", "day": "days", "days": "days", "week": "weeks", "weeks": "weeks",
	"month": "months", "months": "months", "year": "years", "years": "years",
}

// atPeriod reports whether a number and a unit of time come next.
func (p *parser) atPeriod() bool {
	return (p.token.kind == integerToken || p.token.kind == numericToken) && periodUnits[p.ahead.key()] != ""
}

// period parses an expression, or a length of time such as "1 sec 500 msec", which arrives as an interval.
func (p *parser) period() Expr {
	at := p.here()
	var words []string
	for p.atPeriod() {
		words = append(words, p.next(), periodUnits[p.next()])
	}
	if words == nil {
		return p.expr()
	}
	text := &Literal{at, StringLiteral, strings.Join(words, " ")}
	return &Cast{at, text, TypeName{QualifiedName: QualifiedName{Node: at, Name: "interval"}}}
}

// Canonical returns SQL text without what only its layout decides: comments, spacing and the case of words.
func Canonical(text string) string {
	var words []string
	l := lexer{input: text}
	for t := new(token); ; {
		switch l.scan(t); t.kind {
		case endToken:
			return strings.Join(words, " ")
		case wordToken:
			words = append(words, t.text)
		default:
			words = append(words, text[t.start:t.end])
		}
	}
}
