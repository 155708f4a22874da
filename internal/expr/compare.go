package expr

import (
	"cmp"

	"github.com/heddledb/heddle/internal/value"
)

// outcomes says whether a comparison holds when its left side is less than, equal to and greater than its right.
type outcomes [3]bool

var outcomesOf = [...]outcomes{
	OpEqual:          {false, true, false},
	OpNotEqual:       {true, false, true},
	OpLess:           {true, false, false},
	OpLessOrEqual:    {true, true, false},
	OpGreater:        {false, false, true},
	OpGreaterOrEqual: {false, true, true},
}

func (o *outcomes) given(order int) value.Value { return value.Boolean(o[cmp.Compare(order, 0)+1]) }

func compileComparison(op Op, left, right Eval) Eval {
	holds := &outcomesOf[op]
	return func(env *Env) (value.Value, error) {
		a, err := left(env)
		if err != nil {
			return value.Null, err
		}
		b, err := right(env)
		if err != nil || a.IsNull() || b.IsNull() {
			return value.Null, err
		}
		return holds.given(value.Compare(a, b)), nil
	}
}

// compileColumnTest compiles the commonest filter, a column against a constant, to a single closure.
// For anything else it returns nil.
func compileColumnTest(e *Expr) Eval {
	if !e.Op.IsComparison() || e.Args[0].Op != OpColumn || e.Args[1].Op != OpConst || e.Args[1].Value.IsNull() {
		return nil
	}
	id, constant, holds := e.Args[0].Column, e.Args[1].Value, &outcomesOf[e.Op]
	if n := constant.Int(); constant == value.Int(n) {
		return func(env *Env) (value.Value, error) {
			if v := &env.Columns[id]; !v.IsNull() {
				return value.Boolean(holds[cmp.Compare(v.Int(), n)+1]), nil
			}
			return value.Null, nil
		}
	}
	return func(env *Env) (value.Value, error) {
		if v := env.Columns[id]; !v.IsNull() {
			return holds.given(value.Compare(v, constant)), nil
		}
		return value.Null, nil
	}
}

func compileNotDistinct(left, right Eval) Eval {
	return func(env *Env) (value.Value, error) {
		a, err := left(env)
		if err != nil {
			return value.Null, err
		}
		b, err := right(env)
		if err != nil || a.IsNull() || b.IsNull() {
			return value.Boolean(a.IsNull() == b.IsNull()), err
		}
		return value.Boolean(value.Compare(a, b) == 0), nil
	}
}

func compileIn(needle, array Eval) Eval {
	var set membership
	return func(env *Env) (value.Value, error) {
		v, err := needle(env)
		if err != nil {
			return value.Null, err
		}
		list, err := array(env)
		if err != nil || list.IsNull() {
			return value.Null, err
		}
		return set.test(v, list.List()), nil
	}
}

const (
	// maxScannedElements is the length up to which scanning an array beats hashing the value sought.
	maxScannedElements = 8
	// scansBeforeHashing is about what hashing an array costs, in scans of it.
	scansBeforeHashing = 4
)

// membership answers IN. It hashes a long array that it is given time after time, be that a constant,
// a parameter or a column of an enclosing query.
type membership struct {
	elements value.Row
	scans    int
	keys     map[string]struct{}
	missing  value.Value // the answer for a value that is not in keys
	key      []byte
}

func (m *membership) test(v value.Value, elements value.Row) value.Value {
	switch count := elements.Len(); {
	case count == 0:
		return value.Boolean(false)
	case v.IsNull():
		return value.Null
	case count <= maxScannedElements:
		return scan(v, elements)
	}
	if elements != m.elements {
		m.scans, m.keys = 0, nil
	}
	m.elements = elements // even if equal: the same memory compares at once
	if m.scans < scansBeforeHashing {
		m.scans++
		return scan(v, elements)
	}
	if m.keys == nil {
		m.hash()
	}
	m.key = value.AppendKey(m.key[:0], v)
	if _, found := m.keys[string(m.key)]; found {
		return value.Boolean(true)
	}
	return m.missing
}

func (m *membership) hash() {
	m.keys, m.missing = make(map[string]struct{}, m.elements.Len()), value.Boolean(false)
	for i := range m.elements.Len() {
		if element := m.elements.Get(i); element.IsNull() {
			m.missing = value.Null
		} else {
			m.key = value.AppendKey(m.key[:0], element)
			m.keys[string(m.key)] = struct{}{}
		}
	}
}

func scan(v value.Value, elements value.Row) value.Value {
	result := value.Boolean(false)
	for i := range elements.Len() {
		if element := elements.Get(i); element.IsNull() {
			result = value.Null
		} else if value.Compare(v, element) == 0 {
			return value.Boolean(true)
		}
	}
	return result
}
