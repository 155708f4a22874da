package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// options reads the WITH list of a statement. It remembers its first error, and which names were asked for.
type options struct {
	list  []sql.Option
	types []value.Type
	args  []value.Value
	known []string
	err   error
}

func (s *Session) options(list []sql.Option, p *Prepared, args []value.Value) options {
	return options{list: list, types: p.Params, args: args}
}

// optionParams returns the parameters that a statement has outside any query.
func optionParams(statement sql.Statement) (params []*sql.Param) {
	var list []sql.Option
	switch s := core(statement).(type) {
	case *sql.Subscribe:
		list = s.Options
	case *sql.Fetch:
		list = s.Options
	case *sql.Acknowledge:
		list = []sql.Option{{Value: s.Upto}}
	}
	for _, option := range list {
		if param, ok := option.Value.(*sql.Param); ok {
			params = append(params, param)
		}
	}
	return params
}

// value returns an option as the given type, or NULL if it is absent.
func (o *options) value(name string, t value.Base) value.Value {
	if len(o.list) == 0 {
		return value.Null
	}
	o.known = append(o.known, name)
	i := slices.IndexFunc(o.list, func(option sql.Option) bool { return option.Name == name })
	if i < 0 {
		return value.Null
	}
	text := "true"
	switch written := o.list[i].Value.(type) {
	case *sql.Literal:
		if text = written.Text; written.Kind == sql.NullLiteral {
			return value.Null
		}
	case *sql.Param:
		arg := o.args[written.Number-1]
		if arg.IsNull() {
			return value.Null
		}
		text = string(value.AppendText(nil, arg, o.types[written.Number-1], time.UTC))
	}
	v, err := value.ParseText(text, t.Type(), time.UTC)
	if err != nil {
		o.fail(name, sqlerr.From(err).Message)
	}
	return v
}

func (o *options) fail(name, reason string) {
	o.err = cmp.Or[error](o.err, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %s", name, reason))
}

func (o *options) bool(name string, otherwise bool) bool {
	if v := o.value(name, value.Bool); !v.IsNull() {
		return v.Bool()
	}
	return otherwise
}

// maxOptionDays keeps a duration far from overflow.
const maxOptionDays = 36500

func (o *options) duration(name string) time.Duration {
	v := o.value(name, value.Interval)
	if v.IsNull() {
		return 0
	}
	days, micros := v.Span().Length()
	if days < 0 || days > maxOptionDays {
		o.fail(name, "it must be from 0 to 100 years")
		return 0
	}
	return time.Duration(days)*24*time.Hour + time.Duration(micros)*time.Microsecond
}

// finish returns the first error, or one for an option that is unknown or repeated.
func (o *options) finish() error {
	for i, option := range o.list {
		if !slices.Contains(o.known, option.Name) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unrecognized option %q", option.Name).
				At(option.Pos).Suggest(option.Name, o.known)
		}
		if slices.ContainsFunc(o.list[:i], func(other sql.Option) bool { return other.Name == option.Name }) {
			return sqlerr.New(sqlerr.SyntaxError, "option %q is given more than once", option.Name).At(option.Pos)
		}
	}
	return o.err
}
