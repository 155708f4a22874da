package sql

import "github.com/heddledb/heddle/internal/sqlerr"

// dataStatement parses a query, INSERT, UPDATE or DELETE, any of which may begin with WITH.
func (p *parser) dataStatement() Statement {
	defer p.leave(p.enter())
	start, with := p.here(), p.with()
	var s Statement
	switch {
	case p.accept("insert"):
		s = p.insert(with)
	case p.accept("update"):
		s = p.update(with)
	case p.accept("delete"):
		s = p.delete(with)
	default:
		p.refuse("merge", "MERGE")
		return p.queryAfter(start, with)
	}
	*s.text() = p.since(start)
	return s
}

func (p *parser) insert(with *With) Statement {
	p.expect("into")
	s := &Insert{With: with, Table: TableRef{QualifiedName: p.qualifiedName()}}
	if p.is("as") {
		s.Table.Alias = p.bareAlias()
	}
	if p.is("(") && p.ahead.isName() && p.ahead.key() != "values" {
		s.Columns = enclosedList(p, p.columnTarget)
	}
	if p.accept("overriding") {
		s.OverridingSystem = p.expectAny("system", "user") == "system"
		s.OverridingUser = !s.OverridingSystem
		p.expect("value")
	}
	if s.Columns != nil || !p.acceptPhrase("default", "values") {
		s.Query = p.query()
	}
	if p.is("on") {
		s.OnConflict = p.onConflict()
	}
	s.Returning = p.returning()
	return s
}

func (p *parser) columnTarget() ColumnTarget {
	target := ColumnTarget{p.name(), p.indexes()}
	if p.is(".") {
		panic(failAt(target.Name.Node, sqlerr.UndefinedColumn, "there is no composite column %q", target.Name.Text).
			hint("The column to assign cannot be qualified with the table's name."))
	}
	return target
}

func (p *parser) onConflict() *OnConflict {
	c := &OnConflict{Node: p.here()}
	p.expect("on", "conflict")
	if p.is("(") {
		c.Keys, c.KeysWhere = enclosedList(p, p.indexKey), p.optionalExpr("where")
	} else if p.acceptPhrase("on", "constraint") {
		c.Constraint = p.name()
	}
	p.expect("do")
	if p.expectAny("nothing", "update") == "nothing" {
		return c
	}
	c.Set, c.Where = p.assignments(), p.optionalExpr("where")
	if c.Keys == nil && c.Constraint.Text == "" {
		panic(invalid(c.Node, "ON CONFLICT DO UPDATE requires inference specification or constraint name").
			hint("For example, ON CONFLICT (column_name)."))
	}
	return c
}

func (p *parser) returning() []Target {
	if !p.accept("returning") {
		return nil
	}
	return list(p, p.target)
}

func (p *parser) assignments() (assignments []Assignment) {
	p.expect("set")
	for more := true; more; more = p.accept(",") {
		if p.is("(") {
			assignments = append(assignments, p.rowAssignment()...)
		} else {
			assignments = append(assignments, Assignment{[]ColumnTarget{p.columnTarget()}, p.exprAfter("=")})
		}
	}
	return assignments
}

func (p *parser) rowAssignment() (assignments []Assignment) {
	columns, value := enclosedList(p, p.columnTarget), p.exprAfter("=")
	if query, ok := value.(*Subquery); ok && query.Kind == ScalarSubquery {
		return []Assignment{{columns, query}}
	}
	row, ok := value.(*Row)
	if !ok {
		panic(unsupported(Node{value.Position()}, "assigning several columns from anything but a sub-SELECT or ROW()"))
	}
	if len(row.Fields) != len(columns) {
		panic(invalid(row.Node, "number of columns does not match number of values"))
	}
	for i, field := range row.Fields {
		assignments = append(assignments, Assignment{columns[i : i+1], field})
	}
	return assignments
}

// writtenTable parses the table of UPDATE or DELETE.
func (p *parser) writtenTable() TableRef {
	table := TableRef{QualifiedName: p.relation()}
	if !p.is("set") {
		table.Alias = p.bareAlias()
	}
	return table
}

func (p *parser) writeCondition() Expr {
	if !p.accept("where") {
		return nil
	}
	if p.isPair("current", "of") {
		panic(unsupported(p.here(), "WHERE CURRENT OF"))
	}
	return p.expr()
}

func (p *parser) update(with *With) Statement {
	return &Update{
		With: with, Table: p.writtenTable(), Set: p.assignments(), From: p.fromList("from"),
		Where: p.writeCondition(), Returning: p.returning(),
	}
}

func (p *parser) delete(with *With) Statement {
	p.expect("from")
	return &Delete{
		With: with, Table: p.writtenTable(), Using: p.fromList("using"),
		Where: p.writeCondition(), Returning: p.returning(),
	}
}

func (p *parser) truncate() Statement {
	p.accept("table")
	s := &Truncate{Tables: list(p, p.relation)}
	s.RestartIdentity = !p.acceptPhrase("continue", "identity") && p.acceptPhrase("restart", "identity")
	s.Cascade = p.cascade()
	return s
}

func (p *parser) copy() Statement {
	s := &Copy{}
	if p.is("(") {
		s.Statement = enclosed(p, p.rowSource)
		p.expect("to")
	} else {
		if p.is("binary") {
			s.Options = append(s.Options, p.oldCopyOption())
		}
		s.Table, s.Columns = p.qualifiedName(), p.optionalNames()
		s.From = p.expectAny("from", "to") == "from"
	}
	if p.is("program") || p.token.kind == stringToken {
		panic(unsupported(p.here(), "COPY with a file or a program on the server").
			hint(`Use STDIN or STDOUT, as psql's \copy does.`))
	}
	p.expectAny("stdin", "stdout")
	if p.accept("using") || p.is("delimiters") {
		s.Options = append(s.Options, p.oldCopyOption())
	}
	if p.accept("with"); p.is("(") {
		s.Options = append(s.Options, enclosedList(p, p.utilityOption)...)
	} else {
		for p.token.kind == wordToken && !p.is("where") {
			s.Options = append(s.Options, p.oldCopyOption())
		}
	}
	if s.From {
		s.Where = p.optionalExpr("where")
	}
	return s
}

// oldCopyOption parses an option in the syntax without parentheses.
func (p *parser) oldCopyOption() Option {
	at := p.here()
	switch word := p.token.key(); word {
	case "binary", "csv":
		return Option{at, "format", p.constant()}
	case "header", "freeze":
		return Option{at, p.next(), nil}
	case "delimiters":
		word = "delimiter"
		fallthrough
	case "delimiter", "null", "quote", "escape", "encoding":
		p.advance()
		p.accept("as")
		return Option{at, word, p.stringConstant()}
	}
	p.expect("force")
	name := "force_not_null"
	if !p.acceptPhrase("not", "null") {
		name = "force_" + p.expectAny("quote", "null")
	}
	if p.accept("*") {
		return Option{at, name, &Star{Node: at}}
	}
	return Option{at, name, p.optionColumns()}
}
