package sql

import (
	"math"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func (p *parser) begin() Statement {
	p.acceptAny("work", "transaction")
	return &Begin{Modes: p.transactionModes("")}
}

func (p *parser) startTransaction() Statement {
	p.expect("transaction")
	return &Begin{Start: true, Modes: p.transactionModes("")}
}

// transactionModes parses the modes up to the statement's end, as settings whose names have the prefix.
func (p *parser) transactionModes(prefix string) (modes []Setting) {
	for !p.atStatementEnd() {
		if modes != nil {
			p.accept(",")
		}
		at := p.here()
		name, value := p.transactionMode()
		modes = append(modes, Setting{at, prefix + name, []string{value}})
	}
	return modes
}

func (p *parser) transactionMode() (name, value string) {
	switch {
	case p.acceptPhrase("read", "only"):
		return "transaction_read_only", "on"
	case p.acceptPhrase("read", "write"):
		return "transaction_read_only", "off"
	case p.accept("deferrable"):
		return "transaction_deferrable", "on"
	case p.acceptPhrase("not", "deferrable"):
		return "transaction_deferrable", "off"
	}
	p.expect("isolation", "level")
	switch value = p.expectAny("serializable", "repeatable", "read"); value {
	case "repeatable":
		value += " " + p.expectAny("read")
	case "read":
		value += " " + p.expectAny("committed", "uncommitted")
	}
	return "transaction_isolation", value
}

func (p *parser) commit() Statement {
	p.refuse("prepared", "COMMIT PREPARED")
	p.acceptAny("work", "transaction")
	return &Commit{Chain: p.andChain()}
}

func (p *parser) abort() Statement {
	p.acceptAny("work", "transaction")
	return &Rollback{Chain: p.andChain()}
}

func (p *parser) rollback() Statement {
	p.refuse("prepared", "ROLLBACK PREPARED")
	if p.acceptAny("work", "transaction"); p.accept("to") {
		return &RollbackTo{Name: p.savepointName()}
	}
	return &Rollback{Chain: p.andChain()}
}

func (p *parser) andChain() bool {
	return !p.acceptPhrase("and", "no", "chain") && p.acceptPhrase("and", "chain")
}

func (p *parser) savepointName() Name {
	if p.ahead.isName() {
		p.accept("savepoint")
	}
	return p.name()
}

func (p *parser) lockTable() Statement {
	p.accept("table")
	s := &LockTable{Tables: list(p, p.relation), Mode: "access exclusive"}
	if p.accept("in") {
		switch s.Mode = p.expectAny("access", "row", "share", "exclusive"); {
		case s.Mode == "access", s.Mode == "row":
			s.Mode += " " + p.expectAny("share", "exclusive")
		case s.Mode == "share" && !p.is("mode"):
			s.Mode += " " + p.expectAny("update", "row") + " " + p.expectAny("exclusive")
		}
		p.expect("mode")
	}
	s.NoWait = p.accept("nowait")
	return s
}

func (p *parser) discard() Statement {
	what := strings.TrimSuffix(p.expectAny("all", "plans", "sequences", "temp", "temporary"), "orary")
	return &Discard{What: strings.ToUpper(what)}
}

func (p *parser) set() Statement {
	if p.ahead.isName() && p.accept("variable") {
		return p.setVariable()
	}
	s := &Set{}
	if key := p.ahead.key(); p.ahead.isLabel() && key != "to" && key != "authorization" && key != "characteristics" {
		s.Local = p.acceptAny("local", "session") == "local"
	}
	prefix := ""
	switch {
	case p.atAssignment():
		s.Settings = []Setting{p.setting()}
		return s
	case p.acceptPhrase("session", "characteristics", "as", "transaction"):
		prefix = "default_"
	case p.accept("transaction"):
		p.refuse("snapshot", "SET TRANSACTION SNAPSHOT")
		s.Transaction = true
	default:
		s.Settings = []Setting{p.specialSetting()}
		return s
	}
	if s.Settings = p.transactionModes(prefix); s.Settings == nil {
		panic(p.unexpected())
	}
	return s
}

func (p *parser) atAssignment() bool {
	key := p.ahead.key()
	return key == "=" || key == "to" || key == "." || key == "from"
}

func (p *parser) setting() Setting {
	setting := Setting{Node: p.here()}
	setting.Name = p.settingName()
	p.refuse("from", "SET FROM CURRENT")
	if p.expectAny("=", "to"); !p.accept("default") {
		setting.Values = list(p, p.settingValue)
	}
	return setting
}

func (p *parser) settingValue() string {
	if p.token.class == reserved && !p.is("true") && !p.is("false") && !p.is("on") {
		panic(p.unexpected())
	}
	return p.plainValue().Text
}

// specialSetting parses the forms of SET that have no "=" or TO.
func (p *parser) specialSetting() Setting {
	p.refuse("constraints", "SET CONSTRAINTS")
	setting := Setting{Node: p.here()}
	switch {
	case p.accept("names"):
		if setting.Name = "client_encoding"; p.atStatementEnd() {
			return setting
		}
	case p.accept("schema"):
		setting.Name = "search_path"
	case p.is("role"), p.isPair("time", "zone"), p.isPair("session", "authorization"):
		setting.Name = p.settingName()
	default:
		p.name()
		panic(p.unexpected())
	}
	switch zone := setting.Name == "timezone"; {
	case p.accept("default"), zone && p.accept("local"):
	case zone && p.is("interval"):
		setting.Values = []string{p.zoneInterval()}
	default:
		setting.Values = []string{p.settingValue()}
	}
	return setting
}

// zoneInterval parses an offset from UTC, INTERVAL '[+-]hh[:mm]' or INTERVAL 'n hours', and returns it in hours.
func (p *parser) zoneInterval() string {
	literal := p.typedLiteral(p.keywordType())
	text := literal.Operand.(*Literal).Text
	offset, unit, _ := strings.Cut(strings.TrimSpace(text), " ")
	hourText, minuteText, _ := strings.Cut(offset, ":")
	hours, hourErr := strconv.ParseFloat(hourText, 64)
	minutes, minuteErr := strconv.ParseUint("0"+strings.TrimSuffix(minuteText, ":00"), 10, 8)
	if hourErr != nil || minuteErr != nil || !strings.HasPrefix("hours", unit) {
		panic(failAt(literal.Node, sqlerr.InvalidParameterValue, "a time zone's interval must be hours and minutes: %q", text))
	}
	return strconv.FormatFloat(hours+math.Copysign(float64(minutes)/60, hours), 'f', -1, 64)
}

func (p *parser) settingName() string {
	switch {
	case p.acceptPhrase("time", "zone"):
		return "timezone"
	case p.acceptPhrase("transaction", "isolation", "level"):
		return "transaction_isolation"
	case p.acceptPhrase("session", "authorization"):
		return "session_authorization"
	}
	return strings.ToLower(p.dottedName(p.name()))
}

func (p *parser) settingNameOrAll() string {
	if p.accept("all") {
		return ""
	}
	return p.settingName()
}
