// Package option owns reading the WITH list of a statement: types, ranges, and names that are unknown or
// repeated. It knows no particular option.
package option

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/docker/go-units"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// List reads options. It remembers its first error, and which names were asked for, until Err is called.
type List struct {
	written []sql.Option
	types   []value.Type
	args    []value.Value
	known   []string
	err     error
}

// Read returns a list of options, which may refer to the statement's parameters.
func Read(written []sql.Option, types []value.Type, args []value.Value) List {
	return List{written: written, types: types, args: args}
}

// Written returns the list that gives some texts, in the order of their names.
func Written(texts map[string]string) (written []sql.Option) {
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		written = append(written, sql.Option{Name: name, Value: &sql.Literal{Kind: sql.StringLiteral, Text: texts[name]}})
	}
	return written
}

// Texts returns all the options that are not NULL, by name. None counts as asked for.
func (l *List) Texts() map[string]string {
	texts, unnoticed := map[string]string{}, Read(l.written, l.types, l.args)
	for _, option := range l.written {
		if text, ok := unnoticed.Text(option.Name); ok {
			texts[option.Name] = text
		}
	}
	return texts
}

// Text returns an option as it was written or passed, and whether it is there and not NULL.
func (l *List) Text(name string) (string, bool) {
	if len(l.written) == 0 {
		return "", false
	}
	l.known = append(l.known, name)
	i := slices.IndexFunc(l.written, func(option sql.Option) bool { return option.Name == name })
	if i < 0 {
		return "", false
	}
	switch written := l.written[i].Value.(type) {
	case *sql.Literal:
		return written.Text, written.Kind != sql.NullLiteral
	case *sql.Param:
		if n := written.Number - 1; n >= len(l.args) {
			l.fail(name, "there is no parameter $"+strconv.Itoa(written.Number))
		} else if !l.args[n].IsNull() {
			return string(value.AppendText(nil, l.args[n], l.types[n], time.UTC)), true
		}
		return "", false
	}
	return "true", true
}

// Position returns where an option is written, or 0 if it is not.
func (l *List) Position(name string) int {
	for _, option := range l.written {
		if option.Name == name {
			return option.Pos
		}
	}
	return 0
}

func (l *List) parse(name string, t value.Base) (value.Value, bool) {
	text, ok := l.Text(name)
	if !ok {
		return value.Null, false
	}
	v, err := value.ParseText(text, t.Type(), time.UTC)
	if err != nil {
		l.fail(name, sqlerr.From(err).Message)
	}
	return v, err == nil
}

func (l *List) fail(name, reason string) {
	l.err = cmp.Or[error](l.err, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %s", name, reason))
}

// Bool returns an option that is true or false.
func (l *List) Bool(name string, otherwise bool) bool {
	if v, ok := l.parse(name, value.Bool); ok {
		return v.Bool()
	}
	return otherwise
}

// maxDays keeps a duration far from overflow.
const maxDays = 36500

// Duration returns an option that is an interval.
func (l *List) Duration(name string, otherwise time.Duration) time.Duration {
	v, ok := l.parse(name, value.Interval)
	if !ok {
		return otherwise
	}
	days, micros := v.Span().Length()
	if days < 0 || days > maxDays {
		l.fail(name, "it must be from 0 to 100 years")
	}
	return time.Duration(days)*24*time.Hour + time.Duration(micros)*time.Microsecond
}

// Bytes returns an option that is a size.
func (l *List) Bytes(name string, otherwise int64) int64 {
	text, ok := l.Text(name)
	if !ok {
		return otherwise
	}
	n, err := units.RAMInBytes(text) // in powers of 1024, as in PostgreSQL
	if err != nil || n < 0 {
		l.fail(name, strconv.Quote(text)+" is not a size, such as 512 MB or 2 GB")
	}
	return n
}

// Err returns the first error, or one for an option that is unknown or repeated.
func (l *List) Err() error {
	for i, option := range l.written {
		if !slices.Contains(l.known, option.Name) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized option %q", option.Name).
				At(option.Pos).Suggest(option.Name, l.known)
		}
		if slices.ContainsFunc(l.written[:i], func(other sql.Option) bool { return other.Name == option.Name }) {
			return sqlerr.New(sqlerr.SyntaxError, "option %q is given more than once", option.Name).At(option.Pos)
		}
	}
	return l.err
}
