package sql

// Windowed is an item of FROM that gives events, and the windows that make a relation of them.
type Windowed struct {
	Node
	Input   FromItem
	Windows []DataWindow
	Alias   Alias
}

// DataWindow is #name(arguments), or .namespace:name(arguments). The binder knows the names.
type DataWindow struct {
	Name Name
	Args []SortKey
	// Directed is the place of the first ASC, DESC or NULLS among the arguments, or 0.
	Directed int
}

func (*Windowed) isFromItem() {}

// atDataWindow reports whether a window comes next. Only its colon tells Tick.win:time from a name with a schema.
func (p *parser) atDataWindow() bool {
	if p.token.kind == operatorToken {
		return p.token.text == "#"
	}
	if !p.is(".") || p.ahead.kind != wordToken {
		return false
	}
	var third token
	rest := p.lexer
	rest.scan(&third)
	return third.key() == ":"
}

// windowed parses the windows of an item, if any come next.
func (p *parser) windowed(item FromItem) FromItem {
	if !p.atDataWindow() {
		return item
	}
	w := &Windowed{Node: Node{item.Position()}, Input: item}
	for p.atDataWindow() {
		w.Windows = append(w.Windows, p.dataWindow())
	}
	w.Alias = p.alias()
	return w
}

func (p *parser) dataWindow() DataWindow {
	if p.next() == "." || p.ahead.key() == ":" {
		p.expectAny("win", "std", "ext", "stat")
		p.expect(":")
	}
	w := DataWindow{Name: p.label()}
	if p.acceptPhrase("(", ")") || !p.is("(") {
		return w
	}
	w.Args = enclosedList(p, func() SortKey {
		arg := SortKey{Expr: p.period()}
		if w.Directed == 0 && !p.is(",") && !p.is(")") {
			w.Directed = p.here().Pos
		}
		arg.Descending, arg.NullsFirst = p.direction()
		return arg
	})
	return w
}
