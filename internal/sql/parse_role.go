package sql

import "strings"

// acceptRoleWord parses the word after CREATE, ALTER or DROP if it makes the statement one about roles.
func (p *parser) acceptRoleWord() string {
	if p.isPair("user", "mapping") {
		panic(unsupported(p.here(), "USER MAPPING"))
	}
	word := p.acceptAny("role", "user", "group")
	if word != "" {
		p.secret = "Write PASSWORD 'text'."
	}
	return word
}

// unexpectedSecret is the syntax error in a statement that may hold a password. It quotes nothing.
func (p *parser) unexpectedSecret() failure {
	return invalid(p.here(), "syntax error").hint("The text is not shown, since it may be a password. " + p.secret)
}

func (p *parser) newRoleName() Name {
	if p.token.class == reserved {
		panic(p.unexpected())
	}
	return p.label()
}

func (p *parser) roleName() RoleName {
	at := p.here()
	if word := p.acceptAny("current_user", "current_role", "session_user"); word != "" {
		return RoleName{Name{Node: at}, word == "session_user"}
	}
	return RoleName{Name: p.newRoleName()}
}

func (p *parser) createRole(login bool) Statement {
	s := &CreateRole{Name: p.newRoleName(), Options: p.roleOptions(true)}
	if s.Options.Login == nil {
		s.Options.Login = &login
	}
	return s
}

func (p *parser) alterRole() Statement {
	p.refuse("all", "ALTER ROLE ALL")
	s := &AlterRole{Role: p.roleName()}
	p.refuse("in", "ALTER ROLE ... IN DATABASE")
	switch {
	case p.acceptPhrase("rename", "to"):
		s.RenameTo = p.newRoleName()
	case p.accept("reset"):
		s.Setting = &Setting{Node: p.here(), Name: p.settingNameOrAll()}
	case !p.accept("set"):
		s.Options = p.roleOptions(false)
	case p.atAssignment():
		s.Setting = new(p.setting())
	default:
		s.Setting = new(p.specialSetting())
	}
	return s
}

func (p *parser) dropRole() Statement {
	return &DropRole{IfExists: p.ifExists(), Names: list(p, p.newRoleName)}
}

func (p *parser) roleOptions(creating bool) (options RoleOptions) {
	p.accept("with")
	for seen := map[string]bool{}; !p.atStatementEnd(); {
		at, word := p.here(), strings.TrimPrefix(p.token.key(), "no")
		if p.accept("encrypted") {
			word = "password"
		}
		if seen[word] {
			panic(invalid(at, "conflicting or redundant options"))
		}
		seen[word] = true
		p.roleOption(&options, word, creating)
	}
	return options
}

// roleOption parses into o the option that a word names.
func (p *parser) roleOption(o *RoleOptions, word string, creating bool) {
	p.refuse("createdb", "CREATEDB")
	p.refuse("replication", "REPLICATION")
	p.refuse("valid", "VALID UNTIL")
	p.refuse("unencrypted", "UNENCRYPTED PASSWORD")
	flags := map[string]**bool{
		"login": &o.Login, "superuser": &o.Superuser, "createrole": &o.CreateRole, "inherit": &o.Inherit,
		"bypassrls": &o.BypassRLS,
	}
	switch {
	case flags[word] != nil:
		*flags[word] = new(p.next() == word)
	case p.accept("nocreatedb"), p.accept("noreplication"):
	case p.acceptPhrase("password", "null"):
		o.Password = new("")
	case p.accept("password"):
		o.Password = new(p.expectKind(stringToken))
	case p.acceptPhrase("connection", "limit"):
		o.ConnectionLimit = new(p.integer(32))
	case p.acceptPhrase("subscription", "limit"):
		o.SubscriptionLimit = new(p.integer(32))
	case creating && (p.acceptPhrase("in", "role") || p.acceptPhrase("in", "group")):
		o.InRoles = list(p, p.roleName)
	case creating && p.acceptAny("role", "user") != "":
		o.Members = list(p, p.roleName)
	case creating && p.accept("admin"):
		o.Admins = list(p, p.roleName)
	default:
		panic(p.unexpected())
	}
}
