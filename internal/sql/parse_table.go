package sql

func (p *parser) createTable() Statement {
	s := &CreateTable{IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	p.refuse("of", "a typed table")
	if p.isPair("partition", "of") {
		p.refuse("partition", "PARTITION OF")
	}
	defined := p.columnsOrNames(s)
	p.refuse("inherits", "table inheritance")
	s.Partitioning = p.partitioning()
	s.Options = p.storage()
	p.refuse("on", "ON COMMIT")
	if !defined {
		p.expect("as")
		p.refuse("execute", "CREATE TABLE AS EXECUTE")
		s.Query, s.NoData = p.query(), p.noData()
	}
	return s
}

func (p *parser) partitioning() *Partitioning {
	if !p.acceptPhrase("partition", "by") {
		return nil
	}
	p.refuse("range", "PARTITION BY RANGE")
	p.refuse("list", "PARTITION BY LIST")
	p.expect("hash", "(")
	by := &Partitioning{Columns: list(p, p.name)}
	p.expect(")")
	if p.acceptPhrase("colocate", "with") {
		by.ColocateWith = p.qualifiedName()
	}
	return by
}

// columnsOrNames parses any list in parentheses, and reports whether it defines columns or only names a query's.
func (p *parser) columnsOrNames(s *CreateTable) (defined bool) {
	if !p.accept("(") {
		return false
	}
	if key := p.ahead.key(); p.token.isName() && (key == "," || key == ")") {
		s.ColumnNames = list(p, p.name)
	} else {
		defined = true
		p.tableElements(s)
	}
	p.expect(")")
	return defined
}

func (p *parser) tableElements(s *CreateTable) {
	for more := !p.is(")"); more; more = p.accept(",") {
		p.refuse("like", "CREATE TABLE with LIKE")
		if p.atTableConstraint() {
			s.Constraints = append(s.Constraints, p.tableConstraint())
		} else {
			column, constraints := p.columnDefinition()
			s.Columns, s.Constraints = append(s.Columns, column), append(s.Constraints, constraints...)
		}
	}
}

func (p *parser) atTableConstraint() bool {
	switch p.token.key() {
	case "constraint", "primary", "unique", "check", "foreign":
		return true
	}
	return p.isPair("exclude", "(") || p.isPair("exclude", "using")
}

func (p *parser) tableConstraint() Constraint {
	at, name := p.here(), p.constraintName()
	p.refuse("foreign", "a foreign key")
	p.refuse("exclude", "an exclusion constraint")
	c := p.constraint(at, name, nil)
	for p.constraintTiming() {
	}
	return c
}

func (p *parser) constraintName() string {
	if !p.accept("constraint") {
		return ""
	}
	return p.name().Text
}

// constraint parses PRIMARY KEY, UNIQUE or CHECK, on the given column or else on the table.
func (p *parser) constraint(at Node, name string, column []Name) Constraint {
	c := Constraint{Node: at, Name: name, Columns: column}
	switch p.expectAny("primary", "unique", "check") {
	case "check":
		c.Kind, c.Check = Check, enclosed(p, p.storedExpr)
		p.acceptPhrase("no", "inherit")
		return c
	case "unique":
		c.Kind, c.NullsNotDistinct = Unique, p.nullsNotDistinct()
	default:
		p.expect("key")
	}
	if column == nil && !p.is("using") {
		c.Columns, c.Include = enclosedList(p, p.name), p.include()
	}
	c.Options = p.withOptions()
	p.refuse("using", "a constraint with USING INDEX")
	return c
}

// constraintTiming parses a clause that says when a constraint is checked. Heddle always checks at once.
func (p *parser) constraintTiming() bool {
	switch {
	case p.is("deferrable"), p.isPair("initially", "deferred"):
		panic(unsupported(p.here(), "a DEFERRABLE constraint"))
	case p.isPair("not", "valid"):
		panic(unsupported(p.here(), "a NOT VALID constraint"))
	}
	return p.acceptPhrase("not", "deferrable") || p.acceptPhrase("initially", "immediate")
}

func (p *parser) columnDefinition() (column ColumnDefinition, constraints []Constraint) {
	column.Name, column.Type = p.name(), p.typeName()
	p.refuse("compression", "COMPRESSION")
	nullable := false
	for p.token.kind == wordToken {
		if p.constraintTiming() {
			continue
		}
		at, name := p.here(), p.constraintName()
		p.refuse("references", "a foreign key")
		switch {
		case p.accept("null"):
			nullable = true
		case p.acceptPhrase("not", "null"):
			column.NotNull = true
		case p.is("collate"):
			column.Collation = p.collation()
		case p.is("default"), p.is("generated"):
			p.columnSource(&column)
		default:
			constraints = append(constraints, p.constraint(at, name, []Name{column.Name}))
		}
		if nullable && (column.NotNull || column.Identity != nil) {
			panic(invalid(at, "conflicting NULL/NOT NULL declarations for column %q", column.Name.Text))
		}
	}
	return column, constraints
}

// columnSource parses DEFAULT or GENERATED.
func (p *parser) columnSource(column *ColumnDefinition) {
	at := p.here()
	if column.Default.Expr != nil || column.Generated.Expr != nil || column.Identity != nil {
		panic(invalid(at, "column %q has more than one default, identity or generation expression", column.Name.Text))
	}
	if p.next() == "default" {
		column.Default = p.stored(p.restrictedExpr)
		return
	}
	always := !p.acceptPhrase("by", "default")
	if always {
		p.expect("always")
	}
	if p.expect("as"); always && p.is("(") {
		column.Generated = enclosed(p, p.storedExpr)
		p.expect("stored")
		return
	}
	p.expect("identity")
	column.Identity = &Identity{Node: at, Always: always}
	if p.is("(") {
		column.Identity.Options = enclosed(p, p.sequenceOptions)
	}
}
