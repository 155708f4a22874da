package link

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxOutlined is the most columns, with _pos and _op, or parameters that PostgreSQL's protocol can count.
const maxOutlined = 1<<15 - 3

// question is a session.Drill as it travels.
type question struct {
	Subject string            `json:"subject"`
	Zone    string            `json:"zone"`
	Params  []form            `json:"params,omitempty"`
	Start   bool              `json:"start,omitempty"`
	Args    [][]byte          `json:"args,omitempty"` // in PostgreSQL's binary form, or null
	Options map[string]string `json:"options,omitempty"`
}

// outline is the first of an answer.
type outline struct {
	Params  []form `json:"params,omitempty"`
	Columns []form `json:"columns,omitempty"`
	Events  bool   `json:"events,omitempty"`
	Key     []int  `json:"key"`
}

// form is a column or a parameter.
type form struct {
	Name      string `json:"name,omitempty"`
	OID       uint32 `json:"oid"`
	Modifiers []int  `json:"modifiers,omitempty"`
}

func formOf(name string, t value.Type) form {
	f := form{Name: name, OID: t.OID()}
	if t.Bounded && t.Base == value.Numeric {
		f.Modifiers = []int{int(t.Precision), int(t.Scale)}
	} else if t.Bounded {
		f.Modifiers = []int{int(t.Precision)}
	}
	return f
}

func formsOf(types []value.Type) (forms []form) {
	for _, t := range types {
		forms = append(forms, formOf("", t))
	}
	return forms
}

func typesOf(forms []form) ([]value.Type, error) {
	if len(forms) > maxOutlined {
		return nil, violation("a drill-down has %d columns or parameters", len(forms))
	}
	types := make([]value.Type, len(forms))
	for i, f := range forms {
		t, known := value.TypeOfOID(f.OID)
		if known && len(f.Modifiers) > 0 {
			bounded, err := value.TypeNamed(t.Element().InternalName(), f.Modifiers)
			bounded.Array = t.Array
			t, known = bounded, err == nil
		}
		if types[i] = t; !known || t.Base == value.Record {
			return nil, sqlerr.Unsupported("the type with OID %d, in a drill-down,", f.OID)
		}
	}
	return types, nil
}

func questionOf(d session.Drill) question {
	q := question{Subject: d.Subject, Zone: d.Zone.String(), Params: formsOf(d.Params), Start: d.Start, Options: d.Options}
	for i, v := range d.Args {
		if q.Args = append(q.Args, nil); !v.IsNull() {
			q.Args[i] = value.AppendBinary([]byte{}, v, d.Params[i])
		}
	}
	return q
}

func (q *question) arguments(types []value.Type) (args []value.Value, err error) {
	if len(q.Args) != len(types) {
		return nil, violation("the query takes %d parameters, and was given %d", len(types), len(q.Args))
	}
	args = make([]value.Value, len(types))
	for i := 0; i < len(args) && err == nil; i++ {
		if args[i] = value.Null; q.Args[i] != nil {
			args[i], err = value.ParseBinary(q.Args[i], types[i])
		}
	}
	return args, err
}

func outlineOf(params []value.Type, fields []value.Field) outline {
	o := outline{Params: formsOf(params)}
	for _, f := range fields {
		if f.Type.Base == value.Record { // which can be written, but not read
			f.Type = value.Text.Type()
		}
		o.Columns = append(o.Columns, formOf(f.Name, f.Type))
	}
	return o
}

// read checks the outline of the answer to a question.
func (o *outline) read(body []byte, q question) (answer *session.Drilled, err error) {
	if json.Unmarshal(body, o) != nil || len(o.Params) < len(q.Params) ||
		slices.ContainsFunc(o.Key, func(slot int) bool { return slot < 0 || slot >= len(o.Columns) }) {
		return nil, violation("its answer does not fit the question")
	}
	answer = new(session.Drilled)
	if answer.Params, err = typesOf(o.Params); err != nil {
		return nil, err
	}
	types, err := typesOf(o.Columns)
	for i, t := range types {
		answer.Fields = append(answer.Fields, value.Field{Name: printable(o.Columns[i].Name), Type: t})
	}
	return answer, err
}

// trouble is an error for a watcher.
type trouble struct {
	failure
	Detail   string `json:"detail,omitempty"`
	Position int    `json:"position,omitempty"` // in the subject
	Skipped  int    `json:"skipped,omitempty"`  // if not 0, it is only why the last of so many events was left out
}

func troubleOf(err error) trouble {
	e := sqlerr.From(err)
	return trouble{failure: failure{e.Code, e.Message, e.Hint}, Detail: e.Detail, Position: e.Position}
}

var codePattern = regexp.MustCompile(`^[0-9A-Z]{5}$`)

// readTrouble returns the error in a message about a drill-down, and how many events were left out for it.
func readTrouble(body []byte, d session.Drill) (skipped int, _ *sqlerr.Error) {
	var t trouble
	if json.Unmarshal(body, &t) != nil || !codePattern.MatchString(string(t.Code)) {
		return 0, sqlerr.From(violation("an error has no code"))
	}
	e := &sqlerr.Error{Code: t.Code, Message: printable(t.Message), Detail: printable(t.Detail), Hint: printable(t.Hint), Where: "through a link"}
	if t.Position > 0 && t.Position <= len(d.Subject) {
		e.Position = d.At + t.Position - 1
	}
	// A client would take these to be about its own connection.
	if e.Code == sqlerr.ConnectionFailure || e.Code == sqlerr.TooManyConnections || strings.HasPrefix(string(e.Code), "57P") {
		e.Code = sqlerr.SourceUnreachable
	}
	return t.Skipped, e
}

// printable takes out what JSON can hold and text cannot.
func printable(text string) string { return strings.ReplaceAll(text, "\x00", "") }
