package sql

import (
	"strconv"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// MaxParams is the highest n of $n: the protocol counts parameters in 16 bits.
const MaxParams = 1<<16 - 1

// maxLiteralBlock bounds the blocks in which constants are allocated, and so what the last one wastes.
const maxLiteralBlock = 256

// primary parses an expression that has no operator outside parentheses.
func (p *parser) primary() Expr {
	at := p.here()
	switch p.token.kind {
	case integerToken, numericToken, stringToken:
		return p.constant()
	case paramToken:
		return p.indirection(p.param())
	}
	switch p.token.key() {
	case "(":
		return p.parenthesised()
	case "null":
		p.advance()
		return p.literal(at, NullLiteral, "")
	case "true", "false":
		return p.literal(at, BoolLiteral, p.next())
	case "default":
		p.advance()
		return &Default{at}
	case "case":
		return p.caseExpr()
	case "array":
		p.advance()
		if p.is("(") {
			return &Subquery{at, ArraySubquery, enclosed(p, p.query)}
		}
		return p.array(at)
	}
	if p.token.class != unreserved {
		if special := p.specialForm(); special != nil {
			return special
		}
	}
	if p.atKeywordTypedLiteral() {
		return p.typedLiteral(p.keywordType())
	}
	return p.named()
}

func (p *parser) literal(at Node, kind LiteralKind, text string) *Literal {
	if len(p.literals) == cap(p.literals) {
		p.literals = make([]Literal, 0, min(2*cap(p.literals)+4, maxLiteralBlock))
	}
	p.literals = append(p.literals, Literal{at, kind, text})
	return &p.literals[len(p.literals)-1]
}

// constant consumes the current token as a number if it is one, and otherwise as a string.
func (p *parser) constant() *Literal {
	at, kind := p.here(), StringLiteral
	switch p.token.kind {
	case integerToken:
		kind = IntegerLiteral
	case numericToken:
		kind = NumericLiteral
	}
	return p.literal(at, kind, p.next())
}

func (p *parser) stringConstant() *Literal {
	at := p.here()
	return p.literal(at, StringLiteral, p.expectKind(stringToken))
}

func (p *parser) param() *Param {
	at, digits := p.here(), p.next()
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || n > MaxParams {
		panic(failAt(at, sqlerr.UndefinedParameter, "there is no parameter $%s", truncate(digits, maxQuotedBytes)))
	}
	return &Param{at, n}
}

func (p *parser) parenthesised() Expr {
	at := p.here()
	items, query := p.listOrQuery()
	switch {
	case query != nil:
		return p.indirection(&Subquery{at, ScalarSubquery, query})
	case len(items) > 1:
		return p.row(at, items)
	}
	return p.indirection(items[0])
}

// listOrQuery parses parentheses that hold either expressions or a query. A query may itself begin with a parenthesis,
// so its first operand is read as an expression, and what follows that decides.
func (p *parser) listOrQuery() (items []Expr, query *Query) {
	p.expect("(")
	items, query = p.itemsOrQuery()
	p.expect(")")
	return items, query
}

func (p *parser) itemsOrQuery() (items []Expr, query *Query) {
	start := p.here()
	if p.atQuery() {
		query = p.query()
	} else {
		items = list(p, p.expr)
		if first, ok := items[0].(*Subquery); ok && len(items) == 1 && first.Kind == ScalarSubquery && !p.is(":") {
			items, query = nil, p.continueQuery(start, first.Query)
		}
	}
	return items, query
}

// row returns a row of the fields, or the OVERLAPS that begins with it.
func (p *parser) row(at Node, fields []Expr) Expr {
	operator := p.here()
	if !p.accept("overlaps") {
		return &Row{at, fields}
	}
	p.accept("row")
	right := enclosedList(p, p.expr)
	if len(fields) != 2 || len(right) != 2 {
		panic(invalid(operator, "each side of OVERLAPS must have two values"))
	}
	return call(operator, "overlaps", append(fields, right...)...)
}

// indirection parses the subscripts and fields that follow an operand.
func (p *parser) indirection(operand Expr) Expr {
	for {
		at := Node{operand.Position()}
		switch {
		case p.is("["):
			p.deepen()
			operand = &Subscript{at, operand, p.indexes()}
		case p.acceptPhrase(".", "*"):
			return &Field{at, operand, ""}
		case p.accept("."):
			p.deepen()
			operand = &Field{at, operand, p.label().Text}
		default:
			return operand
		}
	}
}

func (p *parser) indexes() (indexes []Index) {
	for p.accept("[") {
		var index Index
		if !p.is(":") {
			index.Lower = p.expr()
		}
		if index.Slice = p.accept(":"); index.Slice && !p.is("]") {
			index.Upper = p.expr()
		}
		p.expect("]")
		indexes = append(indexes, index)
	}
	return indexes
}

func (p *parser) array(at Node) Expr {
	defer p.leave(p.enter())
	array := &Array{Node: at}
	p.expect("[")
	if p.is("[") {
		array.Elements = list(p, func() Expr { return p.array(p.here()) })
	} else if !p.is("]") {
		array.Elements = list(p, p.expr)
	}
	p.expect("]")
	return array
}

func (p *parser) caseExpr() Expr {
	c := &Case{Node: p.here()}
	p.advance()
	if !p.is("when") {
		c.Operand = p.expr()
	}
	for len(c.Whens) == 0 || p.is("when") {
		p.expect("when")
		condition := p.expr()
		p.expect("then")
		c.Whens = append(c.Whens, When{condition, p.expr()})
	}
	c.Else = p.optionalExpr("else")
	p.expect("end")
	return c
}

// named parses what begins with a name: a column, a star, a call or a typed literal.
func (p *parser) named() Expr {
	at, applied := p.here(), p.ahead.key() == "(" || p.ahead.kind == stringToken
	if applied && p.token.isFunctionName() {
		return p.application(QualifiedName{at, "", p.next()})
	}
	column := &ColumnRef{Node: at, Name: p.name().Text}
	for p.accept(".") {
		if column.Schema != "" {
			panic(unsupported(at, "a name qualified by a database"))
		}
		if p.accept("*") {
			return &Star{at, column.Table, column.Name}
		}
		column.Schema, column.Table, column.Name = column.Table, column.Name, p.label().Text
		if column.Schema == "" && (p.is("(") || p.token.kind == stringToken) {
			return p.application(QualifiedName{at, column.Table, column.Name})
		}
	}
	return p.indirection(column)
}

// application parses the arguments of a function, or the modifiers and text of a typed literal.
func (p *parser) application(name QualifiedName) Expr {
	typ := TypeName{QualifiedName: name}
	if p.is("(") {
		c := p.call(name)
		if p.token.kind != stringToken {
			return c
		}
		for _, arg := range c.Args {
			typ.Modifiers = append(typ.Modifiers, modifier(arg))
		}
	}
	return p.typedLiteral(typ)
}
