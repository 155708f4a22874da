package expr

import (
	"encoding/binary"

	"github.com/heddledb/heddle/internal/value"
)

// AppendFingerprint appends bytes that two expressions without subqueries share exactly if they are Equal.
// No fingerprint is a prefix of another.
func AppendFingerprint(b []byte, e *Expr) []byte {
	b = appendType(appendNumbers(append(b, byte(e.Op)), len(e.Args), int(e.Column), e.Param), e.Type)
	switch e.Op {
	case OpConst:
		if n := e.Value.Int(); e.Value == value.Int(n) {
			b = binary.AppendVarint(append(b, 0), n) // no text below is empty
		} else {
			b = appendText(b, string(value.Pack(e.Value)))
		}
	case OpCall:
		b = appendText(b, e.Func.Name)
	}
	for _, arg := range e.Args {
		b = AppendFingerprint(b, arg)
	}
	return b
}

func appendType(b []byte, t value.Type) []byte {
	b = appendNumbers(b, int(t.Base))
	if t.Array {
		b = append(b, '[')
	}
	if t.Bounded {
		b = appendNumbers(append(b, '('), int(t.Precision), int(t.Scale))
	}
	if t.Fields != nil {
		for _, field := range *t.Fields {
			b = appendType(appendText(append(b, '.'), field.Name), field.Type)
		}
	}
	return append(b, ';')
}

func appendNumbers(b []byte, numbers ...int) []byte {
	for _, n := range numbers {
		b = binary.AppendVarint(b, int64(n))
	}
	return b
}

func appendText(b []byte, text string) []byte { return append(appendNumbers(b, len(text)), text...) }
