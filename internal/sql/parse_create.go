package sql

import "strings"

var objectWords = []string{
	"table", "index", "view", "materialized", "sequence", "schema", "subscription", "stream", "rule", "variable",
	"function", "aggregate", "procedure", "routine", "listener", "source", "sink", "link",
}

// lackingObjects names the kinds of object that Heddle lacks, by their first word.
var lackingObjects = map[string]string{
	"access": "ACCESS METHOD", "cast": "CAST", "collation": "COLLATION",
	"constraint": "CONSTRAINT TRIGGER", "conversion": "CONVERSION", "database": "DATABASE",
	"default": "DEFAULT PRIVILEGES", "domain": "DOMAIN", "event": "EVENT TRIGGER", "extension": "EXTENSION",
	"foreign": "FOREIGN DATA WRAPPER", "global": "TEMPORARY TABLE",
	"language": "LANGUAGE", "large": "LARGE OBJECT", "local": "TEMPORARY TABLE", "operator": "OPERATOR",
	"procedural":  "LANGUAGE",
	"publication": "PUBLICATION", "recursive": "RECURSIVE VIEW",
	"server": "SERVER", "statistics": "STATISTICS", "system": "SYSTEM", "tablespace": "TABLESPACE",
	"temp": "TEMPORARY", "temporary": "TEMPORARY", "text": "TEXT SEARCH", "transform": "TRANSFORM", "trigger": "TRIGGER",
	"trusted": "LANGUAGE", "type": "TYPE", "unlogged": "UNLOGGED",
}

// objectKind parses what follows the verb CREATE, ALTER or DROP.
func (p *parser) objectKind(verb string) ObjectKind {
	if p.acceptPhrase("materialized", "view") {
		return MaterializedViewObject
	} else if p.acceptPhrase("foreign", "table") {
		return ForeignTableObject
	}
	if kind := lackingObjects[p.token.key()]; kind != "" {
		if kind == "TEMPORARY" || kind == "UNLOGGED" {
			kind += " " + strings.ToUpper(p.ahead.key())
		}
		panic(unsupported(p.here(), verb+" "+kind))
	}
	word := p.acceptAny(objectWords...)
	if word == "" || word == "materialized" {
		panic(p.misspelt(objectWords))
	}
	return ObjectKind(strings.ToUpper(word))
}

func (p *parser) ifNotExists() bool { return p.acceptPhrase("if", "not", "exists") }

func (p *parser) ifExists() bool { return p.acceptPhrase("if", "exists") }

func (p *parser) cascade() bool { return p.acceptAny("cascade", "restrict") == "cascade" }

func (p *parser) create() Statement {
	if p.acceptPhrase("unique", "index") {
		return p.createIndex(true)
	}
	if word := p.acceptRoleWord(); word != "" {
		return p.createRole(word == "user")
	}
	if p.accept("policy") {
		return p.policy(false)
	}
	replace, at := p.acceptPhrase("or", "replace"), p.here()
	if p.accept("trigger") {
		return p.createTrigger(replace)
	}
	kind := p.objectKind("CREATE")
	switch {
	case kind == ViewObject, kind == MaterializedViewObject:
		return p.createView(kind == MaterializedViewObject, replace)
	case kind == SubscriptionObject:
		return p.createSubscription(replace)
	case kind == StreamObject:
		return p.createStream(replace)
	case kind == RuleObject:
		return p.createRule(replace)
	case kind == LinkObject:
		return p.createLink(replace)
	case kind == ListenerObject:
		return p.createListener(replace)
	case kind == SourceObject, kind == SinkObject:
		return p.createConnector(kind, replace)
	case kind == RoutineObject:
		panic(invalid(at, "a routine is created as a FUNCTION, an AGGREGATE or a PROCEDURE"))
	case kind.IsRoutine():
		return p.createRoutine(kind, replace)
	case replace:
		panic(invalid(at, "OR REPLACE applies only to views, subscriptions, streams, rules, routines, triggers, listeners and connectors"))
	case kind == TableObject:
		return p.createTable()
	case kind == ForeignTableObject:
		return p.createForeignTable()
	case kind == VariableObject:
		return p.createVariable()
	case kind == IndexObject:
		return p.createIndex(false)
	case kind == SequenceObject:
		return &CreateSequence{IfNotExists: p.ifNotExists(), Name: p.qualifiedName(), Options: p.sequenceOptions()}
	}
	return p.createSchema()
}

func (p *parser) createSchema() Statement {
	s := &CreateSchema{IfNotExists: p.ifNotExists()}
	if !p.is("authorization") {
		s.Name = p.name()
	}
	if p.accept("authorization") {
		s.Owner = p.roleName()
	}
	p.refuse("create", "CREATE SCHEMA with objects")
	return s
}

func (p *parser) createView(materialized, replace bool) Statement {
	s := &CreateView{
		Materialized: materialized, OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.qualifiedName(),
		Columns: p.optionalNames(), Options: p.storage(),
	}
	p.expect("as")
	s.Query = p.query()
	if materialized {
		p.requireData()
	} else {
		p.refuse("with", "WITH CHECK OPTION")
	}
	return s
}

// noData parses WITH [NO] DATA, if it comes next.
func (p *parser) noData() bool {
	return !p.acceptPhrase("with", "data") && p.acceptPhrase("with", "no", "data")
}

// requireData refuses WITH NO DATA: a materialized view is always current.
func (p *parser) requireData() {
	if at := p.here(); p.noData() {
		panic(unsupported(at, "a materialized view WITH NO DATA"))
	}
}

