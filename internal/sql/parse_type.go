package sql

import (
	"strconv"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The bits of precision that FLOAT(p) can ask of each type.
const (
	float4Bits = 24
	float8Bits = 53
)

// keywordTypes maps the word that begins a type with syntax of its own to the type's name in pg_type.
var keywordTypes = map[string]string{
	"smallint": "int2", "int": "int4", "integer": "int4", "bigint": "int8", "boolean": "bool",
	"real": "float4", "float": "float8", "double": "float8", "numeric": "numeric", "decimal": "numeric", "dec": "numeric",
	"char": "bpchar", "character": "bpchar", "nchar": "bpchar", "national": "bpchar", "varchar": "varchar", "bit": "bit",
	"time": "time", "timestamp": "timestamp", "interval": "interval",
}

// intervalEnds lists, for each field of an interval, the fields that may follow it and TO.
var intervalEnds = map[string][]string{
	"year": {"month"}, "month": nil, "day": {"hour", "minute", "second"}, "hour": {"minute", "second"},
	"minute": {"second"}, "second": nil,
}

func builtinType(at Node, name string) TypeName {
	return TypeName{QualifiedName: QualifiedName{Node: at, Name: name}}
}

func (p *parser) typeName() TypeName {
	p.refuse("setof", "SETOF")
	var typ TypeName
	switch {
	case p.atKeywordType():
		typ = p.keywordType()
		if typ.Name == "bpchar" && typ.Modifiers == nil {
			typ.Modifiers = []int{1}
		}
		p.intervalFields(&typ)
	case p.token.isFunctionName():
		typ.QualifiedName = p.qualify(p.label())
		typ.Modifiers = p.modifiers()
	default:
		panic(p.unexpected())
	}
	// As in PostgreSQL, an array's declared size and number of dimensions mean nothing.
	typ.Array = p.accept("array")
	for p.accept("[") {
		if typ.Array = true; p.token.kind == integerToken {
			p.advance()
		}
		p.expect("]")
	}
	return typ
}

func (p *parser) atKeywordType() bool {
	return p.token.class == columnOnly && keywordTypes[p.token.text] != "" || p.isPair("double", "precision")
}

// atKeywordTypedLiteral tells TIME '12:00' from a column named time.
func (p *parser) atKeywordTypedLiteral() bool {
	if !p.atKeywordType() {
		return false
	}
	switch p.ahead.key() {
	case "(", "precision", "varying", "character", "char":
		return true
	case "with", "without":
		lexer, third := p.lexer, token{}
		lexer.scan(&third)
		return third.key() == "time"
	}
	return p.ahead.kind == stringToken
}

func (p *parser) keywordType() TypeName {
	at, word := p.here(), p.next()
	typ := builtinType(at, keywordTypes[word])
	switch word {
	case "double":
		p.expect("precision")
	case "float":
		if p.is("(") {
			typ.Name = floatType(at, enclosed(p, p.modifier))
		}
	case "national":
		p.expectAny("character", "char")
	}
	switch typ.Name {
	case "int2", "int4", "int8", "bool", "float4", "float8":
		return typ
	case "bpchar":
		if p.accept("varying") {
			typ.Name = "varchar"
		}
	case "bit":
		if p.accept("varying") {
			typ.Name = "varbit"
		}
	}
	typ.Modifiers = p.modifiers()
	if word == "time" || word == "timestamp" {
		if !p.acceptPhrase("without", "time", "zone") && p.acceptPhrase("with", "time", "zone") {
			typ.Name += "tz"
		}
	}
	return typ
}

func floatType(at Node, bits int) string {
	switch {
	case bits < 1 || bits > float8Bits:
		panic(failAt(at, sqlerr.InvalidParameterValue, "precision for type float must be from 1 to %d bits", float8Bits))
	case bits <= float4Bits:
		return "float4"
	}
	return "float8"
}

func (p *parser) modifiers() []int {
	if !p.is("(") {
		return nil
	}
	return enclosedList(p, p.modifier)
}

func (p *parser) modifier() int { return modifier(p.expr()) }

func modifier(e Expr) int {
	if literal, ok := e.(*Literal); ok {
		if n, err := strconv.ParseInt(literal.Text, 10, 32); err == nil {
			return int(n)
		}
	}
	panic(invalid(Node{e.Position()}, "type modifiers must be integer constants"))
}

// intervalFields parses the fields that may follow an interval, such as DAY TO SECOND(3).
func (p *parser) intervalFields(typ *TypeName) {
	if typ.Name != "interval" || typ.Modifiers != nil {
		return
	}
	ends, ok := intervalEnds[p.token.key()]
	if !ok {
		return
	}
	typ.FirstField = p.next()
	typ.LastField = typ.FirstField
	if ends != nil && p.accept("to") {
		typ.LastField = p.expectAny(ends...)
	}
	if typ.LastField == "second" {
		typ.Modifiers = p.modifiers()
	}
}

// typedLiteral parses the string that follows a type's name.
func (p *parser) typedLiteral(typ TypeName) *Cast {
	text := p.stringConstant()
	p.intervalFields(&typ)
	return &Cast{typ.Node, text, typ}
}
