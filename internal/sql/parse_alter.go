package sql

import (
	"slices"
	"strings"
)

// lackingAlterations holds the words that begin those actions of PostgreSQL's ALTER which Heddle lacks.
var lackingAlterations = []string{
	"add", "alter", "attach", "cluster", "connection", "depends", "detach", "disable", "drop", "enable", "force", "inherit",
	"no", "not", "of", "options", "owner", "refresh", "rename", "replica", "reset", "restart", "set", "validate",
}

func (p *parser) alter() Statement {
	if p.acceptRoleWord() != "" {
		return p.alterRole()
	} else if p.accept("policy") {
		return p.policy(true)
	} else if p.accept("system") {
		return p.alterSystem()
	}
	kind := p.objectKind("ALTER")
	if kind.IsRoutine() {
		return p.alterRoutine(kind)
	}
	ifExists, name := p.ifExists(), p.objectName(kind)
	switch {
	case p.acceptPhrase("rename", "to"):
		return &Rename{Kind: kind, Name: name, IfExists: ifExists, To: p.name()}
	case kind != IndexObject && p.acceptPhrase("owner", "to"):
		return &ChangeOwner{Kind: kind, Name: name, IfExists: ifExists, To: p.roleName()}
	case kind == TableObject && p.accept("rename"):
		return &AlterTable{Name: name, IfExists: ifExists, Actions: []AlterAction{p.renamePart()}}
	case kind == TableObject:
		return &AlterTable{Name: name, IfExists: ifExists, Actions: list(p, p.alterAction)}
	case kind == SourceObject, kind == SinkObject, kind == ForeignTableObject:
		return p.alterConnector(kind, name, ifExists)
	case kind == StreamObject:
		return &AlterStream{Name: name, IfExists: ifExists, Actions: p.streamActions()}
	case kind == SequenceObject && !p.atStatementEnd() && !p.is("set"):
		return &AlterSequence{Name: name, IfExists: ifExists, Options: p.sequenceOptions()}
	}
	panic(p.lackingAlteration("ALTER " + string(kind)))
}

func (p *parser) alterSystem() Statement {
	if p.expectAny("set", "reset") == "set" {
		return &AlterSystem{Setting: p.setting()}
	}
	return &AlterSystem{Setting: Setting{Node: p.here(), Name: p.settingNameOrAll()}}
}

func (p *parser) lackingAlteration(statement string) failure {
	if !slices.Contains(lackingAlterations, p.token.key()) {
		return p.unexpected()
	}
	action := p.token.text
	if p.ahead.kind == wordToken {
		action += " " + p.ahead.text
	}
	return unsupported(p.here(), statement+" ... "+strings.ToUpper(action))
}

func (p *parser) renamePart() AlterAction {
	constraint := p.acceptAny("constraint", "column") == "constraint"
	from := p.name()
	p.expect("to")
	if constraint {
		return &RenameConstraint{from, p.name()}
	}
	return &RenameColumn{from, p.name()}
}

func (p *parser) alterAction() AlterAction {
	if action := p.rowSecurity(); action != nil {
		return action
	}
	switch {
	case p.accept("add"):
		if p.atTableConstraint() {
			return &AddConstraint{p.tableConstraint()}
		}
		p.accept("column")
		add := &AddColumn{IfNotExists: p.ifNotExists()}
		add.Column, add.Constraints = p.columnDefinition()
		return add
	case p.acceptPhrase("drop", "constraint"):
		return &DropConstraint{IfExists: p.ifExists(), Constraint: p.name(), Cascade: p.cascade()}
	case p.accept("drop"):
		p.accept("column")
		return &DropColumn{IfExists: p.ifExists(), Column: p.name(), Cascade: p.cascade()}
	case p.ahead.key() == "(" && p.accept("set"):
		return &SetOptions{p.optionList()}
	case p.ahead.key() == "(" && p.accept("reset"):
		return &ResetOptions{p.optionList()}
	case !p.isPair("alter", "constraint") && p.accept("alter"):
		p.accept("column")
		return p.alterColumn(p.name())
	}
	panic(p.lackingAlteration("ALTER TABLE"))
}

func (p *parser) alterColumn(column Name) AlterAction {
	switch {
	case p.acceptPhrase("set", "default"):
		return &SetDefault{column, p.storedExpr()}
	case p.acceptPhrase("drop", "default"):
		return &SetDefault{Column: column}
	case p.acceptPhrase("set", "not", "null"):
		return &SetNotNull{column, true}
	case p.acceptPhrase("drop", "not", "null"):
		return &SetNotNull{column, false}
	case p.acceptPhrase("set", "data", "type"), p.accept("type"):
		action := &SetType{Column: column, Type: p.typeName(), Collation: p.collation()}
		if p.accept("using") {
			action.Using = p.storedExpr()
		}
		return action
	}
	panic(p.lackingAlteration("ALTER COLUMN"))
}
