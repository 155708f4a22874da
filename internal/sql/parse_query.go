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
	if p.closingClauses(q); p.passedEnd != end {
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
	if p.accept("as") || p.token.isLabel() && !p.token.needsAs {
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

// orderBy parses an ORDER BY clause, if one comes next.
func (p *parser) orderBy() []SortKey {
	if !p.accept("order") {
		return nil
	}
	p.expect("by")
	return list(p, p.sortKey)
}

func (p *parser) sortKey() SortKey {
	key := SortKey{Expr: p.expr()}
	key.Descending, key.NullsFirst = p.direction()
	return key
}

func (p *parser) direction() (descending, nullsFirst bool) {
	descending = p.acceptAny("asc", "desc") == "desc"
	if at := p.here(); !descending && p.accept("using") {
		op := p.operator()
		if descending = op == ">"; !descending && op != "<" {
			panic(unsupported(at, "ORDER BY USING "+op))
		}
	}
	if p.accept("nulls") {
		return descending, p.expectAny("first", "last") == "first"
	}
	return descending, descending
}

// closingClauses parses ORDER BY, LIMIT, OFFSET and FOR UPDATE. The query may have some already, from inside parentheses.
func (p *parser) closingClauses(q *Query) {
	once := func(present bool, clause string) {
		if present {
			panic(invalid(p.here(), "multiple %s clauses not allowed", clause))
		}
	}
	if p.is("order") {
		once(q.OrderBy != nil, "ORDER BY")
		q.OrderBy = p.orderBy()
	}
	for {
		switch p.token.key() {
		case "limit":
			once(q.Limit != nil, "LIMIT")
			q.Limit = p.limit()
		case "fetch":
			once(q.Limit != nil, "LIMIT")
			p.fetchFirst(q)
		case "offset":
			once(q.Offset != nil, "OFFSET")
			q.Offset = p.exprAfter("offset")
			p.acceptAny("row", "rows")
		case "for":
			if !p.acceptPhrase("for", "read", "only") {
				q.Locking = append(q.Locking, p.locking())
			}
		default:
			return
		}
	}
}

func (p *parser) limit() Expr {
	at := p.here()
	if p.acceptPhrase("limit", "all") {
		return p.literal(at, NullLiteral, "")
	}
	limit := p.exprAfter("limit")
	if p.is(",") {
		panic(failure{invalid(at, "LIMIT #,# syntax is not supported").err.WithHint("Use separate LIMIT and OFFSET clauses.")})
	}
	return limit
}

func (p *parser) fetchFirst(q *Query) {
	at := p.here()
	p.advance()
	p.expectAny("first", "next")
	if p.is("row") || p.is("rows") {
		q.Limit = p.literal(at, IntegerLiteral, "1")
	} else {
		q.Limit = p.operand(signLevel, true)
	}
	p.expectAny("row", "rows")
	if q.WithTies = p.acceptPhrase("with", "ties"); !q.WithTies {
		p.expect("only")
	} else if q.OrderBy == nil {
		panic(invalid(at, "WITH TIES cannot be specified without ORDER BY clause"))
	}
}

func (p *parser) locking() Locking {
	locking := Locking{Node: p.here()}
	p.advance()
	switch {
	case p.accept("update"):
		locking.Strength = ForUpdate
	case p.acceptPhrase("no", "key", "update"):
		locking.Strength = ForNoKeyUpdate
	case p.accept("share"):
		locking.Strength = ForShare
	default:
		p.expect("key", "share")
	}
	if p.accept("of") {
		locking.Of = list(p, p.name)
	}
	locking.NoWait = p.accept("nowait")
	locking.SkipLocked = !locking.NoWait && p.acceptPhrase("skip", "locked")
	return locking
}
