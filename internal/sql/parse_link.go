package sql

import "strconv"

// LinkObject is the kind of a link.
const LinkObject ObjectKind = "LINK"

// CreateLink is CREATE LINK.
type CreateLink struct {
	Text
	OrReplace, IfNotExists bool
	Name                   QualifiedName
	URL                    *Literal
	Interests              []Interest
	Options                []Option
}

// Interest is an item of a link's FOR.
type Interest struct {
	Name     QualifiedName
	Where    StoredExpr // it has no Expr if none was written
	Priority int
	OnDemand bool
	Limit    int // of the keys that are held on demand, or 0
}

// maxPriority is far more than there is use for, since each priority has a connection.
const maxPriority = 1000

func (p *parser) createLink(replace bool) Statement {
	s := &CreateLink{OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	p.expect("to")
	p.secret = "Write TO 'postgres://...'."
	s.URL = p.stringConstant()
	p.secret = ""
	p.expect("for")
	p.expectAny("table", "stream", "view")
	s.Interests = []Interest{p.interest()}
	for p.accept(",") {
		if !p.accept("table") && p.ahead.isName() && p.ahead.key() != "priority" {
			p.acceptAny("stream", "view")
		}
		s.Interests = append(s.Interests, p.interest())
	}
	p.secret = "Write options as WITH (name = 'text', ...)."
	s.Options = p.withOptions()
	return s
}

func (p *parser) interest() Interest {
	in := Interest{Name: p.qualifiedName()}
	if p.accept("where") {
		in.Where = p.storedExpr()
	}
	if in.OnDemand = p.acceptPhrase("on", "demand"); in.OnDemand && p.accept("limit") {
		number := p.signedNumber()
		n, err := strconv.Atoi(number.Text)
		if in.Limit = n; err != nil || n < 1 {
			panic(invalid(number.Node, "the LIMIT of ON DEMAND is a whole number from 1"))
		}
	}
	if in.OnDemand && (in.Where.Expr != nil || p.is("where")) {
		panic(unsupported(in.Name.Node, "WHERE together with ON DEMAND").
			hint("To keep rows from this site, give the link's role a policy on the far side."))
	}
	if p.accept("priority") {
		number := p.signedNumber()
		n, err := strconv.Atoi(number.Text)
		if in.Priority = n; err != nil || n < -maxPriority || n > maxPriority {
			panic(invalid(number.Node, "a priority is a whole number from -%d to %d", maxPriority, maxPriority))
		}
	}
	return in
}
