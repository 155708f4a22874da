package sql

import "github.com/heddledb/heddle/internal/sqlerr"

// MaxDepth bounds the depth of a tree, so that every pass over one may recurse. A link in a chain such as a+b+c, a
// UNION or a JOIN is a level, like a pair of parentheses; the items of a list, of AND and of OR are not.
const MaxDepth = 2000

// Parse returns the statements of the text, which semicolons separate.
func Parse(text string) ([]Statement, error) { return parse(text, (*parser).script) }

// ParseExpr returns the one expression that the text holds.
func ParseExpr(text string) (Expr, error) { return parse(text, (*parser).expr) }

// ParseQuery returns the one query that the text holds.
func ParseQuery(text string) (*Query, error) { return parse(text, (*parser).query) }

// ParseType returns the one type name that the text holds.
func ParseType(text string) (TypeName, error) { return parse(text, (*parser).typeName) }

// ParseName returns the one name that the text holds, as in the argument of nextval.
func ParseName(text string) (QualifiedName, error) { return parse(text, (*parser).qualifiedName) }

// ParseSubject returns what the text gives to subscribe to: a query, or else the name of a relation.
func ParseSubject(text string) (*Subscribe, error) {
	return parse(text, func(p *parser) *Subscribe {
		s := &Subscribe{Text: Text{Node{1}, text}}
		if p.is("(") || p.atQuery() || p.atPattern() {
			s.Query = p.query()
		} else {
			s.Name = p.qualifiedName()
		}
		p.accept(";")
		return s
	})
}

// parser descends through the grammar with two tokens in view and never backs up. It stops at the first error by
// panicking with a failure, which parse recovers.
type parser struct {
	lexer        lexer
	token, ahead token
	passedEnd    int // where the last token that was consumed ends

	depth   int // of the node being parsed
	deepest int // the greatest depth in what has been parsed of that node

	literals []Literal // a block from which constants are handed out
	secret   string    // if the statement may hold a password, how to write one
}

type failure struct{ err *sqlerr.Error }

func (f failure) hint(advice string) failure { return failure{f.err.WithHint("%s", advice)} }

func parse[T any](text string, rule func(*parser) T) (result T, err error) {
	if err := checkEncoding(text); err != nil {
		return result, err
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = explainEPL(text, r.err)
		default:
			panic(r)
		}
	}()
	p := &parser{lexer: lexer{input: text}}
	p.advance()
	p.advance()
	parsed := rule(p)
	if p.token.kind != endToken {
		panic(p.unexpected())
	}
	return parsed, nil
}

func (p *parser) advance() {
	p.passedEnd = p.token.end
	p.token = p.ahead
	p.lexer.scan(&p.ahead)
}

// here returns the place of the current token.
func (p *parser) here() Node { return Node{p.token.start + 1} }

// since returns the text from a place to the last token consumed.
func (p *parser) since(start Node) Text { return Text{start, p.lexer.input[start.Pos-1 : p.passedEnd]} }

// next consumes a token and returns its text.
func (p *parser) next() string {
	text := p.token.text
	p.advance()
	return text
}

func (p *parser) is(key string) bool { return p.token.key() == key }

func (p *parser) isPair(first, second string) bool { return p.is(first) && p.ahead.key() == second }

func (p *parser) accept(key string) bool {
	if !p.is(key) {
		return false
	}
	p.advance()
	return true
}

// acceptPhrase consumes a phrase if its first two words come next. Its other words must follow.
func (p *parser) acceptPhrase(first, second string, rest ...string) bool {
	if !p.isPair(first, second) {
		return false
	}
	p.advance()
	p.advance()
	p.expect(rest...)
	return true
}

// acceptAny consumes and returns the current token if it is one of the keys, and otherwise returns "".
func (p *parser) acceptAny(keys ...string) string {
	for _, key := range keys {
		if p.is(key) {
			return p.next()
		}
	}
	return ""
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if !p.accept(key) {
			panic(p.unexpected())
		}
	}
}

func (p *parser) expectAny(keys ...string) string {
	key := p.acceptAny(keys...)
	if key == "" {
		panic(p.unexpected())
	}
	return key
}

func (p *parser) expectKind(kind tokenKind) string {
	if p.token.kind != kind {
		panic(p.unexpected())
	}
	return p.next()
}

// unexpected returns the syntax error at the current token.
func (p *parser) unexpected() failure {
	if p.secret != "" && p.token.kind != endToken {
		return p.unexpectedSecret()
	}
	switch p.token.kind {
	case invalidToken:
		return failure{p.lexer.err}
	case endToken:
		return invalid(p.here(), "syntax error at end of input")
	}
	return failure{errorNear("syntax error", p.lexer.input[p.token.start:p.token.end]).At(p.here().Pos)}
}

func failAt(at Node, code sqlerr.Code, format string, args ...any) failure {
	return failure{sqlerr.New(code, format, args...).At(at.Pos)}
}

func invalid(at Node, format string, args ...any) failure {
	return failAt(at, sqlerr.SyntaxError, format, args...)
}

func unsupported(at Node, feature string) failure {
	return failure{sqlerr.Unsupported("%s", feature).At(at.Pos)}
}

// refuse fails if the current token is the word that begins a feature which Heddle lacks.
func (p *parser) refuse(word, feature string) {
	if p.is(word) {
		panic(unsupported(p.here(), feature))
	}
}

// enter begins a node one level down, and returns what leave needs to end it.
func (p *parser) enter() (outer int) {
	outer, p.deepest = p.deepest, p.depth
	p.depth++
	p.deepen()
	return outer
}

func (p *parser) leave(outer int) {
	p.depth--
	p.deepest = max(p.deepest, outer)
}

// deepen notes that all that has been parsed since enter becomes the child of a new node.
func (p *parser) deepen() {
	if p.deepest++; p.deepest > MaxDepth {
		panic(failAt(p.here(), sqlerr.StatementTooComplex, "statement is nested more than %d levels deep", MaxDepth).
			hint("Each link in a chain of operators, joins or set operations counts as a level."))
	}
}

// list parses one or more items with commas between them.
func list[T any](p *parser, item func() T) []T { return appendList(p, nil, item) }

func appendList[T any](p *parser, items []T, item func() T) []T {
	for {
		items = append(items, item())
		if !p.accept(",") {
			return items
		}
	}
}

// enclosed parses an item in parentheses.
func enclosed[T any](p *parser, item func() T) T {
	p.expect("(")
	result := item()
	p.expect(")")
	return result
}

func enclosedList[T any](p *parser, item func() T) []T {
	return enclosed(p, func() []T { return list(p, item) })
}
