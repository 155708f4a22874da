package function

import (
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// joinedStrings is string_agg. Each value but the first comes after its own row's delimiter.
type joinedStrings struct {
	started bool
	text    strings.Builder
}

func (j *joinedStrings) Add(_ *expr.Env, args []value.Value, copies int) error {
	if args[0].IsNull() {
		return nil
	}
	for range copies {
		if j.started {
			j.text.WriteString(args[1].Str())
		}
		if err := checkSize(j.text.Len() + len(args[0].Str())); err != nil {
			return err
		}
		j.text.WriteString(args[0].Str())
		j.started = true
	}
	return nil
}

func (j *joinedStrings) Result(*expr.Env) (value.Value, error) {
	if !j.started {
		return value.Null, nil
	}
	return value.String(j.text.String()), nil
}

// collectedArray is array_agg.
type collectedArray struct{ elements []value.Value }

func (c *collectedArray) Add(_ *expr.Env, args []value.Value, copies int) error {
	c.elements = appendCopies(c.elements, args[0], copies)
	return nil
}

func (c *collectedArray) Result(*expr.Env) (value.Value, error) {
	if len(c.elements) == 0 {
		return value.Null, nil
	}
	return arrayOf(c.elements)
}

func appendCopies(dst []value.Value, v value.Value, copies int) []value.Value {
	for range copies {
		dst = append(dst, v)
	}
	return dst
}

// collectedJSON makes an array of one argument, or an object of two.
type collectedJSON struct {
	base  value.Base
	types []value.Type // of the arguments
	text  []byte       // between the brackets
}

func (c *collectedJSON) Add(env *expr.Env, args []value.Value, copies int) (err error) {
	v, t := args[len(args)-1], c.types[len(args)-1]
	separator := ", "
	if len(args) == 1 && !v.IsNull() && (t.Array || t.Base == value.Record) {
		separator = ", \n "
	}
	for range copies {
		if len(c.text) > 0 {
			c.text = append(c.text, separator...)
		}
		if len(args) > 1 {
			if c.text, err = appendJSONKey(c.text, args[0], c.types[0], env.Zone); err != nil {
				return err
			}
		}
		c.text = AppendJSON(c.text, v, t, env.Zone)
	}
	return checkSize(len(c.text))
}

func (c *collectedJSON) Result(*expr.Env) (value.Value, error) {
	if len(c.text) == 0 {
		return value.Null, nil
	}
	opening, closing := "[", "]"
	if len(c.types) > 1 {
		opening, closing = "{ ", " }"
	}
	text := value.JSONText(opening + string(c.text) + closing)
	if c.base == value.JSONB {
		return text.JSONB()
	}
	return text.Value(), nil
}
