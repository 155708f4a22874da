package session

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// settings is the run-time parameters at one moment. It is immutable, so undoing SET is going back to
// an earlier one.
type settings struct {
	texts map[string]string // by name in lower case
	identity

	zone              *time.Location
	path              []string
	isolation         txn.Isolation
	readOnly          bool
	localReads, early bool
	writer            string

	statementTimeout, lockTimeout, idleTimeout, idleLockTimeout time.Duration
}

// parameter describes a setting.
type parameter struct {
	name     string
	initial  string
	reported bool // the client is told of each change
	// parse checks a new text, notes its meaning in the settings, and returns it as SHOW gives it.
	// It is nil if the parameter cannot be changed.
	parse func(s *settings, text string) (string, error)
}

// isolationNames are in the order of txn.Isolation.
var isolationNames = []string{"read committed", "repeatable read", "serializable"}

var parameters = []parameter{
	{"application_name", "", true, anyText},
	{"bytea_output", "hex", false, oneOf("hex")},
	{"client_encoding", "UTF8", true, parseEncoding},
	{"client_min_messages", "notice", false, oneOf("debug", "log", "info", "notice", "warning", "error")},
	{"DateStyle", "ISO, MDY", true, parseDateStyle},
	{"default_table_access_method", "heap", false, oneOf("heap")},
	{"default_transaction_deferrable", "off", false, onOff(func(*settings, bool) {})},
	{"default_transaction_isolation", "read committed", false, parseDefaultIsolation},
	{"default_transaction_read_only", "off", true, onOff(func(s *settings, on bool) { s.readOnly = on })},
	{"extra_float_digits", "1", false, oneOf("1", "2", "3")},
	{"heddle.acknowledge", "durable", false, either("durable", "early", func(s *settings) *bool { return &s.early })},
	{"heddle.idle_lock_timeout", "1min", false, timeout(func(s *settings) *time.Duration { return &s.idleLockTimeout })},
	{"heddle.reads", "strong", false, either("strong", "local", func(s *settings) *bool { return &s.localReads })},
	{"heddle.writer", "", false, parseWriter},
	{"idle_in_transaction_session_timeout", "0", false, timeout(func(s *settings) *time.Duration { return &s.idleTimeout })},
	{"in_hot_standby", "off", true, nil},
	{"integer_datetimes", "on", true, nil},
	{"IntervalStyle", "postgres", true, oneOf("postgres")},
	{"is_superuser", "on", true, nil},
	{"lc_collate", "C", false, nil},
	{"lc_ctype", "C", false, nil},
	{"lock_timeout", "0", false, timeout(func(s *settings) *time.Duration { return &s.lockTimeout })},
	{"max_identifier_length", "63", false, nil},
	{"max_index_keys", "32", false, nil},
	{"search_path", `"$user", public`, false, parsePath},
	{"server_encoding", "UTF8", true, nil},
	{"server_version", "15.0", true, nil},
	{"server_version_num", "150000", false, nil},
	{"standard_conforming_strings", "on", true, oneOf("on")},
	{"statement_timeout", "0", false, timeout(func(s *settings) *time.Duration { return &s.statementTimeout })},
	{"synchronous_commit", "on", false, oneOf("on", "off", "local", "remote_write", "remote_apply")},
	{"TimeZone", "UTC", true, parseZone},
}

var builtinSettings = sync.OnceValue(func() *settings {
	s := &settings{texts: map[string]string{}}
	for _, p := range parameters {
		s.texts[strings.ToLower(p.name)] = p.initial
		if p.parse == nil {
			continue
		}
		if _, err := p.parse(s, p.initial); err != nil {
			panic(err)
		}
	}
	return s
})

// findParameter also allows an application's own, whose names have a dot in them.
func findParameter(name string) (parameter, error) {
	if i := slices.IndexFunc(parameters, func(p parameter) bool { return strings.EqualFold(p.name, name) }); i >= 0 {
		return parameters[i], nil
	}
	if strings.Contains(name, ".") && !strings.HasPrefix(strings.ToLower(name), "heddle.") {
		return parameter{name: name, parse: anyText}, nil
	}
	return parameter{}, unknownParameter(name)
}

func unknownParameter(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name).
		Suggest(name, slices.Sorted(maps.Keys(builtinSettings().texts)))
}

// with returns the settings after one is changed.
func (s *settings) with(name, text string) (*settings, error) {
	p, err := findParameter(name)
	if err != nil {
		return nil, err
	}
	if p.parse == nil {
		return nil, sqlerr.New(sqlerr.CantChangeRuntimeParam, "parameter %q cannot be changed", p.name)
	}
	next := *s
	shown, err := p.parse(&next, text)
	if err != nil {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %q", p.name, text).
			WithDetail("%s", sqlerr.From(err).Message)
	}
	next.texts = maps.Clone(s.texts)
	next.texts[strings.ToLower(name)] = shown
	return &next, nil
}

