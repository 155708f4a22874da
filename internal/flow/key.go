package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// part is a term of a key.
type part struct {
	expr *expr.Expr
	direction
}

type direction struct{ descending, nullsFirst bool }

func (d direction) appendKey(key []byte, v value.Value) []byte {
	if v.IsNull() && d.nullsFirst || !v.IsNull() && d.descending {
		return value.AppendKeyDescending(key, v)
	}
	return value.AppendKey(key, v)
}

func (d direction) String() string {
	text := "asc"
	if d.descending {
		text = "desc"
	}
	if d.nullsFirst {
		text += " nulls first"
	}
	return text
}

func ascending(list []*expr.Expr) []part {
	parts := make([]part, len(list))
	for i, e := range list {
		parts[i].expr = e
	}
	return parts
}

func exprsOf(parts []part) []*expr.Expr {
	list := make([]*expr.Expr, len(parts))
	for i, p := range parts {
		list[i] = p.expr
	}
	return list
}

func directionsOf(parts []part) []direction {
	list := make([]direction, len(parts))
	for i, p := range parts {
		list[i] = p.direction
	}
	return list
}

func visitParts(parts []part, f func(**expr.Expr)) {
	for i := range parts {
		f(&parts[i].expr)
	}
}

// keyer makes the keys of rows.
type keyer struct {
	env   *expr.Env
	parts []part
	evals []expr.Eval
	key   []byte
}

func newKeyer(parts []part, s setting) keyer {
	return keyer{env: s.newEnv(), parts: parts, evals: expr.CompileAll(exprsOf(parts), nil)}
}

// prefix returns a row's key as far as the given number of parts. It is valid until the next call.
func (k *keyer) prefix(row value.Row, parts int) []byte {
	setRow(k.env, 0, row)
	k.key = k.key[:0]
	return k.extend(0, parts)
}

// extend adds some more parts to the key that prefix has just given.
func (k *keyer) extend(from, to int) []byte {
	for i := from; i < to; i++ {
		v, _ := k.evals[i](k.env) // what can fail is stored in the row beforehand
		k.key = k.parts[i].appendKey(k.key, v)
	}
	return k.key
}

func (k *keyer) keyOf(row value.Row) string { return string(k.prefix(row, len(k.evals))) }
