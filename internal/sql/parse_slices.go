package sql

// TableArgument is the rows that TUMBLE, HOP or SESSION is given in FROM, where they are written after TABLE.
type TableArgument struct {
	Node
	Input       FromItem
	PartitionBy []Expr
}

func (*TableArgument) isExpr() {}

// atSlices reports whether a call of TUMBLE, HOP or SESSION comes next.
func (p *parser) atSlices() bool {
	return p.isPair("tumble", "(") || p.isPair("hop", "(") || p.isPair("session", "(")
}

// slices parses such a call in FROM. It may yet turn out to be a stream of that name, with filters.
func (p *parser) slices() Expr {
	c := call(p.here(), p.next())
	if p.acceptPhrase("(", ")") {
		return c
	}
	named := false
	c.ArgNames = enclosedList(p, func() (name string) {
		if p.ahead.key() == "=>" {
			name, named = p.label().Text, true
			p.advance()
		} else if named {
			panic(invalid(p.here(), "positional argument cannot follow named argument"))
		}
		if p.is("table") {
			c.with(p.tableArgument())
		} else {
			c.with(p.period())
		}
		return name
	})
	if !named {
		c.ArgNames = nil
	}
	return c
}

func (p *parser) tableArgument() Expr {
	arg := &TableArgument{Node: p.here()}
	if p.advance(); p.is("(") {
		arg.Input = enclosed(p, p.tableArgumentInput)
	} else {
		arg.Input = p.tableArgumentInput()
	}
	if p.acceptPhrase("partition", "by") {
		arg.PartitionBy = []Expr{p.expr()}
		if row, ok := arg.PartitionBy[0].(*Row); ok {
			arg.PartitionBy = row.Fields
		}
	}
	return arg
}

func (p *parser) tableArgumentInput() FromItem {
	if at := p.here(); p.atQuery() {
		return &DerivedTable{Node: at, Query: p.query()}
	}
	name := p.qualifiedName()
	if p.is("(") {
		return &FunctionTable{Node: name.Node, Functions: []Expr{p.call(name)}}
	}
	return &TableRef{QualifiedName: name}
}
