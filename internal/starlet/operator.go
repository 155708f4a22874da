package starlet

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

type binary func(r *run, op syntax.Token, x, y starlark.Value) (starlark.Value, error)

// addOperators adds the built-ins that a rewritten script calls.
func addOperators(names starlark.StringDict) {
	define := func(f binary, ops ...syntax.Token) {
		for _, op := range ops {
			names[operatorName(op)] = positional(op.String(), 2, func(r *run, args starlark.Tuple) (starlark.Value, error) {
				return f(r, op, args[0], args[1])
			})
		}
	}
	define((*run).compare, syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE)
	define((*run).contains, syntax.IN, syntax.NOT_IN)
	for op := syntax.PLUS; op <= syntax.GTGT; op++ {
		define((*run).calculate, op)
		define((*run).assign, op-syntax.PLUS+syntax.PLUS_EQ)
	}
	for name, cost := range map[string]func(starlark.Value) int{
		madeName:  size,
		entryName: func(starlark.Value) int { return entryBytes },
		intoName: func(v starlark.Value) int {
			if _, grows := v.(*starlark.Dict); grows {
				return entryBytes
			}
			return 0
		},
	} {
		names[name] = positional(name, 1, func(r *run, args starlark.Tuple) (starlark.Value, error) {
			return args[0], r.allocate(cost(args[0]))
		})
	}
	names[methodName] = positional(methodName, 1, func(_ *run, args starlark.Tuple) (starlark.Value, error) {
		return meterMethod(args[0]), nil
	})
}

// calculate is an operator that gives a new value.
func (r *run) calculate(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	var err error
	switch text, isText := x.(starlark.String); {
	case op == syntax.PLUS:
		err = r.afford(1, size(x)+size(y))
	case op == syntax.STAR && starlark.Len(x) > 0:
		err = r.affordCopies(x, y)
	case op == syntax.STAR && starlark.Len(y) > 0:
		err = r.affordCopies(y, x)
	case op == syntax.PERCENT && isText:
		err = r.afford(strings.Count(string(text), "%"), weight(y))
	}
	if err != nil {
		return nil, err
	}
	z, err := starlark.Binary(op, x, y)
	if err != nil {
		return nil, err
	}
	bytes := size(z)
	if _, isInt := z.(starlark.Int); isInt && bytes > maxIntBits/8 {
		return nil, errLongInt
	}
	return z, r.allocate(bytes)
}

func (r *run) affordCopies(sequence, times starlark.Value) error {
	count, err := starlark.AsInt32(times)
	if err != nil {
		return nil //nolint:nilerr // the operator says what is wrong
	}
	return r.afford(count, max(size(sequence)-itemBytes, starlark.Len(sequence)))
}

// assign is an operator such as +=, which changes a list or a dict in place.
func (r *run) assign(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	var name string
	switch x.(type) {
	case *starlark.List:
		if _, ok := y.(starlark.Iterable); ok && op == syntax.PLUS_EQ {
			name = "extend"
		}
	case *starlark.Dict:
		if _, ok := y.(*starlark.Dict); ok && op == syntax.PIPE_EQ {
			name = "update"
		}
	}
	if name == "" {
		return r.calculate(op-syntax.PLUS_EQ+syntax.PLUS, x, y)
	}
	method, err := x.(starlark.HasAttrs).Attr(name)
	if err == nil {
		_, err = starlark.Call(&r.thread, meterMethod(method), starlark.Tuple{y}, nil)
	}
	return x, err
}

func (r *run) compare(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	if shorter := min(starlark.Len(x), starlark.Len(y)); shorter > 0 {
		if err := r.examine(shorter); err != nil {
			return nil, err
		}
	}
	holds, err := compare(op, x, y, starlark.CompareLimit)
	return starlark.Bool(holds), err
}

func (r *run) contains(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	switch y.(type) {
	case starlark.String, starlark.Bytes:
		if err := r.examine(starlark.Len(y)); err != nil {
			return nil, err
		}
	case *starlark.List, starlark.Tuple:
		items := y.(starlark.Indexable)
		if err := r.examine(items.Len() * itemBytes); err != nil {
			return nil, err
		}
		for i := range items.Len() {
			if same, err := compare(syntax.EQL, x, items.Index(i), starlark.CompareLimit); same || err != nil {
				return starlark.Bool(op == syntax.IN), err
			}
		}
		return starlark.Bool(op == syntax.NOT_IN), nil
	}
	return starlark.Binary(op, x, y)
}

// amongNumerics returns values with their numbers as numerics if any is one, since Starlark orders only those of a type.
func amongNumerics(values starlark.Tuple) starlark.Tuple {
	if !slices.ContainsFunc(values, isNumeric) {
		return values
	}
	values = slices.Clone(values)
	for i, v := range values {
		switch v.(type) {
		case starlark.Int, starlark.Float:
			if n, err := toNumeric(v); err == nil {
				values[i] = n
			}
		}
	}
	return values
}
