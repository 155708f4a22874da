package sql

import (
	"maps"
	"slices"
	"strings"
)

// statementRules holds, by its first word, the rule for the rest of every statement but those of dataStatement.
var statementRules map[string]func(*parser) Statement

// The rules refer back to the table, so it cannot have an initialiser.
func init() {
	statementRules = map[string]func(*parser) Statement{
		"abort":       (*parser).abort,
		"acknowledge": (*parser).acknowledge,
		"advance":     (*parser).advanceClock,
		"alter":       (*parser).alter,
		"analyse":     (*parser).analyze,
		"analyze":     (*parser).analyze,
		"backup":      func(p *parser) Statement { p.expect("to", "stdout"); return &Backup{} },
		"begin":       (*parser).begin,
		"call":        (*parser).callProcedure,
		"checkpoint":  func(*parser) Statement { return &Checkpoint{} },
		"close":       func(p *parser) Statement { return &Close{Cursor: p.nameOrAll()} },
		"comment":     (*parser).comment,
		"commit":      (*parser).commit,
		"copy":        (*parser).copy,
		"create":      (*parser).create,
		"deallocate":  (*parser).deallocate,
		"declare":     (*parser).declare,
		"discard":     (*parser).discard,
		"drop":        (*parser).drop,
		"end":         (*parser).commit,
		"execute":     (*parser).execute,
		"explain":     (*parser).explain,
		"fetch":       func(p *parser) Statement { return p.fetch(false) },
		"grant":       func(p *parser) Statement { return p.grant(false) },
		"lock":        (*parser).lockTable,
		"move":        func(p *parser) Statement { return p.fetch(true) },
		"prepare":     (*parser).prepare,
		"reassign":    (*parser).reassignOwned,
		"rebalance":   (*parser).rebalance,
		"refresh":     (*parser).refresh,
		"release":     func(p *parser) Statement { return &Release{Name: p.savepointName()} },
		"reset":       func(p *parser) Statement { return &Reset{Name: p.settingNameOrAll()} },
		"revoke":      func(p *parser) Statement { return p.grant(true) },
		"rollback":    (*parser).rollback,
		"savepoint":   func(p *parser) Statement { return &Savepoint{Name: p.name()} },
		"set":         (*parser).set,
		"show":        func(p *parser) Statement { return &Show{Name: p.settingNameOrAll()} },
		"start":       (*parser).startTransaction,
		"subscribe":   (*parser).subscribe,
		"truncate":    (*parser).truncate,
		"vacuum":      (*parser).vacuum,
		"wait":        func(p *parser) Statement { return &Wait{Options: p.withOptions()} },
		"wake":        func(p *parser) Statement { return &Wake{Session: p.expectKind(integerToken)} },
	}
}

var dataWords = []string{"select", "insert", "update", "delete", "with", "values", "table", "("}

// lackingStatements names the statements of PostgreSQL that Heddle lacks, by their first word.
var lackingStatements = map[string]string{
	"cluster": "CLUSTER", "do": "DO",
	"import": "IMPORT FOREIGN SCHEMA", "listen": "LISTEN", "load": "LOAD", "merge": "MERGE", "notify": "NOTIFY",
	"reindex": "REINDEX", "security": "SECURITY LABEL",
	"unlisten": "UNLISTEN",
}

func (p *parser) script() (statements []Statement) {
	for p.token.kind != endToken {
		if p.accept(";") {
			continue
		}
		statements = append(statements, p.statement())
		if !p.atStatementEnd() {
			panic(p.unexpected())
		}
		p.secret = ""
	}
	return statements
}

func (p *parser) atStatementEnd() bool { return p.token.kind == endToken || p.is(";") }

func (p *parser) statement() Statement {
	start, word := p.here(), p.token.key()
	if slices.Contains(dataWords, word) {
		return p.dataStatement()
	}
	rule := statementRules[word]
	if rule == nil {
		if p.atPattern() {
			return p.dataStatement()
		}
		if feature := lackingStatements[word]; feature != "" {
			panic(unsupported(start, feature))
		}
		panic(p.misspelt(slices.Concat(dataWords, slices.Sorted(maps.Keys(statementRules)))))
	}
	defer p.leave(p.enter())
	p.advance()
	s := rule(p)
	*s.text() = p.since(start)
	return s
}

// misspelt returns the syntax error at the current token, with a hint if it resembles one of the words.
func (p *parser) misspelt(words []string) failure {
	upper := strings.Fields(strings.ToUpper(strings.Join(words, " ")))
	return failure{p.unexpected().err.Suggest(p.token.key(), upper)}
}

// rowSource parses a statement that can yield rows.
func (p *parser) rowSource() Statement {
	if p.is("subscribe") {
		return p.statement()
	}
	return p.dataStatement()
}

func (p *parser) subscribe() Statement {
	s := &Subscribe{}
	if p.is("(") {
		s.Query = enclosed(p, p.query)
	} else if p.atQuery() || p.atPattern() {
		panic(p.unexpected().hint("Put the query in parentheses: SUBSCRIBE (SELECT ...)."))
	} else {
		s.Name = p.qualifiedName()
	}
	s.Options = p.withOptions()
	return s
}

func (p *parser) acknowledge() Statement {
	name := p.qualifiedName()
	if p.token.kind == paramToken {
		return &Acknowledge{Name: name, Upto: p.param()}
	}
	return &Acknowledge{Name: name, Upto: p.stringConstant()}
}

func (p *parser) advanceClock() Statement {
	p.expect("clock")
	if p.accept("by") {
		return &AdvanceClock{By: p.expr()}
	}
	return &AdvanceClock{To: p.exprAfter("to")}
}

func (p *parser) rebalance() Statement {
	s := &Rebalance{Verb: p.acceptAny("pause", "resume", "partition")}
	if s.Verb == "partition" {
		if s.Partition = p.expectKind(integerToken); p.accept("from") {
			s.From = new(p.expectKind(stringToken))
		}
		p.expect("to")
		s.To = p.expectKind(stringToken)
	}
	return s
}

func (p *parser) explain() Statement {
	s := &Explain{Options: p.utilityOptions("analyze", "analyse", "verbose")}
	switch p.token.key() {
	case "execute", "declare", "create":
		s.Statement = p.statement()
	default:
		s.Statement = p.rowSource()
	}
	return s
}

func (p *parser) vacuum() Statement {
	return &Vacuum{Options: p.utilityOptions("full", "freeze", "verbose", "analyze", "analyse"), Tables: p.vacuumTables()}
}

func (p *parser) analyze() Statement {
	return &Vacuum{AnalyzeOnly: true, Options: p.utilityOptions("verbose"), Tables: p.vacuumTables()}
}

func (p *parser) vacuumTables() []TableRef {
	if p.atStatementEnd() {
		return nil
	}
	return list(p, func() TableRef { return TableRef{p.qualifiedName(), Alias{Columns: p.optionalNames()}} })
}