func anyText(_ *settings, text string) (string, error) { return text, nil }

func oneOf(allowed ...string) func(*settings, string) (string, error) {
	return func(_ *settings, text string) (string, error) {
		if text = strings.ToLower(text); !slices.Contains(allowed, text) {
			return "", sqlerr.New(sqlerr.InvalidParameterValue, "Heddle supports: %s.", strings.Join(allowed, ", "))
		}
		return text, nil
	}
}

// either parses one of two words, and notes whether it is the second.
func either(first, second string, field func(*settings) *bool) func(*settings, string) (string, error) {
	return func(s *settings, text string) (shown string, err error) {
		shown, err = oneOf(first, second)(s, text)
		*field(s) = shown == second
		return shown, err
	}
}

func onOff(note func(*settings, bool)) func(*settings, string) (string, error) {
	return func(s *settings, text string) (string, error) {
		on, err := value.ParseText(text, value.Bool.Type(), nil)
		note(s, on.Bool())
		return showBool(on.Bool()), err
	}
}

func showBool(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// timeUnits are PostgreSQL's, largest first.
var timeUnits = []struct {
	name   string
	length time.Duration
}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}

// timeout parses a number with a unit, by default milliseconds.
func timeout(field func(*settings) *time.Duration) func(*settings, string) (string, error) {
	return func(s *settings, text string) (string, error) {
		number, length := strings.TrimSpace(text), time.Millisecond
		for _, unit := range slices.Backward(timeUnits) {
			if rest, ok := strings.CutSuffix(number, unit.name); ok {
				number, length = strings.TrimSpace(rest), unit.length
				break
			}
		}
		n, err := strconv.ParseFloat(number, 64)
		millis := math.Round(n * float64(length.Milliseconds()))
		if err != nil || !(0 <= millis && millis <= math.MaxInt32) {
			return "", sqlerr.New(sqlerr.InvalidParameterValue, "It takes up to 24 days, in ms, s, min, h or d.")
		}
		d := time.Duration(millis) * time.Millisecond
		*field(s) = d
		for _, unit := range timeUnits {
			if d > 0 && d%unit.length == 0 {
				return strconv.FormatInt(int64(d/unit.length), 10) + unit.name, nil
			}
		}
		return "0", nil
	}
}

// parseEncoding allows SQL_ASCII, which asks for no conversion, since psql does so in the C locale.
func parseEncoding(s *settings, text string) (string, error) {
	plain := strings.NewReplacer("-", "", "'", "", "unicode", "utf8").Replace(strings.ToLower(text))
	name, err := oneOf("utf8", "sql_ascii")(s, plain)
	return strings.ToUpper(name), err
}

func parseDateStyle(s *settings, text string) (string, error) {
	for word := range strings.SplitSeq(text, ",") {
		if _, err := oneOf("iso", "mdy")(s, strings.TrimSpace(word)); err != nil {
			return "", err
		}
	}
	return "ISO, MDY", nil
}

func parseIsolation(text string) (txn.Isolation, error) {
	if strings.EqualFold(text, "read uncommitted") {
		return txn.ReadCommitted, nil
	}
	name, err := oneOf(isolationNames...)(nil, text)
	return txn.Isolation(max(0, slices.Index(isolationNames, name))), err
}

func parseDefaultIsolation(s *settings, text string) (shown string, err error) {
	s.isolation, err = parseIsolation(text)
	return isolationNames[s.isolation], err
}

func parseZone(s *settings, text string) (shown string, err error) {
	if s.zone, err = value.LoadZone(text); err != nil {
		return "", err
	}
	return s.zone.String(), nil
}

func parsePath(s *settings, text string) (shown string, err error) {
	s.path, err = splitNames(text, ',')
	return text, err
}

// splitNames reads a list of identifiers, folding those that are not quoted.
func splitNames(text string, separator rune) (names []string, err error) {
	quoted := false
	for _, name := range strings.FieldsFunc(text, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == separator && !quoted
	}) {
		if name = strings.TrimSpace(name); len(name) >= 2 && name[0] == '"' {
			names = append(names, strings.ReplaceAll(name[1:len(name)-1], `""`, `"`))
		} else {
			names = append(names, strings.ToLower(name))
		}
	}
	if quoted {
		return nil, sqlerr.New(sqlerr.InvalidName, "A quote is not closed.")
	}
	return names, nil
}
