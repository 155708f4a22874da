package sql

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
		panic(invalid(at, "LIMIT #,# syntax is not supported").hint("Use separate LIMIT and OFFSET clauses."))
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
