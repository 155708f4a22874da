package sql

// fromList parses the word and the items after it, if the word comes next. Each comma is a join, and so a level.
func (p *parser) fromList(word string) []FromItem {
	if !p.accept(word) {
		return nil
	}
	defer p.leave(p.enter())
	return list(p, func() FromItem {
		p.deepen()
		return p.fromItem()
	})
}

func (p *parser) fromItem() FromItem {
	defer p.leave(p.enter())
	item := p.fromOperand()
	for p.atJoin() {
		p.deepen()
		item = p.join(item)
	}
	return item
}

func (p *parser) atJoin() bool {
	switch p.token.key() {
	case "join", "inner", "left", "right", "full", "cross", "natural":
		return true
	}
	return false
}

var joinKinds = map[string]JoinKind{"left": LeftJoin, "right": RightJoin, "full": FullJoin}

func (p *parser) join(left FromItem) FromItem {
	join := &Join{Node: p.here(), Left: left}
	cross := p.accept("cross")
	if !cross {
		join.Natural = p.accept("natural")
		if join.Kind = joinKinds[p.acceptAny("inner", "left", "right", "full")]; join.Kind != InnerJoin {
			p.accept("outer")
		}
	}
	p.expect("join")
	if cross || join.Natural {
		join.Right = p.fromOperand()
		return join
	}
	// A condition must follow, so joins that come before it belong to the right side.
	join.Right = p.fromItem()
	if !p.accept("using") {
		join.On = p.exprAfter("on")
		return join
	}
	join.Using = enclosedList(p, p.name)
	if p.accept("as") {
		join.UsingAlias = p.name().Text
	}
	return join
}

func (p *parser) fromOperand() FromItem { return p.recognized(p.windowed(p.fromSource())) }

func (p *parser) fromSource() FromItem {
	at, lateral := p.here(), p.accept("lateral")
	switch {
	case p.is("(") && lateral:
		return &DerivedTable{at, enclosed(p, p.query), true, p.alias()}
	case p.is("("):
		return p.enclosedFrom()
	case p.acceptPhrase("rows", "from"):
		return p.functionTable(at, enclosedList(p, p.tableFunction)...)
	case p.isPair("pattern", "[") && !lateral:
		return p.patternTable()
	case p.atSlices():
		return p.functionTable(at, p.slices())
	case p.acceptPhrase("table", "("):
		if !p.atSlices() {
			panic(p.unexpected().hint("TABLE(...) in FROM holds a call of TUMBLE, HOP or SESSION."))
		}
		call := p.slices()
		p.expect(")")
		return p.functionTable(at, call)
	case p.is("only"):
		return p.tableRef(p.relation())
	case lateral || p.ahead.key() == "(" || !p.token.isName():
		return p.functionTable(at, p.tableFunction())
	}
	name := p.relation()
	if p.is("(") {
		return p.functionTable(at, p.call(name))
	}
	return p.tableRef(name)
}

// relation parses a table's name. No table inherits from another, so ONLY and * choose the same rows.
func (p *parser) relation() QualifiedName {
	if p.accept("only") && p.is("(") {
		return enclosed(p, p.qualifiedName)
	}
	name := p.qualifiedName()
	p.accept("*")
	return name
}

func (p *parser) tableRef(name QualifiedName) FromItem {
	table := &TableRef{name, p.alias()}
	p.refuse("tablesample", "TABLESAMPLE")
	return table
}

// enclosedFrom parses a join or a query in parentheses. Both may begin with a query in parentheses, so that is read as
// a table, and what follows it decides.
func (p *parser) enclosedFrom() FromItem {
	at := p.here()
	if p.advance(); p.atQuery() || p.atPattern() {
		return p.derivedTable(at, p.query())
	}
	start := p.here()
	switch item := p.fromItem().(type) {
	case *DerivedTable:
		if item.Alias.Name == "" && !item.Lateral {
			return p.derivedTable(at, p.continueQuery(start, item.Query))
		}
	case *Join:
		if item.Alias.Name == "" {
			p.expect(")")
			item.Alias = p.alias()
			return item
		}
	}
	panic(p.unexpected())
}

func (p *parser) derivedTable(at Node, query *Query) FromItem {
	p.expect(")")
	return &DerivedTable{Node: at, Query: query, Alias: p.alias()}
}

func (p *parser) tableFunction() Expr {
	defer p.leave(p.enter())
	if special := p.specialForm(); special != nil {
		switch special.(type) {
		case *Call, *Cast:
			return special
		}
		panic(invalid(Node{special.Position()}, "an item of FROM must be a table, a query or a function"))
	}
	if !p.token.isFunctionName() || p.ahead.key() != "(" && p.ahead.key() != "." {
		panic(p.unexpected())
	}
	return p.call(p.qualify(p.label()))
}

func (p *parser) functionTable(at Node, functions ...Expr) FromItem {
	table := &FunctionTable{Node: at, Functions: functions, Ordinality: p.acceptPhrase("with", "ordinality")}
	table.Alias.Node = p.here()
	if p.isPair("as", "(") {
		p.advance()
	} else {
		table.Alias = p.bareAlias()
		if table.Alias.Name == "" || !p.is("(") {
			return table
		}
	}
	table.Alias.Columns = enclosedList(p, func() Name {
		name := p.name()
		if !p.is(",") && !p.is(")") {
			table.ColumnTypes = append(table.ColumnTypes, p.typeName())
		}
		return name
	})
	if table.ColumnTypes != nil && len(table.ColumnTypes) != len(table.Alias.Columns) {
		panic(invalid(table.Alias.Node, "either every column of a function has a type or none has"))
	}
	return table
}

// bareAlias parses an alias without columns, if one comes next.
func (p *parser) bareAlias() Alias {
	if p.atRecognize() || p.atOutput() || !p.accept("as") && !p.token.isName() {
		return Alias{}
	}
	name := p.name()
	return Alias{Node: name.Node, Name: name.Text}
}

func (p *parser) alias() Alias {
	alias := p.bareAlias()
	if alias.Name != "" {
		alias.Columns = p.optionalNames()
	}
	return alias
}
