// Package copydata owns the formats of COPY: text, CSV and binary. It turns bytes into rows and rows into bytes, and
// knows nothing of tables or of the protocol's messages.
package copydata

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Column is a column that is copied.
type Column = value.Field

// Options is a checked set of COPY options, which ParseOptions makes.
type Options struct {
	format                   string
	delimiter, quote, escape byte
	null                     string
	header, matchHeader      bool

	forceQuote, forceNotNull, forceNull columnSet
}

// Binary reports whether the format is binary.
func (o Options) Binary() bool { return o.format == "binary" }

func (o Options) csv() bool { return o.format == "csv" }

// ParseOptions checks the options of a COPY statement, as far as that needs no columns.
func ParseOptions(list []sql.Option) (Options, error) {
	o := Options{format: "text", delimiter: '\t', null: `\N`, quote: '"'}
	given := make(map[string]bool)
	for _, option := range list {
		if given[option.Name] {
			return o, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(option.Pos)
		}
		given[option.Name] = true
		if err := o.set(option); err != nil {
			return o, err.At(option.Pos)
		}
	}
	if o.csv() && !given["delimiter"] {
		o.delimiter = ','
	}
	if o.csv() && !given["null"] {
		o.null = ""
	}
	if !given["escape"] {
		o.escape = o.quote
	}
	return o, o.check(given)
}

func (o *Options) set(option sql.Option) (err *sqlerr.Error) {
	switch option.Name {
	case "format":
		if o.format, err = text(option); err == nil && o.format != "text" && !o.csv() && !o.Binary() {
			return sqlerr.New(sqlerr.InvalidParameterValue, "COPY format %q not recognized", o.format)
		}
	case "delimiter":
		o.delimiter, err = character(option)
	case "quote":
		o.quote, err = character(option)
	case "escape":
		o.escape, err = character(option)
	case "null":
		o.null, err = text(option)
	case "header":
		choice, _ := text(option)
		if o.header, o.matchHeader = true, strings.EqualFold(choice, "match"); !o.matchHeader {
			o.header, err = boolean(option)
		}
	case "freeze": // rows need no freezing here, so every COPY does what it asks
		_, err = boolean(option)
	case "encoding":
		var name string
		if name, err = text(option); err == nil && !isUTF8(name) {
			return sqlerr.Unsupported("the encoding %q", name).WithHint("Convert the data to UTF-8.")
		}
	case "force_quote":
		o.forceQuote, err = newColumnSet(option)
	case "force_not_null":
		o.forceNotNull, err = newColumnSet(option)
	case "force_null":
		o.forceNull, err = newColumnSet(option)
	default:
		return sqlerr.New(sqlerr.SyntaxError, "option %q not recognized", option.Name)
	}
	return err
}

func isUTF8(name string) bool {
	return slices.Contains([]string{"utf8", "utf-8", "unicode"}, strings.ToLower(name))
}

// check refuses options that do not suit the format, or that would make the data ambiguous.
func (o *Options) check(given map[string]bool) error {
	for _, name := range []string{"quote", "escape", "force_quote", "force_not_null", "force_null"} {
		if given[name] && !o.csv() {
			return sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s available only in CSV mode", name)
		}
	}
	switch {
	case o.Binary() && (given["delimiter"] || given["null"]):
		return sqlerr.New(sqlerr.SyntaxError, "cannot specify DELIMITER or NULL in BINARY mode")
	case o.Binary() && o.header:
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot specify HEADER in BINARY mode")
	case o.delimiter == '\r' || o.delimiter == '\n' || strings.ContainsAny(o.null, "\r\n"):
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY delimiter and null cannot use newline or carriage return")
	case !o.csv() && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, o.delimiter) >= 0:
		return sqlerr.New(sqlerr.InvalidParameterValue, `COPY delimiter cannot be "%c"`, o.delimiter)
	case o.csv() && o.delimiter == o.quote:
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY delimiter and quote must be different")
	case strings.IndexByte(o.null, o.delimiter) >= 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "COPY delimiter must not appear in the NULL specification")
	case o.csv() && strings.IndexByte(o.null, o.quote) >= 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "CSV quote character must not appear in the NULL specification")
	}
	return nil
}

func text(option sql.Option) (string, *sqlerr.Error) {
	literal, ok := option.Value.(*sql.Literal)
	if !ok {
		return "", sqlerr.New(sqlerr.SyntaxError, "%s requires a constant", option.Name)
	}
	return literal.Text, nil
}

func character(option sql.Option) (byte, *sqlerr.Error) {
	s, err := text(option)
	if err != nil {
		return 0, err
	}
	if len(s) != 1 {
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "COPY %s must be a single one-byte character", option.Name)
	}
	return s[0], nil
}

func boolean(option sql.Option) (bool, *sqlerr.Error) {
	if option.Value == nil {
		return true, nil
	}
	s, _ := text(option)
	v, err := value.ParseText(s, value.Bool.Type(), nil)
	if err != nil {
		return false, sqlerr.New(sqlerr.SyntaxError, "%s requires a Boolean value", option.Name)
	}
	return v.Bool(), nil
}

// columnSet is the argument of a FORCE option. Its zero value is the option's absence.
type columnSet struct {
	option string
	all    bool
	names  []string
}

func newColumnSet(option sql.Option) (columnSet, *sqlerr.Error) {
	set := columnSet{option: strings.ToUpper(option.Name)}
	switch columns := option.Value.(type) {
	case *sql.Star:
		set.all = true
	case *sql.Row:
		for _, column := range columns.Fields {
			set.names = append(set.names, column.(*sql.ColumnRef).Name)
		}
	default:
		return set, sqlerr.New(sqlerr.InvalidParameterValue, "argument to option %q must be a list of column names", option.Name)
	}
	return set, nil
}

// members tells for each column whether it is in the set.
func (s columnSet) members(columns []Column) ([]bool, error) {
	in := slices.Repeat([]bool{s.all}, len(columns))
	for _, name := range s.names {
		i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
		if i < 0 {
			return nil, sqlerr.New(sqlerr.InvalidColumnReference, "%s column %q not referenced by COPY", s.option, name)
		}
		in[i] = true
	}
	return in, nil
}
