package starlet

import (
	"strings"
	"sync"

	"go.starlark.net/starlark"

	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Function returns a script with no built-ins of its caller's as a function of SQL's values.
func Function(name string, params []value.Field, result value.Type, body string) (function.Procedure, error) {
	script, err := compileOnce(Source{Name: name, Params: ParamNames(params), Body: body})
	if err != nil {
		return nil, err
	}
	return func(values []value.Value) (value.Value, error) {
		args := make([]starlark.Value, len(values))
		for i, v := range values {
			args[i] = FromSQL(v, params[i].Type)
		}
		returned, err := script.Call(nil, args...)
		if err != nil {
			return value.Null, err
		}
		v, err := ToSQL(returned, result)
		if err != nil {
			placed := *sqlerr.From(err)
			placed.Where = "the result of script " + name
			return value.Null, &placed
		}
		return v, nil
	}, nil
}

// maxRemembered bounds the scripts that are kept compiled, so that each statement need not do that again.
const maxRemembered = 1024

var remembered = struct {
	sync.Mutex
	scripts map[scriptKey]*Script
}{scripts: map[scriptKey]*Script{}}

type scriptKey struct{ name, params, body string }

func compileOnce(source Source) (script *Script, err error) {
	key := scriptKey{source.Name, strings.Join(source.Params, "\x00"), source.Body}
	remembered.Lock()
	script = remembered.scripts[key]
	remembered.Unlock()
	if script != nil {
		return script, nil
	}
	if script, err = Compile(source); err != nil {
		return nil, err
	}
	remembered.Lock()
	defer remembered.Unlock()
	if len(remembered.scripts) >= maxRemembered {
		clear(remembered.scripts)
	}
	remembered.scripts[key] = script
	return script, nil
}
