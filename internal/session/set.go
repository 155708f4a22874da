package session

import (
	"slices"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// preferences is the settings in force, and those that remain after a commit, which lack SET LOCAL.
type preferences struct {
	settings, kept *settings
}

// Report passes tell the settings that a client is to know, if they have changed since the last call.
func (s *Session) Report(tell func(name, text string)) {
	if s.reported == s.settings {
		return
	}
	if s.reported == nil || s.reported.login != s.settings.login {
		tell("session_authorization", s.nameOf(s.settings.login))
	}
	for _, p := range parameters {
		name := strings.ToLower(p.name)
		if p.reported && (s.reported == nil || s.reported.texts[name] != s.settings.texts[name]) {
			tell(p.name, s.settings.texts[name])
		}
	}
	s.reported = s.settings
}

func (s *Session) set(statement *sql.Set, client Client) error {
	if (statement.Local || statement.Transaction) && !s.explicit {
		client.Notice(sqlerr.From(needsBlock("SET LOCAL or SET TRANSACTION")))
	}
	for _, setting := range statement.Settings {
		if err := s.assign(setting, statement.Local); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) assign(setting sql.Setting, local bool) error {
	if s.namesVariable(setting.Name) {
		return s.assignVariable(setting, local)
	}
	if setting.Values == nil {
		return s.change(setting.Name, s.defaults.texts[setting.Name], local)
	}
	return s.change(setting.Name, settingText(setting), local)
}

func settingText(setting sql.Setting) string {
	values := setting.Values
	if setting.Name == "search_path" {
		values = slices.Clone(values)
		for i, name := range values {
			values[i] = sql.QuoteIdentifier(name)
		}
	}
	return strings.Join(values, ", ")
}

// checkSetting returns the text of a setting that a connection could start with.
func checkSetting(setting sql.Setting) (string, error) {
	text := settingText(setting)
	_, err := builtinSettings().with(setting.Name, text)
	return text, err
}

func (s *Session) reset(name string) error {
	if name == "" {
		c := s.txn.Catalog()
		s.preferences = preferences{s.defaults.as(c, s.settings.identity), s.defaults.as(c, s.kept.identity)}
		return nil
	}
	return s.assign(sql.Setting{Name: name}, false)
}

// change sets a parameter. Those of the present transaction are kept with it, not among the settings.
func (s *Session) change(name, text string, local bool) error {
	switch strings.ToLower(name) {
	case "transaction_isolation":
		return s.changeIsolation(text)
	case "transaction_read_only":
		on, err := value.ParseText(text, value.Bool.Type(), nil)
		if s.readOnly && !on.Bool() && !s.txn.Fresh() {
			return sqlerr.New(sqlerr.ActiveSQLTransaction, "transaction read-write mode must be set before any query")
		}
		s.readOnly = on.Bool()
		return err
	case "heddle.sequence":
		return s.setSequence(text)
	case logLevelSetting:
		return errLogLevelOfNode
	case "transaction_deferrable": // a transaction that only reads never fails, so it has nothing to wait for
		return nil
	case "role", "session_authorization":
		return s.become(strings.ToLower(name), text, local)
	}
	next, err := s.settings.with(name, text)
	if err != nil {
		return err
	}
	if s.settings = next; !local {
		s.kept, err = s.kept.with(name, text)
	}
	return err
}

func (s *Session) changeIsolation(text string) error {
	isolation, err := parseIsolation(text)
	if err != nil || isolation == s.txn.Isolation {
		return err
	}
	if !s.txn.Fresh() || len(s.savepoints) > 0 {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query")
	}
	s.txn.Isolation = isolation
	return nil
}

func (s *Session) setting(name string) (string, error) {
	switch name = strings.ToLower(name); name {
	case "transaction_isolation":
		return isolationNames[s.txn.Isolation], nil
	case "transaction_read_only":
		return showBool(s.readOnly), nil
	case "heddle.sequence":
		return strconv.FormatInt(s.sequence, 10), nil
	case logLevelSetting:
		return s.db.logLevel(), nil
	case "session_authorization":
		return s.nameOf(s.settings.login), nil
	case "role":
		if !s.settings.assumed {
			return "none", nil
		}
		return s.nameOf(s.settings.role), nil
	}
	text, ok := s.settings.texts[name]
	if !ok {
		return "", unknownParameter(name)
	}
	return text, nil
}

func showFields(name string) []value.Field {
	if name == "" {
		return textFields("name", "setting")
	}
	if p, err := findParameter(name); err == nil {
		name = p.name
	}
	return textFields(name)
}

func textFields(names ...string) (fields []value.Field) {
	for _, name := range names {
		fields = append(fields, value.Field{Name: name, Type: value.Text.Type()})
	}
	return fields
}

func (s *Session) show(name string, client Client) error {
	if name != "" {
		text, err := s.setting(name)
		if err != nil {
			return err
		}
		return client.Row([]value.Value{value.String(text)})
	}
	for _, p := range parameters {
		text := s.settings.texts[strings.ToLower(p.name)]
		if err := client.Row([]value.Value{value.String(p.name), value.String(text)}); err != nil {
			return err
		}
	}
	return nil
}

// notice passes a notice on, unless client_min_messages asks for quiet.
func (s *Session) notice(client Client, n *sqlerr.Error) {
	if least := s.settings.texts["client_min_messages"]; least != "warning" && least != "error" {
		client.Notice(n)
	}
}