func (p *parser) refresh() Statement {
	p.expect("materialized", "view")
	p.accept("concurrently")
	s := &RefreshView{Name: p.qualifiedName()}
	p.requireData()
	return s
}

func (p *parser) createSubscription(replace bool) Statement {
	s := &CreateSubscription{OrReplace: replace, IfNotExists: p.ifNotExists(), Name: p.qualifiedName()}
	p.refuse("connection", "a subscription to logical replication")
	p.expect("as")
	s.Query, s.Options = p.query(), p.withOptions()
	return s
}

// storage parses the clauses that say how a relation is stored, of which Heddle has only WITH (options).
func (p *parser) storage() []Option {
	p.refuse("using", "a table access method")
	options := p.withOptions()
	p.acceptPhrase("without", "oids")
	p.refuse("tablespace", "TABLESPACE")
	return options
}

func (p *parser) createIndex(unique bool) Statement {
	s := &CreateIndex{Unique: unique, Concurrently: p.accept("concurrently"), IfNotExists: p.ifNotExists()}
	if s.IfNotExists || !p.is("on") {
		s.Name = p.name()
	}
	p.expect("on")
	s.Table = p.relation()
	if p.accept("using") {
		s.Method = p.name()
	}
	s.Keys, s.Include, s.NullsNotDistinct = enclosedList(p, p.indexKey), p.include(), p.nullsNotDistinct()
	s.Options = p.storage()
	if p.accept("where") {
		s.Where = p.storedExpr()
	}
	return s
}

func (p *parser) indexKey() (key IndexKey) {
	switch {
	case p.is("("):
		key.StoredExpr = enclosed(p, p.storedExpr)
	case p.ahead.key() == "(", p.ahead.key() == ".":
		key.StoredExpr = p.stored(p.tableFunction)
	default:
		key.StoredExpr = p.stored(func() Expr {
			name := p.name()
			return &ColumnRef{Node: name.Node, Name: name.Text}
		})
	}
	key.Collation = p.collation()
	if p.token.isName() && !p.is("nulls") {
		key.OperatorClass = p.qualifiedName()
	}
	key.Descending, key.NullsFirst = p.direction()
	return key
}

func (p *parser) include() []Name {
	if !p.accept("include") {
		return nil
	}
	return enclosedList(p, p.name)
}

func (p *parser) nullsNotDistinct() bool {
	return !p.acceptPhrase("nulls", "distinct") && p.acceptPhrase("nulls", "not", "distinct")
}

// sequenceOptions parses as many options as come next.
func (p *parser) sequenceOptions() (options SequenceOptions) {
	seen := make(map[string]bool)
	for !p.atStatementEnd() && !p.is(")") {
		at := p.here()
		word := p.sequenceOption(&options)
		if seen[word] {
			panic(invalid(at, "conflicting or redundant options"))
		}
		seen[word] = true
	}
	return options
}

// sequenceOption parses one option into o, and returns the word that names it.
func (p *parser) sequenceOption(o *SequenceOptions) string {
	if p.accept("no") {
		word := p.expectAny("minvalue", "maxvalue", "cycle")
		*map[string]*bool{"minvalue": &o.NoMin, "maxvalue": &o.NoMax, "cycle": &o.NoCycle}[word] = true
		return word
	}
	p.refuse("sequence", "SEQUENCE NAME")
	word := p.expectAny("as", "increment", "minvalue", "maxvalue", "start", "cache", "cycle", "restart", "owned")
	switch word {
	case "as":
		o.Type = new(p.typeName())
	case "increment":
		p.accept("by")
		o.Increment = new(p.integer(64))
	case "minvalue":
		o.Min = new(p.integer(64))
	case "maxvalue":
		o.Max = new(p.integer(64))
	case "start":
		p.accept("with")
		o.Start = new(p.integer(64))
	case "cache":
		o.Cache = new(p.integer(64))
	case "cycle":
		o.Cycle = true
	case "restart":
		if o.Restart = true; p.accept("with") || p.atNumber() {
			o.RestartWith = new(p.integer(64))
		}
	case "owned":
		p.expect("by")
		o.OwnedBy = p.owningColumn()
	}
	return word
}

func (p *parser) owningColumn() *ColumnRef {
	at := p.here()
	column, ok := p.named().(*ColumnRef)
	if !ok || column.Table == "" && column.Name != "none" {
		panic(invalid(at, "OWNED BY takes table.column or NONE"))
	}
	return column
}

func (p *parser) drop() Statement {
	switch {
	case p.acceptRoleWord() != "":
		return p.dropRole()
	case p.accept("policy"):
		return p.dropPolicy()
	case p.accept("trigger"):
		return p.dropTrigger()
	case p.acceptPhrase("owned", "by"):
		return p.dropOwned()
	}
	s := &Drop{Kind: p.objectKind("DROP")}
	if s.Kind == IndexObject {
		p.accept("concurrently")
	}
	if s.IfExists = p.ifExists(); s.Kind.IsRoutine() {
		return &DropRoutine{Kind: s.Kind, IfExists: s.IfExists, Routines: list(p, p.signature), Cascade: p.cascade()}
	}
	s.Names = list(p, func() QualifiedName { return p.objectName(s.Kind) })
	s.Cascade = p.cascade()
	return s
}

func (p *parser) objectName(kind ObjectKind) QualifiedName {
	if kind == RuleObject {
		name := p.qualifiedName()
		p.refuseRewriteRule()
		return name
	}
	if kind != SchemaObject {
		return p.relation()
	}
	name := p.name()
	return QualifiedName{Node: name.Node, Name: name.Text}
}
