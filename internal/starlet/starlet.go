// Package starlet owns scripts in Starlark: compiling a routine's body, calling it within limits, and the passage of
// values between it and SQL. A script has no files, network, clock or randomness, and keeps nothing between calls. It
// reaches only its arguments and the built-ins that its caller gives it.
package starlet

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// MaxSteps bounds the operators, calls and turns of loops in one call. Replicas must agree on it, so it is no setting.
	MaxSteps = 10_000_000
	// ticksPerStep is what the interpreter counts for each of those.
	ticksPerStep = 10
	// maxBodyBytes bounds the time that compiling takes, and the depth of a chain of operators.
	maxBodyBytes = 256 << 10
)

// Recursion stays off, so that the depth of calls is bounded by the length of the text.
var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true}

// Source is what a script is made from.
type Source struct {
	Name   string
	Params []string
	// Body is the statements of a function that has the Params. Or it is a module, which returns nothing itself and
	// defines a function called Name or main. A module runs once, and its globals are then frozen.
	Body string
	// Builtins are more names for the body to use. What one call needs comes to them by Host.
	Builtins starlark.StringDict
}

// ParamNames returns the names that a script knows parameters by. One without a name is arg1, arg2 and so on.
func ParamNames(params []value.Field) []string {
	names := make([]string, len(params))
	for i, p := range params {
		if names[i] = p.Name; p.Name == "" {
			names[i] = "arg" + strconv.Itoa(i+1)
		}
	}
	return names
}

// Script is a compiled body. It is immutable, so any number of goroutines may call it.
type Script struct {
	name  string
	entry starlark.Callable
}

// Compile checks a body and makes it ready to be called.
func Compile(source Source) (*Script, error) {
	if len(source.Body) > maxBodyBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a script can have at most %d bytes", maxBodyBytes)
	}
	s := &Script{name: source.Name}
	file, err := dialect.Parse(source.Name, dedent(source.Body), 0)
	if err != nil {
		return nil, s.explain(err)
	}
	entry, err := entryOf(file, source)
	if err != nil {
		return nil, err
	}
	file.Stmts = rewriteAll(file.Stmts)
	predeclared := maps.Clone(library())
	maps.Copy(predeclared, source.Builtins)
	program, err := starlark.FileProgram(file, predeclared.Has)
	if err != nil {
		return nil, s.explain(err)
	} else if program.NumLoads() > 0 {
		return nil, sqlerr.Unsupported("load in a script")
	}
	err = s.run(nil, func(thread *starlark.Thread) error {
		globals, err := program.Init(thread, predeclared)
		globals.Freeze()
		s.entry, _ = globals[entry].(starlark.Callable)
		return err
	})
	if err == nil && s.entry == nil {
		err = sqlerr.New(sqlerr.InvalidFunctionDefinition, "the script's %s is not a function", entry)
	}
	return s, err
}

// dedent takes from every line the margin of the first that has code, so that a body may be indented in its statement.
func dedent(body string) string {
	var margin string
	for line := range strings.Lines(body) {
		if code := strings.TrimLeft(line, " \t"); strings.TrimSpace(code) != "" && code[0] != '#' {
			margin = line[:len(line)-len(code)]
			break
		}
	}
	var b strings.Builder
	for line := range strings.Lines(body) {
		b.WriteString(strings.TrimPrefix(line, margin))
	}
	return b.String()
}

// entryOf returns the name of the function to call, and first puts the file's statements in one unless it is a module.
func entryOf(file *syntax.File, source Source) (string, error) {
	var entry *syntax.DefStmt
	returns := false
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DefStmt:
			if name := node.Name.Name; name == source.Name || name == "main" && entry == nil {
				entry = node
			}
			return false
		case *syntax.ReturnStmt:
			returns = true
		}
		return true
	})
	if entry != nil && !returns {
		if len(entry.Params) != len(source.Params) {
			return "", sqlerr.New(sqlerr.InvalidFunctionDefinition, "the script's %s has %d parameters, but is given %d",
				entry.Name.Name, len(entry.Params), len(source.Params))
		}
		return entry.Name.Name, nil
	}
	start := syntax.MakePosition(&file.Path, 1, 1)
	entry = &syntax.DefStmt{Def: start, Name: &syntax.Ident{NamePos: start, Name: bodyName}}
	for _, name := range source.Params {
		entry.Params = append(entry.Params, &syntax.Ident{NamePos: start, Name: name})
	}
	entry.Body = slices.Concat(file.Stmts, []syntax.Stmt{&syntax.BranchStmt{Token: syntax.PASS, TokenPos: start}})
	file.Stmts = []syntax.Stmt{entry}
	return bodyName, nil
}

// bodyName is one that no script can write.
const bodyName = "<body>"

// Call runs the script. Its built-ins get the host from Host. An error of theirs that has a SQLSTATE keeps it.
func (s *Script) Call(host any, args ...starlark.Value) (result starlark.Value, err error) {
	err = s.run(host, func(thread *starlark.Thread) (err error) {
		result, err = starlark.Call(thread, s.entry, args, nil)
		return err
	})
	return result, err
}

// Host returns what was given to the Call that a built-in is running in. It is nil while a module is first run.
func Host(thread *starlark.Thread) any { return runOf(thread).host }

// run is the state of one call.
type run struct {
	thread starlark.Thread
	host   any
	made   int // bytes
}

const runKey = "run"

func runOf(thread *starlark.Thread) *run { return thread.Local(runKey).(*run) }

var runs = sync.Pool{New: func() any {
	r := &run{}
	r.thread.Print = func(*starlark.Thread, string) {}
	r.thread.SetMaxExecutionSteps(MaxSteps * ticksPerStep)
	r.thread.SetLocal(runKey, r)
	return r
}}

func (s *Script) run(host any, work func(*starlark.Thread) error) error {
	r := runs.Get().(*run)
	r.host, r.made, r.thread.Steps = host, 0, 0
	err := work(&r.thread)
	if err == nil {
		r.host = nil
		runs.Put(r)
		return nil
	}
	explained := s.explain(err)
	if r.thread.Steps >= MaxSteps*ticksPerStep {
		explained.Code, explained.Message = sqlerr.ProgramLimitExceeded, fmt.Sprintf("%s ran for more than %d steps", s.name, MaxSteps)
	}
	return explained
}

// explain returns one of Starlark's errors as SQL's, with the line of the body that it is about.
func (s *Script) explain(err error) *sqlerr.Error {
	explained, line := sqlerr.New(sqlerr.ExternalRoutineException, "%s", err), int32(0)
	if own, ok := errors.AsType[*sqlerr.Error](err); ok {
		explained = new(*own)
		explained.Position = 0
	}
	if failed, ok := errors.AsType[*starlark.EvalError](err); ok {
		for _, frame := range failed.CallStack {
			if frame.Pos.Line > 0 {
				line = frame.Pos.Line
			}
		}
	} else if bad, ok := errors.AsType[syntax.Error](err); ok {
		explained, line = sqlerr.New(sqlerr.SyntaxError, "%s", bad.Msg), bad.Pos.Line
	} else if list, ok := errors.AsType[resolve.ErrorList](err); ok {
		explained, line = sqlerr.New(sqlerr.SyntaxError, "%s", list[0].Msg), list[0].Pos.Line
	}
	explained.Where = strings.TrimPrefix(fmt.Sprintf("%s\nscript %s, line %d", explained.Where, s.name, line), "\n")
	return explained
}
