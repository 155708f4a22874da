package function

import (
	"errors"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Context is where a cast is wanted. Each allows the casts of those before it.
type Context uint8

// The contexts.
const (
	Implicit   Context = iota // anywhere
	Assignment                // into a column
	Explicit                  // by CAST or ::
)

// cast converts one base type to another.
type cast struct {
	from, to value.Base
	context  Context // the first that allows it
	body     body
}

// unchanged is the body of a cast between types with the same representation.
var unchanged body

var coreCasts = []cast{
	{value.Int2, value.Int4, Implicit, unchanged},
	{value.Int2, value.Int8, Implicit, unchanged},
	{value.Int4, value.Int8, Implicit, unchanged},
	{value.Float4, value.Float8, Implicit, unchanged},
	{value.Text, value.Varchar, Implicit, unchanged},
	{value.Text, value.Char, Implicit, pure1(trimPadding)},
	{value.Text, value.Name, Implicit, fromText(value.Name.Type())},
	{value.Varchar, value.Text, Implicit, unchanged},
	{value.Varchar, value.Char, Implicit, pure1(trimPadding)},
	{value.Varchar, value.Name, Implicit, fromText(value.Name.Type())},
	{value.Char, value.Text, Implicit, unchanged},
	{value.Char, value.Varchar, Implicit, unchanged},
	{value.Char, value.Name, Implicit, fromText(value.Name.Type())},
	{value.Name, value.Text, Implicit, unchanged},
	{value.Name, value.Varchar, Assignment, unchanged},
	{value.Name, value.Char, Assignment, pure1(trimPadding)},
	{value.Bool, value.Text, Assignment, pure1(booleanWord)},
	{value.Bool, value.Varchar, Assignment, pure1(booleanWord)},
	{value.Bool, value.Char, Assignment, pure1(booleanWord)},
}

func castsByType(lists ...[]cast) map[[2]value.Base]*cast {
	index := map[[2]value.Base]*cast{}
	for _, list := range lists {
		for i, c := range list {
			index[[2]value.Base{c.from, c.to}] = &list[i]
		}
	}
	return index
}

// Cast returns e converted to a type and fitted to its modifiers. A literal is read at once, so that a bad
// one fails here, and a parameter that has no type yet is changed in place to have this one.
func Cast(e *expr.Expr, to value.Type, context Context) (*expr.Expr, error) {
	if e.Type == to {
		return e, nil
	}
	if isUnknown(e.Type) && e.Op == expr.OpConst && to.Base == value.Interval {
		return readLiteral(e.Value, to) // its fields say what a number without a unit counts
	}
	plain, err := castPlain(e, to.Plain(), context)
	if err != nil || !to.Bounded {
		return plain, err
	}
	name, explicit := "::"+to.String(), context == Explicit
	if !explicit {
		name += " without loss"
	}
	fit := strict1(func(v value.Value) (value.Value, error) { return value.Fit(v, to, explicit) })
	return fit.apply(name, to, plain), nil
}

func coerce(e *expr.Expr, to value.Type) (*expr.Expr, error) { return Cast(e, to, Implicit) }

// settle makes text of an expression that has no type yet.
func settle(e *expr.Expr) (*expr.Expr, error) {
	if isUnknown(e.Type) {
		return coerce(e, value.Text.Type())
	}
	return e, nil
}

func castPlain(e *expr.Expr, to value.Type, context Context) (*expr.Expr, error) {
	switch {
	case isUnknown(e.Type) && e.Op == expr.OpConst:
		return readLiteral(e.Value, to)
	case isUnknown(e.Type) && e.Op == expr.OpParam:
		e.Type = to
		return e, nil
	case isUnknown(e.Type):
		e, context = e.As(value.Text.Type()), Explicit
	case alike(e.Type, to) && to.Fields == nil:
		return e.As(e.Type.Plain()), nil
	}
	b, ok := findCast(e.Type, to, context)
	switch {
	case !ok:
		return nil, sqlerr.New(sqlerr.CannotCoerce, "cannot cast type %s to %s", e.Type.Plain(), to)
	case b.compile == nil:
		return e.As(to), nil
	}
	return b.apply("::"+to.String(), to, e), nil
}

func castsImplicitly(from, to value.Type) bool {
	if isUnknown(from) || alike(from, to) {
		return true
	}
	c := casts[[2]value.Base{from.Base, to.Base}]
	return c != nil && c.context == Implicit && from.Array == to.Array
}

func findCast(from, to value.Type, context Context) (body, bool) {
	c := casts[[2]value.Base{from.Base, to.Base}]
	switch {
	case alike(from, to):
		return unchanged, from.Fields == nil || to.Fields == nil || value.SameTypes(*from.Fields, *to.Fields)
	case from.Array && to.Array:
		b, ok := findCast(from.Element(), to.Element(), context)
		return eachElement(b, from.Element(), to.Element()), ok
	case c != nil && !from.Array && !to.Array:
		return c.body, c.context <= context
	case categoryOf(to) == stringCategory:
		return throughText(from, to), context >= Assignment
	}
	return fromText(to), categoryOf(from) == stringCategory && context == Explicit
}

// eachElement lifts a cast to arrays.
func eachElement(b body, from, to value.Type) body {
	if b.compile == nil {
		return unchanged
	}
	lifted := perCall(false, func() procedure {
		var element value.Value
		convert := b.compile(b.apply("", to, expr.Const(value.Null, from)),
			[]expr.Eval{func(*expr.Env) (value.Value, error) { return element, nil }})
		return func(env *expr.Env, _ *expr.Expr, args []value.Value) (_ value.Value, err error) {
			elements := args[0].List().AppendValues(nil)
			for i := range elements {
				element = elements[i]
				if elements[i], err = convert(env); err != nil {
					return value.Null, err
				}
			}
			return arrayOf(elements)
		}
	})
	lifted.volatility = b.volatility
	return lifted
}

// throughText casts to a string type by way of the text form.
func throughText(from, to value.Type) body {
	return overTextOf(from, func(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		text := value.AppendText(nil, args[0], from, env.Zone)
		if err := checkSize(len(text)); err != nil {
			return value.Null, err
		}
		return value.ParseText(string(text), to, env.Zone)
	})
}

func fromText(to value.Type) body {
	return overTextOf(to, func(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		v, err := value.ParseText(args[0].Str(), to, env.Zone)
		if errors.Is(err, value.ErrNoClock) && env.Host != nil && !to.Array {
			return value.ParseMoment(args[0].Str(), to.Base, env.Zone, env.Host)
		}
		return v, err
	})
}

// overTextOf is for a function that reads or writes t's text form, which may depend on the zone.
func overTextOf(t value.Type, f procedure) body {
	if t.Base == value.TimestampTZ || t.Base == value.Record {
		return strict(f).zoned()
	}
	return strict(f)
}

// readLiteral returns a constant, unless the literal's meaning depends on the zone or the clock.
// Then it returns a call that reads it, once it is known to be well formed.
func readLiteral(literal value.Value, to value.Type) (*expr.Expr, error) {
	if literal.IsNull() {
		return expr.Const(literal, to), nil
	}
	v, err := value.ParseText(literal.Str(), to, time.UTC)
	var read body
	switch {
	case errors.Is(err, value.ErrNoClock) && !to.Array:
		read = fromText(to).stable()
	case err != nil:
		return nil, err
	case to.Base == value.TimestampTZ:
		read = fromText(to)
	default:
		return expr.Const(v, to), nil
	}
	return read.apply("::"+to.String(), to, expr.Const(literal, value.Text.Type())), nil
}

func trimPadding(s string) string { return strings.TrimRight(s, " ") }

func booleanWord(b bool) string {
	if b {
		return "true"
	}
	return "false"
}
