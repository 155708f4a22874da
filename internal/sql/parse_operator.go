package sql

import "strings"

// precedence is how tightly an operator binds, as in PostgreSQL.
type precedence uint8

const (
	noOperator precedence = iota
	orLevel
	andLevel
	notLevel
	isLevel
	comparisonLevel
	predicateLevel // BETWEEN, IN, LIKE, ILIKE, SIMILAR TO
	otherLevel
	sumLevel
	productLevel
	powerLevel
	zoneLevel
	collateLevel
	signLevel
	castLevel
)

func (p *parser) expr() Expr { return p.operand(noOperator, false) }

// restrictedExpr parses an expression with no operator made of words but IS DISTINCT FROM. It stands where such a word
// has another meaning next: after BETWEEN, after a column's DEFAULT, and in POSITION.
func (p *parser) restrictedExpr() Expr { return p.operand(noOperator, true) }

func (p *parser) stored(rule func() Expr) StoredExpr {
	start := p.here()
	expr := rule()
	return StoredExpr{expr, p.since(start).Source}
}

func (p *parser) storedExpr() StoredExpr { return p.stored(p.expr) }

// optionalExpr parses the word and an expression, if the word comes next.
func (p *parser) optionalExpr(word string) Expr {
	if !p.accept(word) {
		return nil
	}
	return p.expr()
}

// operand parses an expression whose operators all bind more tightly than floor.
func (p *parser) operand(floor precedence, restricted bool) Expr {
	outer := p.enter()
	left := p.prefix(restricted)
	for level := p.infixLevel(restricted); level > floor; level = p.infixLevel(restricted) {
		p.deepen()
		left = p.infix(left, level, restricted)
	}
	p.leave(outer)
	return left
}

// rightOperand parses the right side of an operator. Comparisons do not associate: a < b < c is an error.
func (p *parser) rightOperand(level precedence, restricted bool) Expr {
	right := p.operand(level, restricted)
	if isLevel <= level && level <= predicateLevel && p.infixLevel(restricted) == level {
		panic(p.unexpected())
	}
	return right
}

func (p *parser) prefix(restricted bool) Expr {
	at := p.here()
	switch {
	case p.token.kind > operatorToken:
	case p.is("-"), p.is("+"):
		op := p.next()
		operand := p.operand(signLevel, restricted)
		if n, ok := operand.(*Literal); ok && op == "-" && (n.Kind == IntegerLiteral || n.Kind == NumericLiteral) {
			negate(n)
			n.Node = at
			return n
		}
		return &Unary{at, op, operand}
	case p.atOtherOperator():
		return &Unary{at, p.operator(), p.operand(otherLevel, restricted)}
	case !restricted && p.accept("not"):
		return &Not{at, p.operand(notLevel, false)}
	}
	return p.primary()
}

func negate(number *Literal) {
	if digits, negative := strings.CutPrefix(number.Text, "-"); negative {
		number.Text = digits
	} else {
		number.Text = "-" + digits
	}
}

func (p *parser) atOtherOperator() bool {
	return p.token.kind == operatorToken || p.isPair("operator", "(")
}

// operator parses an operator, perhaps written OPERATOR(pg_catalog.op).
func (p *parser) operator() string {
	wrapped := p.acceptPhrase("operator", "(")
	if wrapped && p.token.isName() {
		if schema := p.name(); schema.Text != "pg_catalog" {
			panic(unsupported(schema.Node, "an operator outside pg_catalog"))
		}
		p.expect(".")
	}
	if p.token.kind > operatorToken || !isOperator(p.token.text[0]) {
		panic(p.unexpected())
	}
	op := p.next()
	if wrapped {
		p.expect(")")
	}
	return op
}

// infixLevel returns the precedence of the current token as an infix or postfix operator.
func (p *parser) infixLevel(restricted bool) precedence {
	switch p.token.key() {
	case ",", ")":
		return noOperator
	case "=", "<>", "<", ">", "<=", ">=":
		return comparisonLevel
	case "+", "-":
		return sumLevel
	case "*", "/", "%":
		return productLevel
	case "^":
		return powerLevel
	case "::":
		return castLevel
	case "is":
		return isLevel
	}
	switch {
	case p.atOtherOperator():
		return otherLevel
	case restricted:
		return noOperator
	}
	return p.wordLevel()
}

func (p *parser) wordLevel() precedence {
	switch p.token.key() {
	case "or":
		return orLevel
	case "and":
		return andLevel
	case "isnull", "notnull":
		return isLevel
	case "between", "in", "like", "ilike":
		return predicateLevel
	case "not":
		switch p.ahead.key() {
		case "between", "in", "like", "ilike", "similar":
			return predicateLevel
		}
	case "collate":
		return collateLevel
	}
	switch {
	case p.isPair("similar", "to"):
		return predicateLevel
	case p.isPair("at", "time"):
		return zoneLevel
	}
	return noOperator
}

