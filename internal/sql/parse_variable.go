package sql

// CreateVariable is CREATE VARIABLE.
type CreateVariable struct {
	Text
	Name        QualifiedName
	IfNotExists bool
	Type        TypeName
	Default     StoredExpr // may be absent
}

// SetVariable is SET VARIABLE.
type SetVariable struct {
	Text
	Name  QualifiedName
	Value Expr // may be a *Default
}

func (p *parser) createVariable() Statement {
	s := &CreateVariable{IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	p.accept("as")
	if s.Type = p.typeName(); p.acceptAny("default", "=") != "" {
		s.Default = p.storedExpr()
	}
	return s
}

func (p *parser) setVariable() Statement {
	s := &SetVariable{Name: p.qualifiedName()}
	p.expectAny("=", "to")
	if at := p.here(); p.accept("default") {
		s.Value = &Default{at}
	} else {
		s.Value = p.expr()
	}
	return s
}
