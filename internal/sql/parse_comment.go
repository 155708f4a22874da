package sql

import "slices"

// Comment is COMMENT ON. For a column or a constraint, Name is that of its relation.
type Comment struct {
	Text
	Kind       ObjectKind // absent for a column or a constraint
	Name       QualifiedName
	Column     Name // may be absent
	Constraint Name // may be absent
	Comment    string
}

var commentable = []ObjectKind{TableObject, ViewObject, MaterializedViewObject, StreamObject, SequenceObject, IndexObject, ForeignTableObject}

func (p *parser) comment() Statement {
	p.expect("on")
	s := &Comment{}
	switch at := p.here(); {
	case p.accept("column"):
		s.Name.Node, s.Name.Name = p.here(), p.name().Text
		p.expect(".")
		if s.Column = p.label(); p.accept(".") {
			s.Name.Schema, s.Name.Name, s.Column = s.Name.Name, s.Column.Text, p.label()
		}
	case p.accept("constraint"):
		s.Constraint = p.name()
		p.expect("on")
		s.Name = p.qualifiedName()
	default:
		for _, word := range []string{"role", "policy", "trigger"} {
			p.refuse(word, "COMMENT ON a "+word)
		}
		if s.Kind = p.objectKind("COMMENT ON"); !slices.Contains(commentable, s.Kind) {
			panic(unsupported(at, "COMMENT ON "+string(s.Kind)))
		}
		s.Name = p.qualifiedName()
	}
	if p.expect("is"); !p.accept("null") {
		s.Comment = p.stringConstant().Text
	}
	return s
}
