package sql

import (
	"slices"
	"strings"
)

var (
	grantableWords = []string{
		"table", "sequence", "schema", "stream", "view", "variable", "subscription", "function", "procedure", "routine", "language", "link",
	}
	// lackingGrantables are the other kinds of object that PostgreSQL has privileges on, by their first word.
	lackingGrantables = []string{"database", "domain", "foreign", "large", "parameter", "tablespace", "type"}
)

// grant parses GRANT or REVOKE. Only what follows the first list tells privileges from roles.
func (p *parser) grant(revoke bool) Statement {
	p.refuse("grant", "GRANT OPTION")
	admin := revoke && p.acceptPhrase("admin", "option", "for")
	var words []Name
	if p.accept("all") {
		p.accept("privileges")
		p.refuse("(", "a privilege on columns")
	} else {
		words = list(p, func() Name {
			word := p.label()
			p.refuse("(", "a privilege on columns")
			return word
		})
	}
	if words != nil && (admin || !p.is("on")) {
		s := &GrantRole{Revoke: revoke, Members: p.grantees(revoke)}
		for _, word := range words {
			s.Groups = append(s.Groups, RoleName{Name: word})
		}
		s.Admin = admin || !revoke && p.acceptPhrase("with", "admin", "option")
		p.endGrant(revoke)
		return s
	}
	p.expect("on")
	s := &Grant{Revoke: revoke, Privileges: words}
	switch s.Kind, s.InSchemas = p.grantedKind(); {
	case s.InSchemas:
		s.Objects = list(p, func() QualifiedName { return p.objectName(SchemaObject) })
	case s.Kind.IsRoutine():
		s.Routines = list(p, p.signature)
	default:
		s.Objects = list(p, func() QualifiedName { return p.objectName(s.Kind) })
	}
	s.Roles = p.grantees(revoke)
	p.endGrant(revoke)
	return s
}

func (p *parser) grantedKind() (kind ObjectKind, inSchemas bool) {
	word := p.token.key()
	if inSchemas = p.accept("all"); inSchemas {
		word = strings.TrimSuffix(p.token.key(), "s")
	} else if p.acceptPhrase("materialized", "view") {
		return MaterializedViewObject, false
	} else if !p.ahead.isName() && word != "table" { // so the word is the object's own name
		return TableObject, false
	}
	if slices.Contains(lackingGrantables, word) {
		panic(unsupported(p.here(), "a privilege on "+strings.ToUpper(word)))
	} else if !slices.Contains(grantableWords, word) || inSchemas && (word == "schema" || word == "language" || word == "link") {
		panic(p.unexpected())
	}
	if p.advance(); inSchemas {
		p.expect("in", "schema")
	}
	return ObjectKind(strings.ToUpper(word)), inSchemas
}

func (p *parser) grantees(revoke bool) []RoleName {
	if revoke {
		p.expect("from")
	} else {
		p.expect("to")
	}
	return list(p, func() RoleName {
		p.accept("group")
		return p.roleName()
	})
}

func (p *parser) endGrant(revoke bool) {
	if p.isPair("with", "grant") {
		panic(unsupported(p.here(), "WITH GRANT OPTION").hint("Grant to a group, and give WITH ADMIN OPTION on that."))
	}
	if p.refuse("granted", "GRANTED BY"); revoke {
		p.cascade() // no grant depends on another
	}
}

func (p *parser) dropOwned() Statement {
	return &Disown{Roles: list(p, p.roleName), Cascade: p.cascade()}
}

func (p *parser) reassignOwned() Statement {
	p.expect("owned", "by")
	s := &Disown{Roles: list(p, p.roleName)}
	p.expect("to")
	s.To = new(p.roleName())
	return s
}

// rowSecurity parses an action that turns it on or off, or returns nil if none comes next.
func (p *parser) rowSecurity() AlterAction {
	switch {
	case p.acceptPhrase("enable", "row", "level", "security"):
		return &SetRowSecurity{On: true}
	case p.acceptPhrase("disable", "row", "level", "security"):
		return &SetRowSecurity{}
	case p.acceptPhrase("force", "row", "level", "security"):
		return &SetRowSecurity{Force: true, On: true}
	case p.acceptPhrase("no", "force", "row", "level", "security"):
		return &SetRowSecurity{Force: true}
	}
	return nil
}

func (p *parser) policy(alter bool) Statement {
	s := &Policy{Alter: alter, Name: p.name()}
	p.expect("on")
	s.Table = p.qualifiedName()
	if alter && p.acceptPhrase("rename", "to") {
		s.RenameTo = p.name()
		return s
	}
	if !alter && p.accept("as") {
		s.Restrictive = p.expectAny("permissive", "restrictive") == "restrictive"
	}
	if !alter && p.accept("for") && !p.accept("all") {
		s.Command = p.expectAny("select", "insert", "update", "delete")
	}
	if p.accept("to") {
		s.Roles = list(p, p.roleName)
	}
	if p.accept("using") {
		s.Using = enclosed(p, p.storedExpr)
	}
	if p.acceptPhrase("with", "check") {
		s.Check = enclosed(p, p.storedExpr)
	}
	return s
}

func (p *parser) dropPolicy() Statement {
	s := &DropPolicy{IfExists: p.ifExists(), Name: p.name()}
	p.expect("on")
	s.Table = p.qualifiedName()
	p.cascade()
	return s
}
