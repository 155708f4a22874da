package sql

import (
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// isLabel reports whether the token is an identifier or any keyword.
func (t *token) isLabel() bool { return t.kind == wordToken || t.kind == quotedToken }

// isName reports whether the token can name a column or a table.
func (t *token) isName() bool { return t.isLabel() && t.class <= columnOnly }

// isFunctionName reports whether the token can name a function or a type.
func (t *token) isFunctionName() bool {
	return t.isLabel() && (t.class == unreserved || t.class == functionOnly)
}

func (p *parser) label() Name {
	if !p.token.isLabel() {
		panic(p.unexpected())
	}
	at := p.here()
	return Name{at, p.next()}
}

func (p *parser) name() Name {
	if !p.token.isName() {
		panic(p.unexpected())
	}
	return p.label()
}

// optionalNames parses a list of names in parentheses, if one comes next.
func (p *parser) optionalNames() []Name {
	if !p.is("(") {
		return nil
	}
	return enclosedList(p, p.name)
}

func (p *parser) qualifiedName() QualifiedName { return p.qualify(p.name()) }

// qualify parses the rest of a name that may have a schema.
func (p *parser) qualify(first Name) QualifiedName {
	if p.atDataWindow() || !p.accept(".") {
		return QualifiedName{first.Node, "", first.Text}
	}
	name := QualifiedName{first.Node, first.Text, p.label().Text}
	if p.is(".") && !p.atDataWindow() {
		panic(unsupported(first.Node, "a name qualified by a database"))
	}
	return name
}

// dottedName parses the name of a parameter or an option.
func (p *parser) dottedName(first Name) string {
	parts := []string{first.Text}
	for p.accept(".") {
		parts = append(parts, p.label().Text)
	}
	return strings.Join(parts, ".")
}

// signedNumber parses a numeric constant that may have a sign.
func (p *parser) signedNumber() *Literal {
	at, sign := p.here(), p.acceptAny("+", "-")
	if p.token.kind != integerToken && p.token.kind != numericToken {
		panic(p.unexpected())
	}
	number := p.constant()
	if sign == "-" {
		negate(number)
	}
	number.Node = at
	return number
}

// integer parses a signed integer of at most that many bits.
func (p *parser) integer(bits int) int64 {
	number := p.signedNumber()
	n, err := strconv.ParseInt(number.Text, 10, bits)
	switch {
	case number.Kind != IntegerLiteral:
		panic(failAt(number.Node, sqlerr.InvalidTextRepresentation, "%s is not an integer", number.Text))
	case err != nil:
		panic(failAt(number.Node, sqlerr.NumericValueOutOfRange, "value %q is out of range", number.Text))
	}
	return n
}

func (p *parser) atNumber() bool {
	return p.token.kind == integerToken || p.token.kind == numericToken || p.is("-") || p.is("+")
}
