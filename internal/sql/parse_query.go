package sql

// atQuery reports whether a query begins here with a word.
func (p *parser) atQuery() bool {
	return p.is("select") || p.is("with") || p.is("table") || p.isPair("values", "(")
}

func (p *parser) query() *Query {
	defer p.leave(p.enter())
	start := p.here()
	return p.queryAfter(start, p.with())
}

// queryAfter parses a query whose WITH clause, if it has one, has been read.
func (p *parser) queryAfter(start Node, with *With) *Query {
	body := p.here()
	q := p.continueQuery(body, p.queryOperand())
	if with != nil {
		if q.With != nil {
			panic(invalid(q.With.Node, "multiple WITH clauses not allowed"))
		}
		q.With, q.Text = with, p.since(start)
	}
	return q
}

// continueQuery parses the set operations and closing clauses that follow a query's first operand.
func (p *parser) continueQuery(start Node, first *Query) *Query {
	q := p.intersections(start, first)
	for p.is("union") || p.is("except") {
		q = p.setOperation(start, q, func() *Query {
			defer p.leave(p.enter())
			right := p.here()
			return p.intersections(right, p.queryOperand())
		})
	}
	end := p.passedEnd
	p.outputRate(q)
	p.closingClauses(q)
	p.outputRate(q)
	if p.passedEnd != end {
		q.Text = p.since(start)
	}
	return q
}

func (p *parser) intersections(start Node, q *Query) *Query {
	for p.is("intersect") {
		q = p.setOperation(start, q, p.queryOperand)
	}
	return q
}

var setOperators = map[string]SetOperator{"union": Union, "intersect": Intersect, "except": Except}

func (p *parser) setOperation(start Node, left *Query, right func() *Query) *Query {
	p.deepen()
	operation := &SetOperation{Node: p.here(), Left: left}
	operation.Op = setOperators[p.next()]
	operation.All = p.acceptAny("all", "distinct") == "all"
	operation.Right = right()
	return &Query{Text: p.since(start), Body: operation}
}

func (p *parser) queryOperand() *Query {
	start := p.here()
	var body QueryBody
	switch p.token.key() {
	case "select":
		body = p.selectBody()
	case "values":
		body = p.values()
	case "table":
		p.advance()
		from := &TableRef{QualifiedName: p.relation()}
		body = &Select{Node: start, Targets: []Target{{Expr: &Star{Node: start}}}, From: []FromItem{from}}
	default:
		if p.atPattern() {
			return p.barePattern()
		}
		return enclosed(p, p.query)
	}
	return &Query{Text: p.since(start), Body: body}
}

func (p *parser) values() *Values {
	values := &Values{Node: p.here()}
	p.advance()
	width := 8 // a guess for the first row; each later one is as wide as the one before
	values.Rows = list(p, func() []Expr {
		p.expect("(")
		row := appendList(p, make([]Expr, 0, width), p.expr)
		p.expect(")")
		width = len(row)
		return row
	})
	return values
}

// with parses a WITH clause, if one comes next.
func (p *parser) with() *With {
	at := p.here()
	if !p.accept("with") {
		return nil
	}
	recursive := p.ahead.isName() && p.accept("recursive")
	return &With{at, recursive, list(p, p.commonTable)}
}

func (p *parser) commonTable() CommonTable {
	table := CommonTable{Name: p.name(), Columns: p.optionalNames()}
	p.expect("as")
	table.NotMaterialized = p.acceptPhrase("not", "materialized")
	table.Materialized = !table.NotMaterialized && p.accept("materialized")
	table.Statement = enclosed(p, p.dataStatement)
	p.refuse("search", "SEARCH in a recursive query")
	p.refuse("cycle", "CYCLE in a recursive query")
	return table
}

func (p *parser) selectBody() *Select {
	s := &Select{Node: p.here()}
	p.advance()
	s.Distinct = p.acceptAny("distinct", "all") == "distinct"
	if s.Distinct && p.accept("on") {
		s.DistinctOn = enclosedList(p, p.expr)
	}
	if s.Distinct || !p.atTargetsEnd() {
		s.Targets = list(p, p.target)
	}
	p.refuse("into", "SELECT INTO")
	s.From = p.fromList("from")
	s.Where = p.optionalExpr("where")
	if p.accept("group") {
		p.expect("by")
		s.GroupDistinct = p.acceptAny("distinct", "all") == "distinct"
		s.GroupBy = list(p, p.groupingItem)
	}
	s.Having = p.optionalExpr("having")
	if p.accept("window") {
		s.Windows = list(p, p.namedWindow)
	}
	return s
}

// atTargetsEnd reports whether the current token can only follow a select list.
func (p *parser) atTargetsEnd() bool {
	return p.token.class == reserved && p.token.needsAs && !p.is("array") || p.is(")") || p.atStatementEnd()
}

func (p *parser) target() Target {
	if at := p.here(); p.accept("*") {
		return Target{Expr: &Star{Node: at}}
	}
	target := Target{Expr: p.expr()}
	if p.accept("as") || p.token.isLabel() && !p.token.needsAs && !p.atOutput() {
		target.Alias = p.label().Text
	}
	return target
}

func (p *parser) groupingItem() Expr {
	defer p.leave(p.enter())
	at := p.here()
	switch {
	case p.acceptPhrase("(", ")"):
		return &GroupingSet{Node: at, Kind: EmptyGrouping}
	case p.isPair("rollup", "("):
		p.advance()
		return &GroupingSet{at, Rollup, enclosedList(p, p.expr)}
	case p.isPair("cube", "("):
		p.advance()
		return &GroupingSet{at, Cube, enclosedList(p, p.expr)}
	case p.acceptPhrase("grouping", "sets"):
		return &GroupingSet{at, GroupingSets, enclosedList(p, p.groupingItem)}
	}
	return p.expr()
}
