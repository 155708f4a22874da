package sql

// ParseRule returns the one INSERT that the text holds, as it is written in CREATE RULE.
func ParseRule(text string) (*Insert, error) { return parse(text, (*parser).ruleInsert) }

func (p *parser) createStream(replace bool) Statement {
	s := &CreateStream{OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	at := p.here()
	var elements CreateTable
	defined := p.columnsOrNames(&elements)
	s.Columns, s.Constraints, s.ColumnNames = elements.Columns, elements.Constraints, elements.ColumnNames
	if !defined {
		p.refuse("partition", "PARTITION BY on a stream that has a query")
	}
	s.Partitioning, s.Options = p.partitioning(), p.withOptions()
	switch {
	case p.is("partition"):
		panic(p.unexpected().hint("Put PARTITION BY before WITH (...)."))
	case !defined:
		p.expect("as")
		s.Query = p.query()
		p.refuseLateOptions()
	case replace:
		panic(invalid(at, "OR REPLACE applies only to a stream that has a query").
			hint("Use CREATE STREAM IF NOT EXISTS, or ALTER STREAM."))
	}
	return s
}

func (p *parser) refuseLateOptions() {
	if p.isPair("with", "(") {
		panic(p.unexpected().hint("Put WITH (...) before AS."))
	}
}

func (p *parser) streamActions() []AlterAction {
	if !p.isPair("rename", "constraint") && p.accept("rename") {
		return []AlterAction{p.renamePart()}
	}
	return list(p, func() AlterAction {
		if action := p.rowSecurity(); action != nil {
			return action
		}
		switch at := p.here(); {
		case p.isPair("set", "("):
			p.advance()
			return &SetOptions{p.optionList()}
		case p.is("add"):
			if add, ok := p.alterAction().(*AddColumn); ok {
				return add
			}
			panic(unsupported(at, "ALTER STREAM ... ADD CONSTRAINT"))
		}
		panic(p.lackingAlteration("ALTER STREAM"))
	})
}

func (p *parser) createRule(replace bool) Statement {
	s := &CreateRule{OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.qualifiedName(), Options: p.withOptions()}
	p.expect("as")
	p.refuseRewriteRule()
	s.Insert = p.ruleInsert()
	p.refuseLateOptions()
	return s
}

// refuseRewriteRule fails at the ON that tells PostgreSQL's rules from Heddle's.
func (p *parser) refuseRewriteRule() {
	if p.is("on") {
		panic(unsupported(p.here(), "a rule that rewrites statements").
			hint("A rule is a continuous insert: CREATE RULE name AS INSERT INTO target SELECT ..."))
	}
}

func (p *parser) ruleInsert() *Insert {
	at := p.here()
	insert, ok := p.dataStatement().(*Insert)
	switch {
	case !ok || insert.Query == nil:
		panic(invalid(at, "a rule must be an INSERT with a query").
			hint("Write CREATE RULE name AS INSERT INTO target SELECT ..., or CREATE STREAM name AS SELECT ..."))
	case insert.Returning != nil:
		panic(unsupported(Node{insert.Returning[0].Expr.Position()}, "RETURNING in a rule").
			hint("SUBSCRIBE to its target."))
	}
	return insert
}
