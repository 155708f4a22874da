package sql

import (
	"slices"
	"strings"
)

func call(at Node, name string, args ...Expr) *Call { return &Call{Node: at, Name: name, Args: args} }

// call parses what follows a function's name.
func (p *parser) call(name QualifiedName) *Call {
	c := &Call{Node: name.Node, Schema: name.Schema, Name: name.Name}
	p.expect("(")
	if c.Star = p.accept("*"); !c.Star && !p.is(")") {
		c.Distinct = p.acceptAny("distinct", "all") == "distinct"
		p.arguments(c)
		c.OrderBy = p.orderBy()
	} else if c.Star && p.isPair(",", "filter") {
		p.advance()
		p.filterArgument(c)
	}
	p.expect(")")
	if at := p.here(); p.acceptPhrase("within", "group", "(", "order", "by") {
		if c.OrderBy != nil || c.Distinct || c.Variadic {
			panic(invalid(at, "cannot use ORDER BY, DISTINCT or VARIADIC in the arguments with WITHIN GROUP"))
		}
		c.OrderBy, c.WithinGroup = list(p, p.sortKey), true
		p.expect(")")
	}
	if c.Filter == nil && p.acceptPhrase("filter", "(", "where") {
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("over") {
		c.Over = p.over()
	}
	return c
}

func (p *parser) arguments(c *Call) {
	named := false
	for more := true; more; more = p.accept(",") {
		if c.Args != nil && p.isPair("filter", ":") {
			p.filterArgument(c)
			break
		}
		if c.Variadic {
			panic(p.unexpected())
		}
		c.Variadic = p.accept("variadic")
		name := ""
		if key := p.ahead.key(); (key == "=>" || key == ":=") && p.token.isFunctionName() {
			name, named = p.next(), true
			p.advance()
		} else if named {
			panic(invalid(p.here(), "positional argument cannot follow named argument"))
		}
		c.Args, c.ArgNames = append(c.Args, p.expr()), append(c.ArgNames, name)
	}
	if !named {
		c.ArgNames = nil
	}
}

// filterArgument parses Esper's spelling of an aggregate's FILTER clause, which is its last argument.
func (p *parser) filterArgument(c *Call) {
	p.expect("filter", ":")
	c.Filter = p.expr()
}

// specialForm parses a function that has syntax of its own, or returns nil if none comes next.
func (p *parser) specialForm() Expr {
	at, word := p.here(), p.token.key()
	switch word {
	case "current_schema":
		if p.ahead.key() == "(" {
			return nil
		}
		fallthrough
	case "current_date", "current_user", "current_role", "session_user", "user", "current_catalog":
		return call(at, p.next())
	case "current_time", "current_timestamp", "localtime", "localtimestamp":
		c := call(at, p.next())
		if p.is("(") {
			c.Args = []Expr{enclosed(p, p.signedNumber)}
		}
		return c
	case "collation":
		if p.ahead.key() == "for" {
			panic(unsupported(at, "COLLATION FOR"))
		}
	}
	rule := specialRule(word)
	if rule == nil || p.ahead.key() != "(" {
		return nil
	}
	p.advance()
	p.advance()
	form := rule(p, call(at, word))
	p.expect(")")
	if row, ok := form.(*Row); ok {
		return p.row(at, row.Fields)
	}
	return form
}

// specialRule returns the rule for what stands in parentheses after the word. A rule is given a call without arguments.
func specialRule(word string) func(*parser, *Call) Expr {
	switch word {
	case "cast":
		return (*parser).cast
	case "exists":
		return func(p *parser, c *Call) Expr { return &Subquery{c.Node, ExistsSubquery, p.query()} }
	case "row":
		return (*parser).explicitRow
	case "coalesce", "greatest", "least", "grouping":
		return func(p *parser, c *Call) Expr { return c.with(list(p, p.expr)...) }
	case "nullif":
		return func(p *parser, c *Call) Expr { return c.with(p.expr(), p.exprAfter(",")) }
	case "extract":
		return (*parser).extract
	case "position":
		return (*parser).position
	case "substring":
		return (*parser).substring
	case "overlay":
		return (*parser).overlay
	case "trim":
		return (*parser).trim
	case "normalize", "treat", "xmlconcat", "xmlelement", "xmlexists", "xmlforest", "xmlparse", "xmlpi", "xmlroot",
		"xmlserialize", "xmltable":
		return func(_ *parser, c *Call) Expr { panic(unsupported(c.Node, strings.ToUpper(c.Name))) }
	}
	return nil
}

func (c *Call) with(args ...Expr) *Call {
	c.Args = append(c.Args, args...)
	return c
}

func (p *parser) exprAfter(key string) Expr {
	p.expect(key)
	return p.expr()
}

// moreArguments parses the rest of an ordinary argument list.
func (p *parser) moreArguments(c *Call) *Call {
	if p.accept(",") {
		c.Args = appendList(p, c.Args, p.expr)
	}
	return c
}

func (p *parser) cast(c *Call) Expr {
	operand := p.expr()
	p.expect("as")
	return &Cast{c.Node, operand, p.typeName()}
}

func (p *parser) explicitRow(c *Call) Expr {
	if p.is(")") {
		return &Row{Node: c.Node}
	}
	return &Row{c.Node, list(p, p.expr)}
}

func (p *parser) extract(c *Call) Expr {
	if p.token.kind != stringToken && !p.token.isName() {
		panic(p.unexpected())
	}
	return c.with(p.constant(), p.exprAfter("from"))
}

func (p *parser) position(c *Call) Expr {
	part := p.restrictedExpr()
	p.expect("in")
	return c.with(p.restrictedExpr(), part)
}

func (p *parser) substring(c *Call) Expr {
	c.with(p.expr())
	switch p.acceptAny("from", "for", "similar") {
	case "from":
		if c.with(p.expr()); p.accept("for") {
			c.with(p.expr())
		}
		return c
	case "for":
		length := p.expr()
		if p.accept("from") {
			return c.with(p.expr(), length)
		}
		return c.with(p.literal(c.Node, IntegerLiteral, "1"), &Cast{c.Node, length, builtinType(c.Node, "int4")})
	case "similar":
		return c.with(p.expr(), p.exprAfter("escape"))
	}
	return p.moreArguments(c)
}

func (p *parser) overlay(c *Call) Expr {
	if c.with(p.expr()); !p.accept("placing") {
		return p.moreArguments(c)
	}
	if c.with(p.expr(), p.exprAfter("from")); p.accept("for") {
		c.with(p.expr())
	}
	return c
}

func (p *parser) trim(c *Call) Expr {
	switch p.acceptAny("leading", "trailing", "both") {
	case "leading":
		c.Name = "ltrim"
	case "trailing":
		c.Name = "rtrim"
	default:
		c.Name = "btrim"
	}
	if p.accept("from") {
		return c.with(list(p, p.expr)...)
	}
	first := []Expr{p.expr()}
	if p.accept("from") {
		return c.with(slices.Concat(list(p, p.expr), first)...)
	}
	return p.moreArguments(c.with(first...))
}
