package expr

import (
	"fmt"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

var infixes = map[Op]string{
	OpEqual: "=", OpNotEqual: "<>", OpLess: "<", OpLessOrEqual: "<=", OpGreater: ">", OpGreaterOrEqual: ">=",
	OpNotDistinct: "IS NOT DISTINCT FROM", OpAnd: "AND", OpOr: "OR", OpIn: "= ANY",
}

// Format returns e for people to read, much as it is written in SQL.
func Format(e *Expr, name func(ColumnID) string) string {
	f := formatter{name: name}
	f.expr(e)
	return f.String()
}

type formatter struct {
	strings.Builder
	name func(ColumnID) string
}

func (f *formatter) expr(e *Expr) {
	switch e.Op {
	case OpConst:
		f.WriteString(formatConst(e.Value, e.Type))
	case OpColumn:
		f.WriteString(f.name(e.Column))
	case OpParam:
		fmt.Fprintf(f, "$%d", e.Param+1)
	case OpCall:
		f.call(e.Func.Name, e.Args)
	case OpNot:
		f.list("(NOT ", e.Args, "", ")")
	case OpIsNull:
		f.list("(", e.Args, "", " IS NULL)")
	case OpCase:
		f.WriteString("CASE")
		for i := 0; i+1 < len(e.Args); i += 2 {
			f.list(" WHEN ", e.Args[i:i+2], " THEN ", "")
		}
		f.list(" ELSE ", e.Args[len(e.Args)-1:], "", " END")
	case OpCoalesce:
		f.call("COALESCE", e.Args)
	case OpLet:
		f.list("(LET "+f.name(e.Column)+" = ", e.Args, " IN ", ")")
	case OpAnyElement:
		f.list("(ANY "+f.name(e.Column)+" IN ", e.Args, " HAS ", ")")
	case OpExists:
		f.WriteString("EXISTS (subquery)")
	case OpScalar:
		f.WriteString("(subquery)")
	case OpArrayQuery:
		f.WriteString("ARRAY(subquery)")
	case OpAnyRow:
		f.list("(ANY (subquery) HAS ", e.Args, "", ")")
	default:
		f.list("(", e.Args, " "+infixes[e.Op]+" ", ")")
	}
}

// call tells casts and operators from functions by how their names begin.
func (f *formatter) call(name string, args []*Expr) {
	switch {
	case strings.HasPrefix(name, "::"):
		f.list("", args, "", name)
	case strings.IndexAny(name, "+-*/<>=~!@#%^&|?") != 0:
		f.list(name+"(", args, ", ", ")")
	case len(args) == 1:
		f.list("("+name+" ", args, "", ")")
	default:
		f.list("(", args, " "+name+" ", ")")
	}
}

func (f *formatter) list(opening string, args []*Expr, separator, closing string) {
	f.WriteString(opening)
	for i, arg := range args {
		if i > 0 {
			f.WriteString(separator)
		}
		f.expr(arg)
	}
	f.WriteString(closing)
}

func formatConst(v value.Value, t value.Type) string {
	switch {
	case v.IsNull():
		return "NULL"
	case t.Is(value.Bool):
		return fmt.Sprint(v.Bool())
	case t.Is(value.Unknown):
		t = value.Text.Type()
	}
	text := string(value.AppendText(nil, v, t, time.UTC))
	if t.Is(value.Int2) || t.Is(value.Int4) || t.Is(value.Int8) || t.Is(value.Numeric) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