func (p *parser) infix(left Expr, level precedence, restricted bool) Expr {
	at := p.here()
	switch level {
	case orLevel:
		return &Or{at, p.chain(left, "or", level)}
	case andLevel:
		return &And{at, p.chain(left, "and", level)}
	case isLevel:
		return p.test(left, restricted)
	case predicateLevel:
		return p.predicate(left)
	case zoneLevel:
		p.expect("at", "time", "zone")
		return call(at, "timezone", p.operand(level, false), left)
	case collateLevel:
		return &Collate{at, left, p.collation()}
	case castLevel:
		p.advance()
		return &Cast{at, left, p.typeName()}
	}
	op := p.operator()
	if p.atQuantifier() {
		return p.quantified(at, op, left)
	}
	return &Binary{at, op, left, p.rightOperand(level, restricted)}
}

func (p *parser) chain(first Expr, word string, level precedence) []Expr {
	operands := append(make([]Expr, 0, 2), first)
	for p.accept(word) {
		operands = append(operands, p.operand(level, false))
	}
	return operands
}

// collation parses a COLLATE clause, if one comes next.
func (p *parser) collation() QualifiedName {
	if !p.accept("collate") {
		return QualifiedName{}
	}
	return p.qualifiedName()
}

// test parses what begins with IS.
func (p *parser) test(left Expr, restricted bool) Expr {
	at := p.here()
	if word := p.next(); word != "is" {
		return &Is{at, left, IsNull, word == "notnull"}
	}
	not := p.accept("not")
	if p.acceptPhrase("distinct", "from") {
		return &IsDistinct{at, left, p.rightOperand(isLevel, restricted), not}
	}
	for test, word := range [...]string{IsNull: "null", IsTrue: "true", IsFalse: "false", IsUnknown: "unknown"} {
		if !restricted && p.accept(word) {
			return &Is{at, left, Test(test), not}
		}
	}
	if word := p.acceptAny("document", "normalized", "nfc", "nfd", "nfkc", "nfkd"); word != "" {
		panic(unsupported(at, "IS "+strings.ToUpper(word)))
	}
	panic(p.unexpected())
}

func (p *parser) predicate(left Expr) Expr {
	at, not := p.here(), p.accept("not")
	switch p.next() {
	case "between":
		symmetric := p.acceptAny("symmetric", "asymmetric") == "symmetric"
		low := p.restrictedExpr()
		p.expect("and")
		return &Between{at, left, low, p.rightOperand(predicateLevel, false), not, symmetric}
	case "in":
		return p.in(at, left, not)
	case "like":
		return p.match(at, left, not, "~~")
	case "ilike":
		return p.match(at, left, not, "~~*")
	}
	p.expect("to")
	return p.match(at, left, not, "~")
}

func (p *parser) in(at Node, left Expr, not bool) Expr {
	if p.accept("[") {
		return p.inRange(&InRange{Node: at, Operand: left, Not: not, Low: p.expr(), WithLow: true})
	}
	p.expect("(")
	items, query := p.itemsOrQuery()
	if len(items) == 1 && p.is(":") {
		return p.inRange(&InRange{Node: at, Operand: left, Not: not, Low: items[0]})
	}
	if p.expect(")"); query == nil {
		return &In{at, left, items, not}
	}
	in := &Quantified{Node: at, Op: "=", Left: left, Query: query}
	if not {
		return &Not{at, in}
	}
	return in
}

// inRange parses what follows the first bound of a range.
func (p *parser) inRange(r *InRange) Expr {
	r.High = p.exprAfter(":")
	r.WithHigh = p.expectAny("]", ")") == "]"
	return r
}

// match parses the pattern of LIKE, ILIKE or SIMILAR TO.
func (p *parser) match(at Node, left Expr, not bool, op string) Expr {
	similar := op == "~"
	if not {
		op = "!" + op
	}
	if !similar && p.atQuantifier() {
		return p.quantified(at, op, left)
	}
	args := []Expr{p.rightOperand(predicateLevel, false)}
	if p.accept("escape") {
		args = append(args, p.rightOperand(predicateLevel, false))
	}
	switch {
	case similar:
		return &Binary{at, op, left, call(at, "similar_to_escape", args...)}
	case len(args) > 1:
		return &Binary{at, op, left, call(at, "like_escape", args...)}
	}
	return &Binary{at, op, left, args[0]}
}

func (p *parser) atQuantifier() bool { return p.is("any") || p.is("some") || p.is("all") }

func (p *parser) quantified(at Node, op string, left Expr) Expr {
	q := &Quantified{Node: at, Op: op, All: p.next() == "all", Left: left}
	items, query := p.listOrQuery()
	switch {
	case query != nil:
		q.Query = query
	case len(items) > 1:
		panic(invalid(Node{items[1].Position()}, "ANY and ALL take one array or a query, not a list"))
	default:
		q.Array = items[0]
	}
	return q
}
