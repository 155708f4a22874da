package sql

// withOptions parses WITH (name = value, ...), if it comes next.
func (p *parser) withOptions() []Option {
	if !p.isPair("with", "(") {
		return nil
	}
	p.advance()
	return p.optionList()
}

func (p *parser) optionList() []Option {
	return enclosedList(p, func() Option {
		first := p.label()
		option := Option{Node: first.Node, Name: p.dottedName(first)}
		if p.accept("=") {
			option.Value = p.optionValue()
		}
		return option
	})
}

// utilityOption parses "name [value]", the form that COPY, EXPLAIN and VACUUM take.
func (p *parser) utilityOption() Option {
	name := p.label()
	option := Option{Node: name.Node, Name: name.Text}
	switch at := p.here(); {
	case p.is(","), p.is(")"):
	case p.accept("*"):
		option.Value = &Star{Node: at}
	case p.is("("):
		option.Value = enclosed(p, p.optionColumns)
	default:
		option.Value = p.optionValue()
	}
	return option
}

// utilityOptions parses either options in parentheses or some of the bare words, in their order.
func (p *parser) utilityOptions(words ...string) (options []Option) {
	if p.is("(") && p.ahead.isLabel() && !startsQuery(p.ahead.key()) {
		options = enclosedList(p, p.utilityOption)
	} else {
		for _, word := range words {
			if at := p.here(); p.accept(word) {
				options = append(options, Option{Node: at, Name: word})
			}
		}
	}
	for i := range options {
		if options[i].Name == "analyse" {
			options[i].Name = "analyze"
		}
	}
	return options
}

func startsQuery(word string) bool {
	return word == "select" || word == "with" || word == "table" || word == "values"
}

func (p *parser) optionValue() Expr {
	switch {
	case p.token.kind == paramToken:
		return p.param()
	case p.ahead.kind == stringToken && p.accept("interval"):
		return p.constant()
	}
	return p.plainValue()
}

// plainValue parses a number, a string or a word.
func (p *parser) plainValue() *Literal {
	if p.token.kind == stringToken || p.token.isLabel() {
		return p.constant()
	}
	return p.signedNumber()
}

func (p *parser) optionColumns() Expr {
	at := p.here()
	return &Row{at, list(p, func() Expr {
		name := p.plainValue()
		return &ColumnRef{Node: name.Node, Name: name.Text}
	})}
}
